//! Runs the phases of a decision in their order.

use std::sync::Arc;

use tidemark_events::{CapTest, Decision, Event, Minute, Mode};

use super::rollout::{self, Turn};
use super::situation::Situation;
use super::{episodes, exchange, healing, health, orders, policy, scale_in, scale_out};
use crate::count::count;
use crate::group::{Group, ProjectContext};
use crate::size::{self, Scheduled, caps};

/// Raise this whenever the same events could lead to another decision. A decision of another
/// revision that today's rules do not reach is reported as unchecked, and not as a mismatch.
pub const REVISION: u32 = 10;

/// The decision, then everything that follows from it, to be stored as one commit.
pub fn decide(group: &Group, context: &ProjectContext, minute: Minute) -> Vec<Event> {
    let scheduled = size::scheduled(group.settings(), minute);
    decide_under_schedule(group, context, minute, scheduled)
}

/// Like [`decide`], with the schedules in force given. An audit takes them from the log if a time
/// zone's rules have changed since.
pub fn decide_under_schedule(
    group: &Group,
    context: &ProjectContext,
    minute: Minute,
    scheduled: Scheduled,
) -> Vec<Event> {
    let health = health::assess(group, &context.project, minute);
    let group = health.applied_to(group);
    let situation = &Situation::new(&group, context, minute, scheduled);
    if let Some(cause) = situation.reason_to_skip() {
        let mut events = vec![Event::DecisionSkipped { minute, cause }];
        events.extend(episodes::stale_metrics(situation, None));
        events.extend(health.verdicts);
        return events;
    }

    let proposal = policy::propose(situation);
    let healing = healing::plan(situation);
    let ordered = orders::shrink(situation, &healing);
    let is_shrinking = !ordered.is_empty();
    let mut removed = [healing.removals, ordered].concat();
    let mut growth = scale_out::plan(
        situation,
        scale_out::Input {
            proposal: &proposal,
            replacements: healing.replacements,
            removed: &removed,
            is_shrinking,
        },
    );
    let (mut rollout_events, mut rollout_end) = (Vec::new(), None);
    match rollout::renew(situation, &growth, &removed) {
        Turn::Wait => {}
        Turn::AskForSuccessors { asked, grant } => {
            growth = growth.with_successors(situation, asked, grant)
        }
        Turn::Record(events) => rollout_events = events,
        Turn::RemoveOld(removals) => removed.extend(removals),
        Turn::Close(event) => rollout_end = Some(*event),
    }
    let shrinking = scale_in::plan(
        situation,
        scale_in::Input {
            proposal: &proposal,
            granted: growth.granted,
            removed: &removed,
        },
    );
    removed.extend(shrinking.removals);
    if growth.granted == 0 {
        removed.extend(scale_in::overstaying(situation));
    }

    let exchanges = match rollout_end {
        None => exchange::tries(situation, &proposal, growth.granted, &removed),
        Some(_) => Vec::new(),
    };

    let decision = Arc::new(Decision {
        minute,
        revision: REVISION,
        seen: group.seq.max(context.project.seq),
        mode: group.settings().mode,
        size: situation.size,
        counted: situation.counted,
        floor: situation.floor,
        scale_out: proposal.scale_out,
        scale_in: proposal.scale_in,
        headroom: shrinking.headroom.unwrap_or(proposal.headroom),
        last_change: situation.last_change,
        needed: growth.needed,
        asked: growth.asked,
        granted: growth.granted,
        caps: growth.caps,
        removed,
        out_stopped_by: growth.stopped_by,
        in_stopped_by: shrinking.stopped_by,
        wake: proposal.wake.filter(|it| it.needs > 0),
        forecast: proposal.forecast,
        left_out: growth.left_out,
        queue: proposal.queue,
    });
    let mut events = vec![Event::Decided(decision.clone())];
    events.extend(episodes::stale_metrics(situation, Some(&decision)));
    events.extend(episodes::schedule(situation));
    events.extend(health.verdicts);
    events.extend(episodes::warnings(situation));
    events.extend(episodes::hold_backs(&group, &decision));
    events.extend(rollout_events);
    if decision.mode != Mode::Observe {
        for removal in &decision.removed {
            events.push(Event::RemovalStarted {
                server: removal.server.clone(),
                cause: removal.cause,
            });
        }
        events.extend(growth.additions);
    }
    events.extend(exchanges);
    events.extend(rollout_end);
    events.extend(orders::end_retirement(&group));
    if group.config().file_keys.is_none()
        && group.managed().next().is_none()
        && decision.granted == 0
    {
        events.push(Event::GroupForgotten);
    }
    events
}

/// The caps that would withhold servers if an order asked for `servers` more now.
pub(crate) fn caps_on_order(
    group: &Group,
    context: &ProjectContext,
    minute: Minute,
    servers: u32,
    is_renewal: bool,
) -> Vec<CapTest> {
    let mut situation = Situation::new(
        group,
        context,
        minute,
        size::scheduled(group.settings(), minute),
    );
    if !is_renewal {
        // A `scale` order outranks off hours.
        situation.max = group.settings().max;
    }
    let ask = match is_renewal {
        true => caps::Ask::for_successors(servers, servers),
        false => caps::Ask {
            servers,
            unconditional: servers,
            takeable: count(scale_out::takeable(&situation).iter()),
            over_max: 0,
        },
    };
    let mut tests = caps::grant(&situation.limits(), &ask, &[]).tests;
    tests.retain(|test| test.withheld > 0);
    tests
}

/// The cap that forbids a drill's server now.
pub(crate) fn cap_on_drill(
    group: &Group,
    context: &ProjectContext,
    minute: Minute,
    attach: bool,
) -> Option<CapTest> {
    let situation = Situation::new(
        group,
        context,
        minute,
        size::scheduled(group.settings(), minute),
    );
    caps::against_a_drill(&situation.limits(), attach)
}
