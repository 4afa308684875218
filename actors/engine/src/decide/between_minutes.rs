//! Under `queue`, a decision that does not wait for the minute. It passes the same caps, and only adds.

use tidemark_events::{Event, Mode, QueueDecision, QueueReadings, QueueTest, Time};

use super::decision::REVISION;
use super::proposal::Proposal;
use super::situation::Situation;
use super::{healing, health, orders, scale_out};
use crate::group::{Group, ProjectContext};
use crate::load::queue;

/// The decision and what follows from it, or nothing where it would add no server. What it lacks
/// is recorded by the minute's decision.
pub fn decide_between_minutes(
    group: &Group,
    context: &ProjectContext,
    read: &QueueReadings,
    now: Time,
) -> Option<Vec<Event>> {
    let settings = group.settings();
    let policy = settings
        .queue
        .as_ref()
        .filter(|_| settings.mode == Mode::Live)?;
    let total = queue::lasting_total(read, policy.delay, now)?;
    let needs = queue::needs(policy, settings.wake_above, total);
    if needs <= group.size() {
        return None;
    }

    // The minute's decision says which schedules are in force.
    if !settings.schedules.is_empty() && group.decisions.last_minute != Some(now.minute()) {
        return None;
    }

    // A server that is reused now is not there for the minute's decision to judge.
    let health = health::early_exits(group, read.fell_at, now);
    let group = health.applied_to(group);
    let situation = &Situation {
        now,
        ..Situation::new(&group, context, now.minute(), group.sizing.scheduled)
    };
    if situation.reason_to_skip().is_some() {
        return None;
    }
    let proposal = Proposal {
        overridden: Some(needs),
        queue: Some(QueueTest {
            metric: policy.metric.clone(),
            total: Some(total),
            needs: Some(needs),
            highest: None,
            keeps: None,
        }),
        ..Proposal::default()
    };
    let input = scale_out::Input {
        proposal: &proposal,
        replacements: 0,
        removed: &[],
        is_shrinking: !orders::shrink(situation, &healing::Healing::default()).is_empty(),
    };
    let growth = scale_out::plan(situation, input);
    if growth.granted == 0 {
        return None;
    }
    let decision = Event::QueueDecided(Box::new(QueueDecision {
        decided_at: now,
        revision: REVISION,
        seen: group.seq.max(context.project.seq),
        metric: policy.metric.clone(),
        read: read.clone(),
        total,
        size: situation.size,
        needed: growth.needed,
        asked: growth.asked,
        granted: growth.granted,
        caps: growth.caps,
    }));
    Some([vec![decision], health.verdicts, growth.additions].concat())
}
