//! The first phase: whether the brake is on, and which servers have failed.

use std::borrow::Cow;

use tidemark_events::{Event, Minute, Time};

use crate::rules::brake::Outage;
use crate::rules::ownership;
use crate::rules::polling::DEADLINE_SECOND;
use crate::{Group, Life, Member, fold};

pub(super) struct HealthReport {
    pub verdicts: Vec<Event>,
    at: Time,
}

impl HealthReport {
    /// The group as the later phases see it.
    pub fn applied_to<'a>(&self, group: &'a Group) -> Cow<'a, Group> {
        let mut group = Cow::Borrowed(group);
        for verdict in &self.verdicts {
            fold::apply_verdict(group.to_mut(), verdict, self.at);
        }
        group
    }
}

pub(super) fn assess(group: &Group, minute: Minute) -> HealthReport {
    let at = minute.second(DEADLINE_SECOND);
    let outage = Outage::of(group);
    let verdicts = match (outage.is_shared(), group.is_braked()) {
        (true, false) => vec![Event::BrakeEngaged {
            unhealthy: outage.unhealthy,
            servers: outage.in_service,
        }],
        (true, true) => Vec::new(),
        (false, true) => vec![Event::BrakeLifted],
        (false, false) if group.is_frozen(at) => Vec::new(),
        (false, false) => {
            let overdue = group
                .members
                .iter()
                .filter(|member| is_overdue(group, member));
            overdue
                .map(|member| Event::ServerFailed {
                    server: member.server(),
                })
                .collect()
        }
    };
    HealthReport { verdicts, at }
}

fn is_overdue(group: &Group, member: &Member) -> bool {
    let settings = group.settings();
    match member.life {
        Life::Unhealthy { minutes } => minutes >= settings.heal_after.whole_minutes(),
        // One that cannot be deleted for being late would otherwise be capacity for ever.
        Life::OnItsWay { minutes, .. } if minutes > settings.readiness_deadline.whole_minutes() => {
            member.managed.is_none()
                || member.maintenance
                || ownership::obstacle(group, member).is_some()
        }
        _ => false,
    }
}
