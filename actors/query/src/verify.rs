//! Recomputes each decision from the events before it, and compares.

use serde::Serialize;
use tidemark_engine::size::Scheduled;
use tidemark_engine::{
    Group, REVISION, State, decide, decide_between_minutes, decide_under_schedule,
};
use tidemark_events::{
    Commit, Decision, Event, GroupName, Minute, QueueDecision, RuleTest, Seq, Start,
};

const MISMATCHES_LISTED: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct Verification {
    pub checked: u64,
    /// Decisions of another revision of the engine that today's rules do not reach.
    pub unchecked: u64,
    pub mismatched: u64,
    /// The first few.
    pub mismatches: Vec<Mismatch>,
}

#[derive(Debug, Serialize)]
pub struct Mismatch {
    pub seq: Seq,
    pub group: GroupName,
    pub minute: Minute,
    #[serde(serialize_with = "crate::json::serialize_events")]
    pub recorded: Vec<Event>,
    #[serde(serialize_with = "crate::json::serialize_events")]
    pub recomputed: Vec<Event>,
}

pub(crate) enum Finding {
    Agrees,
    Unchecked,
    Differs(Vec<Event>),
}

impl Verification {
    /// Checks a commit, with all that the decision in it led to, against the state before it.
    pub fn check(&mut self, before: &State, commit: &Commit) {
        let (Some(first), Some(name)) = (commit.events.first(), &commit.group) else {
            return;
        };
        let (finding, minute) = match first {
            Event::Decided(it) => (recompute(before, name, it, &commit.events), it.minute),
            Event::QueueDecided(it) => (
                recompute_between_minutes(before, name, it, &commit.events),
                it.decided_at.minute(),
            ),
            _ => return,
        };
        match finding {
            Finding::Agrees => self.checked += 1,
            Finding::Unchecked => self.unchecked += 1,
            Finding::Differs(recomputed) => {
                self.checked += 1;
                self.mismatched += 1;
                if self.mismatches.len() < MISMATCHES_LISTED {
                    self.mismatches.push(Mismatch {
                        seq: commit.first,
                        group: name.clone(),
                        minute,
                        recorded: commit.events.clone(),
                        recomputed,
                    });
                }
            }
        }
    }
}

/// `recorded` is the decision's commit. The engine writes no wording, so none is compared.
pub(crate) fn recompute(
    before: &State,
    name: &GroupName,
    decision: &Decision,
    recorded: &[Event],
) -> Finding {
    let Some(group) = before.groups.get(name) else {
        return Finding::Differs(Vec::new());
    };
    let is_this_revision = decision.revision == REVISION;
    let agrees = |events: &[Event]| {
        if is_this_revision {
            events == recorded
        } else {
            has_same_outcome(events, recorded)
        }
    };
    let context = before.context(group);
    let recomputed = decide(group, &context, decision.minute);
    if agrees(&recomputed) {
        return Finding::Agrees;
    }
    let scheduled = recorded_schedule(group, recorded);
    if may_be_a_zones_doing(group, scheduled)
        && agrees(&decide_under_schedule(
            group,
            &context,
            decision.minute,
            scheduled,
        ))
    {
        return Finding::Agrees;
    }
    if is_this_revision {
        Finding::Differs(recomputed)
    } else {
        Finding::Unchecked
    }
}

fn recompute_between_minutes(
    before: &State,
    name: &GroupName,
    decision: &QueueDecision,
    recorded: &[Event],
) -> Finding {
    let Some(group) = before.groups.get(name) else {
        return Finding::Differs(Vec::new());
    };
    let recomputed = decide_between_minutes(
        group,
        &before.context(group),
        &decision.read,
        decision.decided_at,
    )
    .unwrap_or_default();
    if decision.revision == REVISION {
        return if recomputed == recorded {
            Finding::Agrees
        } else {
            Finding::Differs(recomputed)
        };
    }
    if actions(&recomputed).eq(actions(recorded)) {
        Finding::Agrees
    } else {
        Finding::Unchecked
    }
}

fn recorded_schedule(group: &Group, recorded: &[Event]) -> Scheduled {
    let mut scheduled = group.sizing.scheduled;
    for event in recorded {
        match *event {
            Event::ScheduleStarted { servers, until } => scheduled.floor = Some((servers, until)),
            Event::ScheduleEnded => scheduled.floor = None,
            Event::OffHoursStarted { max, until } => scheduled.off_hours = Some((max, until)),
            Event::OffHoursEnded => scheduled.off_hours = None,
            _ => {}
        }
    }
    scheduled
}

/// A zone's rules can move a schedule's run, but cannot invent its servers.
fn may_be_a_zones_doing(group: &Group, scheduled: Scheduled) -> bool {
    let schedules = &group.settings().schedules;
    let has_zone = schedules
        .iter()
        .any(|it| matches!(&it.start, Start::Cron { timezone, .. } if timezone != "UTC"));
    has_zone
        && scheduled
            .floor
            .is_none_or(|(servers, _)| schedules.iter().any(|it| it.servers == servers))
        && scheduled
            .off_hours
            .is_none_or(|(max, _)| schedules.iter().any(|it| it.max == Some(max)))
}

/// Revisions may give other reasons and notes. The measured figures and the action must be the same.
fn has_same_outcome(one: &[Event], other: &[Event]) -> bool {
    let (Some(Event::Decided(first)), Some(Event::Decided(second))) = (one.first(), other.first())
    else {
        return false;
    };
    let sizes = |it: &Decision| {
        (
            it.size, it.counted, it.floor, it.needed, it.asked, it.granted,
        )
    };
    let forecast = |it: &Decision| it.forecast.as_ref().map(|it| it.load);
    sizes(first) == sizes(second)
        && forecast(first) == forecast(second)
        && figures(first).eq(figures(second))
        && removed(first).eq(removed(second))
        && actions(one).eq(actions(other))
}

fn removed(decision: &Decision) -> impl Iterator<Item = impl PartialEq> {
    decision
        .removed
        .iter()
        .map(|it| (&it.server, it.cause, it.outdated, it.paid_until))
}

fn figures(decision: &Decision) -> impl Iterator<Item = impl PartialEq> {
    fn of(test: &RuleTest) -> impl PartialEq {
        (
            &test.metric,
            test.until,
            test.closest,
            test.mean,
            test.verdict,
        )
    }
    decision.scale_out.iter().chain(&decision.scale_in).map(of)
}

fn actions(events: &[Event]) -> impl Iterator<Item = &Event> {
    events
        .iter()
        .filter(|event| event.addition().is_some() || matches!(event, Event::RemovalStarted { .. }))
}
