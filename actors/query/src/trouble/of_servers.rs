//! Trouble with one server. Of what holds up its life, only the first that applies is told.

use tidemark_engine::rules::firewalls;
use tidemark_engine::rules::{overload, ownership};
use tidemark_engine::state::hooks::HookRun;
use tidemark_engine::state::member::StepFailure;
use tidemark_engine::{Group, Life, Member, next_step};
use tidemark_events::{Health, Span, Time};

use super::{Found, Kind};
use crate::words;

const USUAL_SELECTOR_LAG: Span = Span::minutes(5);
const UNKNOWN_HEALTH_TOLD_AFTER: Span = Span::minutes(5);
const RESTORED_FIREWALL_TOLD_FOR: Span = Span::hours(1);

pub(super) fn find(group: &Group, found: &mut Found<'_>) {
    for member in &group.members {
        let of_its_life = of_managed(group, member).or_else(|| of_any(group, member));
        for (kind, since, text) in of_its_life.into_iter().chain(of_firewalls(group, member)) {
            found.add(kind, since, text);
        }
    }
    for departed in &group.memory.departed {
        if let Some((kind, since, text)) = of_hook(&departed.info.name, &departed.run) {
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
            .filter_map(|it| it.info.as_ref())
    };
    if let Some(since) = outside().map(|it| it.created).min() {
        let names = words::list(outside().map(|it| &it.name), "and");
        let text = format!("every placement group was full, so none holds {names}");
        found.add(Kind::PlacementGroupsFull, since, text);
    }
}

fn of_step(name: &str, failure: &StepFailure) -> (Kind, Time, String) {
    let tries = words::counted(failure.failures, "time");
    let text = format!(
        "the {} step for {name} has failed {tries}: {}",
        failure.step, failure.message
    );
    (Kind::StepFailing, failure.since, text)
}

fn of_hook(name: &str, run: &HookRun) -> Option<(Kind, Time, String)> {
    let how = words::hook_exit(run.last_failure?);
    let next = if run.is_given_up {
        "is no longer tried"
    } else {
        "is tried again"
    };
    let text = format!("the {} hook for {name} {how}, and {next}", run.hook);
    Some((Kind::HookFailing, run.since, text))
}

fn of_firewalls(group: &Group, member: &Member) -> Option<(Kind, Time, String)> {
    let managed = member.managed.as_ref()?;
    if let Some(failure) = &managed.firewall_failure
        && firewalls::next_step(group, member, group.at).is_some()
    {
        return Some(of_step(&member.name, failure));
    }
    let (at, firewalls) = managed.firewalls_restored.as_ref()?;
    (group.at < *at + RESTORED_FIREWALL_TOLD_FOR).then(|| {
        (
            Kind::FirewallRestored,
            *at,
            words::firewalls_restored(&member.name, firewalls),
        )
    })
}

fn of_managed(group: &Group, member: &Member) -> Option<(Kind, Time, String)> {
    let (name, managed) = (&member.name, member.managed.as_ref()?);
    // A step that is no longer tried must not hide the reason for that.
    let wanted = next_step(group, member, group.at).map(|due| due.step);
    if let Some(failure) = &managed.step_failure
        && Some(failure.step) == wanted
    {
        return Some(of_step(name, failure));
    }
    if let Some(obstacle) = ownership::obstacle(group, member)
        && group.may_act_on(member)
        && !managed.unclaimed
    {
        let text = format!("{name} {}", words::obstacle(obstacle));
        return Some((obstacle.into(), member.changed_at, text));
    }
    if let Some(trouble) = member.awaited_hook().and_then(|run| of_hook(name, run)) {
        return Some(trouble);
    }
    if let Some(since) = member.awaits_selector()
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
        waiting.since,
        format!("{name} is not ready: {}", waiting.answer),
    ))
}

fn of_any(group: &Group, member: &Member) -> Option<(Kind, Time, String)> {
    let name = &member.name;
    if member.has_failed() {
        let text =
            format!("{name} has failed; it is no capacity, but counts toward max while it stays");
        return Some((Kind::ServerFailed, member.changed_at, text));
    }
    if matches!(member.life, Life::Unhealthy { .. })
        && member.health == Health::Unknown
        && group.at >= member.changed_at + UNKNOWN_HEALTH_TOLD_AFTER
        && !group.is_frozen(group.at)
    {
        let text = format!(
            "Hetzner does not say whether {name} is healthy, so it stays in the size and is not healed"
        );
        return Some((Kind::HealthUnknown, member.changed_at, text));
    }
    if !group.is_braked() && overload::awaits_relief(group, member, group.at.minute()) {
        let text = format!(
            "{name} fails its health check while its CPU is pinned, so it may be overloaded; it \
             is healed only if that lasts once other servers serve"
        );
        return Some((Kind::Overloaded, member.changed_at, text));
    }
    None
}
