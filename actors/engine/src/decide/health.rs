//! The first phase: whether the brake is on, and which servers have failed.

use std::borrow::Cow;

use tidemark_events::{Event, Minute, Source, Time};

use crate::fleet::brake::Outage;
use crate::fleet::early_exits;
use crate::group::{Group, Project};
use crate::load::polling::DEADLINE_SECOND;
use crate::server::{Member, Service, ownership};

pub(super) struct HealthReport {
    pub verdicts: Vec<Event>,
    at: Time,
}

impl HealthReport {
    /// The group as the later phases see it.
    pub fn applied_to<'a>(&self, group: &'a Group) -> Cow<'a, Group> {
        let mut group = Cow::Borrowed(group);
        for verdict in &self.verdicts {
            group.to_mut().apply_verdict(verdict, self.at);
        }
        group
    }
}

pub(super) fn assess(group: &Group, project: &Project, minute: Minute) -> HealthReport {
    let at = minute.second(DEADLINE_SECOND);
    let outage = Outage::of(&group.servers);
    let mut verdicts = match (outage.is_shared(), group.fleet.brake.is_engaged()) {
        (true, false) => vec![Event::BrakeEngaged {
            unhealthy: outage.unhealthy,
            servers: outage.in_service,
        }],
        (false, true) => vec![Event::BrakeLifted],
        _ => Vec::new(),
    };
    if group.fleet.is_frozen(at) {
        return HealthReport { verdicts, at };
    }
    let is_braked = outage.is_shared() || group.fleet.brake.is_engaged();
    for member in group.members() {
        let is_off_for_good = member.is_unhealthy() && group.servers.is_off_for_good(member);
        if is_off_for_good || (!is_braked && is_overdue(group, project, member, minute)) {
            verdicts.push(Event::ServerFailed {
                server: member.server(),
            });
        } else {
            verdicts.extend(early_exit(group, None, member, minute));
        }
    }
    HealthReport { verdicts, at }
}

/// Only the verdicts on early exits. `total_fell_at` may be later than what the log knows.
pub(super) fn early_exits(group: &Group, total_fell_at: Option<Time>, at: Time) -> HealthReport {
    let judged = group
        .members()
        .iter()
        .filter(|_| !group.fleet.is_frozen(at));
    let verdicts = judged.filter_map(|it| early_exit(group, total_fell_at, it, at.minute()));
    HealthReport {
        verdicts: verdicts.collect(),
        at,
    }
}

fn early_exit(
    group: &Group,
    total_fell_at: Option<Time>,
    member: &Member,
    minute: Minute,
) -> Option<Event> {
    let (history, fell_at) = (
        &group.load.history,
        total_fell_at.max(group.load.queue.fell_at),
    );
    let has_exited = early_exits::has_exited_early(group.setup(), history, fell_at, member, minute);
    has_exited.then(|| Event::ServerExitedEarly {
        server: member.server(),
    })
}

fn is_overdue(group: &Group, project: &Project, member: &Member, minute: Minute) -> bool {
    let settings = group.settings();
    match member.service() {
        Some(Service::Unhealthy { deadline }) => {
            // If no other server serves, this server may be overloaded, so also wait for the CPU
            // readings of these minutes.
            let is_last = member.is_running() && group.servers.serving(minute).next().is_none();
            let readings_due = if is_last {
                group.metrics(project).usual_age_minutes(Source::Servers)
            } else {
                0
            };
            deadline.read_minutes() >= settings.heal_after.whole_minutes() + readings_due
        }
        // Fail at once: the rebuild is blocked, and the server's job must not wait for the
        // deadline.
        Some(Service::OnItsWay { .. })
            if member.is_rebuilding()
                && member.is_off()
                && !ownership::may_remove(group.setup(), member) =>
        {
            true
        }
        // Fail a late server that cannot be deleted, or it would count toward the size for ever.
        Some(Service::OnItsWay { deadline })
            if deadline.read_minutes() > settings.readiness_deadline.whole_minutes() =>
        {
            member.is_own()
                || member.maintenance
                || ownership::obstacle(group.setup(), member).is_some()
                || group.fleet.twin.is_suspected(minute)
        }
        _ => false,
    }
}
