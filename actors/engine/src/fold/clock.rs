//! A step of the clock. Whatever the group waits for is as far away afterwards as it was before.

use crate::state::hooks::HookRun;
use tidemark_events::{ClockStep, Span};

use crate::rules::busy;
use crate::rules::cost::month_start;
use crate::state::episodes::Onsets;
use crate::state::group::OLDEST_INVENTORY_MINUTES;
use crate::{Exit, Group, Life, Member};

pub(super) fn follow(group: &mut Group, step: ClockStep) {
    forget_reads(group, step);
    move_memory(group, step);
    move_orders(group, step);
    move_episodes(group, step);
    for member in &mut group.members {
        move_member(member, step);
    }
    for choice in &mut group.placements.choices {
        for backoff in choice.refused.iter_mut().chain(&mut choice.failed_boots) {
            step.move_time(&mut backoff.since);
            step.move_minute(&mut backoff.until);
        }
    }
}

/// What was read on the other clock may be filed under the wrong minutes, so it is read again.
fn forget_reads(group: &mut Group, step: ClockStep) {
    let now = step.to.minute();
    group.history = Default::default();
    group.forecaster = Default::default();
    group.cloud.server_metrics = Default::default();
    group.cloud.balancer_metrics = Default::default();
    if let Some(read_in) = &mut group.cloud.read_in {
        *read_in = now - OLDEST_INVENTORY_MINUTES;
    }
    for since in group.memory.watched_since.values_mut() {
        *since = now;
    }
}

fn move_memory(group: &mut Group, step: ClockStep) {
    let (memory, now) = (&mut group.memory, step.to.minute());
    memory.last_change = now;
    memory.last_minute = Some(now - 1);
    memory.last_decision = None;
    memory.decided_at = step.to;
    memory.activity = Default::default();
    let additions = memory
        .additions
        .iter_mut()
        .filter_map(|it| it.minute.as_mut());
    for departed in &mut memory.departed {
        move_hook(&mut departed.run, step);
    }
    let sizes = memory.sizes.iter_mut().map(|(minute, _)| minute);
    for minute in additions.chain(sizes).chain(&mut memory.reversals) {
        step.move_minute(minute);
    }
    for (_, at) in &mut memory.disowned {
        step.move_time(at);
    }
    memory.spending.month = memory.spending.month.min(month_start(step.to));
}

fn move_orders(group: &mut Group, step: ClockStep) {
    let orders = &mut group.orders;
    if let Some(drill) = &mut orders.drill {
        let steps = drill.steps.iter_mut().map(|it| &mut it.ended);
        for time in steps.chain([&mut drill.began]).chain(&mut drill.ended) {
            step.move_time(time);
        }
    }
    let hold = orders.hold.as_mut().map(|hold| &mut hold.until);
    let renewed = orders.renewed.as_mut().map(|(at, _)| at);
    for time in [hold, renewed, orders.frozen_until.as_mut()]
        .into_iter()
        .flatten()
    {
        step.move_time(time);
    }
}

fn move_episodes(group: &mut Group, step: ClockStep) {
    let episodes = &mut group.episodes;
    let hold_backs = episodes.hold_backs.iter_mut().map(|(since, _)| since);
    for since in hold_backs
        .chain(episodes.stale_since.values_mut())
        .chain(&mut episodes.brake_since)
    {
        step.move_minute(since);
    }
    let Onsets {
        settings,
        blueprint,
        inventory_error,
        skipping,
        strangers,
        seed_lost,
        balancer,
    } = &mut group.since;
    let onsets = [
        settings,
        blueprint,
        inventory_error,
        skipping,
        strangers,
        seed_lost,
        balancer,
    ];
    let warnings = group.warnings.0.iter_mut().map(|(since, _)| since);
    for since in warnings.chain(onsets) {
        step.move_time(since);
    }
}

fn move_member(member: &mut Member, step: ClockStep) {
    step.move_time(&mut member.changed_at);
    match &mut member.life {
        Life::Healthy { since } => step.move_minute(since),
        Life::Leaving {
            exit: Exit::Finishing { until } | Exit::Draining { until },
            ..
        } => step.move_time(until),
        // The paid hour runs on Hetzner's clock.
        Life::Leaving {
            exit: Exit::Working { until },
            ..
        } => {
            if let Some(info) = &member.info {
                *until = busy::works_until(info, step.to);
            }
        }
        Life::Leaving {
            exit: Exit::Stopping { since, .. },
            ..
        } => step.move_time(since),
        _ => {}
    }
    let Some(managed) = &mut member.managed else {
        return;
    };
    step.move_time(&mut managed.requested);
    // The next inventory is the first that can be compared with this time.
    managed.acted_at = step.to - Span(1);
    if let Some(minute) = &mut managed.removed_in {
        step.move_minute(minute);
    }
    if let Some(waiting) = &mut managed.waiting {
        step.move_time(&mut waiting.since);
    }
    managed.work = None;
    if let Some(since) = &mut managed.draining_since {
        step.move_time(since);
    }
    if let Some(labelling) = &mut managed.labelling {
        step.move_time(&mut labelling.since);
    }
    if let Some((at, _)) = &mut managed.firewalls_restored {
        step.move_time(at);
    }
    if let Some(run) = &mut managed.hook {
        move_hook(run, step);
    }
    for failure in managed
        .step_failure
        .iter_mut()
        .chain(&mut managed.firewall_failure)
    {
        step.move_time(&mut failure.since);
        step.move_time(&mut failure.retry_at);
    }
}

fn move_hook(run: &mut HookRun, step: ClockStep) {
    for time in [&mut run.since, &mut run.retry_at]
        .into_iter()
        .chain(&mut run.started)
    {
        step.move_time(time);
    }
}
