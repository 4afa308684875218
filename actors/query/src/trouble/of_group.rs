//! Trouble with a group as a whole.

use tidemark_engine::Group;
use tidemark_engine::fleet::brake::Outage;
use tidemark_engine::fleet::{placement, relief};
use tidemark_engine::size::schedule::passed;
use tidemark_engine::size::slots;
use tidemark_events::{Cap, Event, HoldBack, Minute, Span, Stop, Time};
use tidemark_settings::{misfits, nothing_left_to_wake};

use super::{Found, Kind, of_project};
use crate::overview::StaleMetric;
use crate::words;

const LONGEST_WITHOUT_A_DECISION: Span = Span::minutes(3);
/// A choice that is not tried again, for lack of need, is not worth a warning for longer.
const PASSED_OVER_FOR_MINUTES: u32 = 15;

pub(super) fn find(group: &Group, is_undecided: bool, found: &mut Found<'_>) {
    of_project::raised(&group.warnings, found);
    deciding(group, is_undecided, found);
    capacity(group, found);
    rollout(group, found);
    placements(group, found);
    settings(group, found);
}

/// Whether its last decision, and the daemon's start, are both too long ago.
pub fn is_undecided(group: &Group, started: Time, now: Time) -> bool {
    now > group.decisions.decided_at.max(started) + LONGEST_WITHOUT_A_DECISION
}

fn deciding(group: &Group, is_undecided: bool, found: &mut Found<'_>) {
    let since = &group.episodes.since;
    if let Some(cause) = group.decisions.skipping {
        let text = format!("the group decides nothing: {}", words::skip(cause));
        found.add(Kind::NotDeciding, since.skipping, text);
    } else if is_undecided {
        let text = "the group decides nothing: the daemon has stalled, or cannot write its log";
        found.add(Kind::NotDeciding, group.decisions.decided_at, text.into());
    }
    if let Some(cause) = group.episodes.inventory_error.clone() {
        let text = words::sentence(&Event::InventoryMissed { cause });
        found.add(Kind::Inventory, since.inventory_error, text);
    }
    if !group.fleet.strangers.is_empty() {
        found.add(Kind::Strangers, since.strangers, strangers(group));
    }
    for (metric, since) in &group.load.stale_since {
        let text = StaleMetric::of(group, metric, *since).sentence();
        found.add(
            Kind::Stale(group.settings().source_of(metric)),
            since.start(),
            text,
        );
    }
}

fn strangers(group: &Group) -> String {
    let strangers = &group.fleet.strangers;
    let names = words::list(strangers.iter().map(|it| &it.info.name), "and");
    let cause = if strangers.iter().all(|it| it.same_log) {
        "with this log's id, but not created by it: a copy of a managed server, or a log restored \
         from a backup"
    } else {
        "with another log's id: a second Tidemark, or a lost data folder"
    };
    let name = group.name();
    format!(
        "{names}: labelled for this group {cause}. Nothing is created or removed while strangers \
         remain, unless you run `tidemark adopt {name}`"
    )
}

/// The open ones. A refused create gives its slot of the rate cap back before the next decision can
/// end that episode.
pub(crate) fn hold_backs(group: &Group) -> impl Iterator<Item = &(Minute, HoldBack)> {
    let minute = group.at.minute();
    let is_rate_cap_unused = placement::standing_refusal(&group.fleet.placements, minute).is_some()
        && group.settings().rate_cap.is_some_and(|cap| {
            slots::slots_taken(&group.sizing, cap, |it| it.by_policy, minute)
                .next()
                .is_none()
        });
    let open = group.episodes.hold_backs.iter();
    open.filter(move |(_, it)| !(it.cap == Cap::RateCap && is_rate_cap_unused))
}

fn capacity(group: &Group, found: &mut Found<'_>) {
    for (since, it) in hold_backs(group) {
        found.add(
            Kind::held_back_by(it.cap),
            since.start(),
            words::hold_back(it),
        );
    }
    if let Some((wait, exit)) = group.servers.proxy.failure {
        found.add(Kind::RouteFailing, wait.since, words::route_failure(exit));
    }
    if let Some(since) = group.fleet.brake.since {
        let Outage {
            unhealthy,
            in_service: servers,
        } = Outage::of(&group.servers);
        let mut text = words::sentence(&Event::BrakeEngaged { unhealthy, servers });
        if group.fleet.ordered_rollout().is_some() {
            text += ", except by `replace`";
        }
        if let Some(member) = relief::failed(&group.servers, &group.fleet) {
            text += &format!(
                ". {} was added under the brake and has failed too, so no more are added for load until the image changes",
                member.name
            );
        }
        found.add(Kind::Brake, since.start(), text);
    }
    if let Some(decision) = &group.decisions.last
        && decision.asked > 0
        && decision.out_stopped_by.contains(&Stop::Paused)
    {
        let text = format!(
            "the group is paused, and needs {} but has {}",
            decision.needed, decision.size
        );
        found.add(Kind::Paused, group.episodes.since.settings, text);
    }
}

/// It lasts until the next rollout.
fn rollout(group: &Group, found: &mut Found<'_>) {
    if let Some(ended) = &group.fleet.last_rollout
        && let Some(why) = ended
            .failure
            .as_ref()
            .filter(|it| it.leaves_a_bad_release())
        && group.fleet.ordered_rollout().is_none()
    {
        let release = ended.release.as_deref().unwrap_or("the new image");
        found.add(
            Kind::RolloutFailed,
            ended.at,
            words::failed_deploy(release, why),
        );
    }
}

fn placements(group: &Group, found: &mut Found<'_>) {
    let minute = group.at.minute();
    for unusable in group.setup().blueprint.iter().flat_map(|it| &it.unusable) {
        found.add(
            Kind::Placement,
            group.episodes.since.blueprint,
            words::unusable(unusable),
        );
    }
    let common = placement::common_backoff(&group.fleet.placements, minute);
    if let Some(backoff) = common
        && group
            .decisions
            .last
            .as_ref()
            .is_some_and(|it| it.minute == backoff.since.minute())
        && minute < backoff.until
        && group
            .episodes
            .hold_backs
            .iter()
            .all(|(_, it)| it.cap != backoff.cap)
    {
        // The next decision opens the hold-back.
        let text = format!(
            "held back by {}: {}",
            words::cap_name(backoff.cap),
            words::reason(&backoff.detail)
        );
        found.add(Kind::BackingOff(backoff.cap), backoff.since, text);
    }
    if group.fleet.placements.choices.len() < 2 {
        return;
    }
    for choice in &group.fleet.placements.choices {
        if let Some(backoff) = choice.backoff(minute)
            && minute < backoff.until + PASSED_OVER_FOR_MINUTES
            && common != Some(backoff)
        {
            let text = format!(
                "{} is passed over: {}",
                choice.placement,
                words::reason(&backoff.detail)
            );
            found.add(Kind::Placement, backoff.since, text);
        }
    }
}

fn settings(group: &Group, found: &mut Found<'_>) {
    let (setup, since) = (group.setup(), &group.episodes.since);
    if group.config().file_keys.is_none() {
        let text = "the group is no longer in the configuration file; its servers stay";
        found.add(Kind::NotInFile, since.settings, text.into());
    }
    if let Some(conflict) = &group.config().file_conflict {
        found.add(
            Kind::FileConflict,
            since.settings,
            words::file_conflict(conflict),
        );
    }
    let (minute, mut last_end) = (group.at.minute(), since.settings);
    for schedule in &group.settings().schedules {
        if let Some(date) = passed(schedule, minute) {
            last_end = last_end.max(date + schedule.duration);
            let text = format!(
                "the schedule of {} has passed, and can be removed",
                date.minute()
            );
            found.add(Kind::SchedulePassed, date + schedule.duration, text);
        }
    }
    if let Some(problem) = nothing_left_to_wake(group.settings(), setup.counts_requests(), minute) {
        found.add(Kind::Settings, last_end, problem.to_string());
    }
    let needs_no_seed = group.setup().can_be_empty() && group.settings().seed.is_none();
    if setup.seed_lost && !needs_no_seed {
        found.add(Kind::SeedLost, since.seed_lost, lost_seed(group));
    }
    for name in setup.blueprint.iter().flat_map(|it| &it.unlisted_types) {
        let text =
            format!("template: Hetzner lists no server type \"{name}\", so it is passed over");
        found.add(Kind::Settings, since.blueprint, text);
    }
    if let Some(blueprint) = setup
        .blueprint
        .as_ref()
        .filter(|it| !it.auto_deleted_ips.is_empty())
    {
        found.add(
            Kind::Settings,
            since.blueprint,
            words::auto_deleted_ips(&blueprint.auto_deleted_ips),
        );
    }
    for problem in &setup.template_problems {
        found.add(Kind::Template, since.blueprint, problem.to_string());
    }
    let Some(balancer) = &setup.balancer else {
        return;
    };
    for problem in misfits(group.settings(), group.owner(), balancer) {
        if !setup.template_problems.contains(&problem) {
            found.add(
                Kind::Settings,
                since.settings.max(since.balancer),
                problem.to_string(),
            );
        }
    }
}

fn lost_seed(group: &Group) -> String {
    match &group.setup().seed {
        Some(seed) => format!(
            "the seed {} cannot be found; its last known values stay in use",
            seed.name
        ),
        None => format!(
            "the project has no server {:?}; correct seed",
            group.settings().seed.as_deref().unwrap_or_default()
        ),
    }
}
