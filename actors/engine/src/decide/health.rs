//! The first phase: whether the brake is on, and which servers have failed.

use std::borrow::Cow;

use tidemark_events::{Event, Minute, Source, Time};

use crate::rules::brake::{self, Outage};
use crate::rules::polling::{DEADLINE_SECOND, usual_age_minutes};
use crate::rules::{ownership, twin};
use crate::{Group, Life, Member, Project, fold};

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

pub(super) fn assess(group: &Group, project: &Project, minute: Minute) -> HealthReport {
    let at = minute.second(DEADLINE_SECOND);
    let outage = Outage::of(group);
    let mut verdicts = match (outage.is_shared(), group.is_braked()) {
        (true, false) => vec![Event::BrakeEngaged {
            unhealthy: outage.unhealthy,
            servers: outage.in_service,
        }],
        (false, true) => vec![Event::BrakeLifted],
        _ => Vec::new(),
    };
    if group.is_frozen(at) {
        return HealthReport { verdicts, at };
    }
    let is_braked = outage.is_shared() || group.is_braked();
    for member in &group.members {
        let is_off_for_good =
            matches!(member.life, Life::Unhealthy { .. }) && brake::lets_through(group, member);
        if is_off_for_good || (!is_braked && is_overdue(group, project, member, minute)) {
            verdicts.push(Event::ServerFailed {
                server: member.server(),
            });
        }
    }
    HealthReport { verdicts, at }
}

fn is_overdue(group: &Group, project: &Project, member: &Member, minute: Minute) -> bool {
    let settings = group.settings();
    match member.life {
        Life::Unhealthy { minutes } => {
            // The last server may be overloaded, so the CPU readings of these minutes are waited
            // for.
            let is_last = member.is_running() && group.serving(minute).next().is_none();
            let readings_due = if is_last {
                usual_age_minutes(group, project, Source::Servers)
            } else {
                0
            };
            minutes >= settings.heal_after.whole_minutes() + readings_due
        }
        // One that cannot be deleted for being late would otherwise be capacity for ever.
        Life::OnItsWay { minutes } if minutes > settings.readiness_deadline.whole_minutes() => {
            member.managed.is_none()
                || member.maintenance
                || ownership::obstacle(group, member).is_some()
                || twin::is_suspected(group, minute)
        }
        _ => false,
    }
}
