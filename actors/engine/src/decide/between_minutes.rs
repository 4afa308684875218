//! Under `queue`, a decision between the minutes. It passes the same caps, and only adds servers.

use tidemark_events::{Event, Mode, QueueDecision, QueueReadings, QueueTest, Time};

use super::decision::REVISION;
use super::proposal::Proposal;
use super::situation::Situation;
use super::{healing, health, orders, scale_out};
use crate::group::{Group, ProjectContext};
use crate::load::queue;

/// The decision and the events that follow from it, or `None` if it would add no server. The
/// minute's decision records everything else.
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

    // Wait for this minute's decision, which says which schedules are in force.
    if !settings.schedules.is_empty() && group.decisions.last_minute != Some(now.minute()) {
        return None;
    }

    // Judge early exits now: a server that is reused here is gone before the minute's decision.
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
