//! Trouble with one server. Of what holds up its life, only the first that applies is told.

use tidemark_engine::fleet::overload;
use tidemark_engine::server::{HookRun, StepFailure, firewalls, ownership, routing};
use tidemark_engine::{Group, Member};
use tidemark_events::{Health, Span, Step, Time};

use super::{Found, Kind};
use crate::words;

const USUAL_SELECTOR_LAG: Span = Span::minutes(5);
const UNKNOWN_HEALTH_TOLD_AFTER: Span = Span::minutes(5);
const RESTORED_FIREWALL_TOLD_FOR: Span = Span::hours(1);

pub(super) fn find(group: &Group, found: &mut Found<'_>) {
    for member in group.members() {
        let of_its_life = of_managed(group, member).or_else(|| of_any(group, member));
        for (kind, since, text) in of_its_life.into_iter().chain(of_firewalls(group, member)) {
            found.add(kind, since, text);
        }
    }
    // A refused create is tried again each minute under a new name, so one of those tells it all.
    let failing = || {
        group
            .servers
            .departed
            .iter()
            .filter(|it| it.run.last_failure.is_some())
    };
    let newest_name = failing().rfind(|it| it.info.is_none());
    for departed in failing().filter(|it| it.info.is_some()).chain(newest_name) {
        if let Some((kind, since, text)) = of_hook(&departed.server.name, &departed.run) {
            found.add(kind, since, text);
        }
    }

    let is_outside = |member: &&Member| {
        member.is_capacity() && member.spec().is_some_and(|it| it.outside_placement_groups)
    };
    let outside = || {
        group
            .managed()
            .filter(is_outside)
            .filter_map(|it| it.info())
    };
    if let Some(since) = outside().map(|it| it.created).min() {
        let names = words::list(outside().map(|it| &it.name), "and");
        let text = format!("every placement group was full, so none holds {names}");
        found.add(Kind::PlacementGroupsFull, since, text);
    }
}

fn of_step(name: &str, failure: &StepFailure) -> (Kind, Time, String) {
    let tries = words::counted(failure.failures, "time");
    let StepFailure { step, message, .. } = failure;
    let text = match step {
        Step::Measure => format!("the drill still waits for the metrics of {name}: {message}"),
        _ => format!("the {step} step for {name} has failed {tries}: {message}"),
    };
    (Kind::StepFailing, failure.retry.since, text)
}

fn of_hook(name: &str, run: &HookRun) -> Option<(Kind, Time, String)> {
    let how = words::hook_exit(run.last_failure?);
    let next = if run.is_given_up {
        "is no longer tried"
    } else {
        "is tried again"
    };
    let text = format!("the {} hook for {name} {how}, and {next}", run.hook);
    Some((Kind::HookFailing, run.retry.since, text))
}

fn of_firewalls(group: &Group, member: &Member) -> Option<(Kind, Time, String)> {
    let managed = member.managed()?;
    if let Some(failure) = &managed.firewalls.failure
        && firewalls::restore_at(&group.servers, member).is_some()
    {
        return Some(of_step(&member.name, failure));
    }
    let (wait, firewalls) = managed.firewalls.restored.as_ref()?;
    (group.at < wait.since + RESTORED_FIREWALL_TOLD_FOR).then(|| {
        (
            Kind::FirewallRestored,
            wait.since,
            words::firewalls_restored(&member.name, firewalls),
        )
    })
}

fn of_managed(group: &Group, member: &Member) -> Option<(Kind, Time, String)> {
    let name = &member.name;
    // A step that is no longer tried must not hide the reason for that.
    if let Some(failure) = member.step_failure()
        && group
            .next_step(member, group.at)
            .is_some_and(|due| due.step == failure.step)
    {
        return Some(of_step(name, failure));
    }
    if let Some(request) = member.request() {
        return of_hook(name, request.hook.as_ref()?);
    }
    let managed = member.managed()?;
    if let Some(obstacle) = ownership::obstacle(group.setup(), member)
        && group.servers.may_act_on(member)
        && !managed.unclaimed
    {
        let text = format!("{name} {}", words::obstacle(obstacle));
        return Some((obstacle.into(), managed.seen.changed_at, text));
    }
    if let Some(trouble) = member.awaited_hook().and_then(|run| of_hook(name, run)) {
        return Some(trouble);
    }
    if let Some(since) = routing::awaits_selector(member)
        && !routing::Route::is_by_hook(group.setup())
        && group.at >= since + USUAL_SELECTOR_LAG
    {
        let change = if member.is_leaving() {
            "dropped"
        } else {
            "taken in"
        };
        let text = format!(
            "the load balancer's selector has not {change} {name}, although its labels have changed"
        );
        return Some((Kind::SelectorLagging, since, text));
    }
    let waiting = managed
        .waiting
        .as_ref()
        .filter(|it| it.lasting && member.is_awaited())?;
    Some((
        Kind::NotReady,
        waiting.wait.since,
        format!("{name} is not ready: {}", waiting.answer),
    ))
}

fn of_any(group: &Group, member: &Member) -> Option<(Kind, Time, String)> {
    let (name, changed_at) = (&member.name, member.seen()?.changed_at);
    if member.has_failed() {
        let text =
            format!("{name} has failed; it counts toward max, but not toward the group's size");
        return Some((Kind::ServerFailed, changed_at, text));
    }
    if member.is_unhealthy()
        && member.health() == Health::Unknown
        && group.at >= changed_at + UNKNOWN_HEALTH_TOLD_AFTER
        && !group.fleet.is_frozen(group.at)
    {
        let text = format!(
            "Hetzner does not say whether {name} is healthy, so it counts toward the size and is not healed"
        );
        return Some((Kind::HealthUnknown, changed_at, text));
    }
    if !group.fleet.brake.is_engaged()
        && overload::awaits_relief(&group.servers, &group.load, member, group.at.minute())
    {
        let text = format!(
            "{name} fails its health check while its CPU is pinned, so it may be overloaded; it \
             is healed only if still failing once other servers serve"
        );
        return Some((Kind::Overloaded, changed_at, text));
    }
    None
}
