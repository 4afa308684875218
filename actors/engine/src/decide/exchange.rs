//! Tries a cheaper choice for expensive servers. `rollout.rs` runs the rollout that follows.

use tidemark_events::{AddCause, Cap, Event, Mode, Removal, ServerRef, Span, Verdict};

use super::proposal::Proposal;
use super::situation::Situation;
use crate::count;
use crate::fleet::choices::Choice;
use crate::fleet::price::{self, Cost};
use crate::fleet::spread::Spread;
use crate::fleet::{exchange, placement, removal};
use crate::server::{Member, Service, busy, ownership};
use crate::size::caps::{self, Ask};

/// The time between tries, and how long a successful create counts as proof of stock. Only a create
/// shows whether a type is in stock.
const BETWEEN_TRIES: Span = Span::minutes(5);
/// An exchange gives a new image to all expensive servers only once the image has served this long.
const IMAGE_PROVEN_AFTER_MINUTES: u32 = 10;

/// The requests for cheaper servers. They are not growth, so a cap that withholds them does not
/// hold the group back.
pub(super) fn tries(
    situation: &Situation<'_>,
    proposal: &Proposal,
    granted: u32,
    removed: &[Removal],
) -> Vec<Event> {
    let group = situation.group;
    let is_quiet = granted == 0 && removed.is_empty();
    if !is_quiet || !is_allowed(situation) {
        return Vec::new();
    }
    let dear = worth_exchanging(situation, proposal);
    let Some((choice, is_in_stock)) = next_choice(situation, &dear) else {
        return Vec::new();
    };
    let mut spread = Spread::of(&group.servers, &group.fleet);
    let (mut old, most) = (Vec::new(), if is_in_stock { usize::MAX } else { 1 });
    for member in dear {
        if old.len() < most && is_for(situation, &spread, choice, member) {
            if member.location() != Some(&choice.placement.location) {
                spread.remove(member);
            }
            old.push(member);
        }
    }
    old.truncate(room(situation, count(old.iter())) as usize);

    let mut events = Vec::new();
    for (member, name) in old.iter().zip(group.fleet.names.fresh(&group.servers)) {
        let server = ServerRef { name, id: None };
        events.push(Event::ServerRequested {
            server: server.clone(),
            cause: AddCause::Exchange,
            location: Some(choice.placement.location.clone()),
        });
        events.push(Event::ExchangeTried {
            server,
            replaces: member.server(),
            placement: placement::in_force(&group.fleet.placements, &choice.placement),
        });
    }
    events
}

/// Whether an exchange may be tried now. Ephemeral servers are never exchanged, as they go soon.
fn is_allowed(situation: &Situation<'_>) -> bool {
    let (group, settings) = (situation.group, situation.group.settings());
    settings.mode == Mode::Live
        && !settings.ephemeral
        && settings
            .template
            .as_ref()
            .is_some_and(|it| !it.keep_fallbacks)
        && exchange::dear_fallbacks(&group.servers, &group.fleet)
            .next()
            .is_some()
        && group.fleet.ordered_rollout().is_none()
        && situation.allows_removals()
        && group.servers.proxy.failure.is_none()
        && situation.size <= situation.max + group.fleet.successors()
}

/// The expensive servers in the order of removal, without those that scale-in is about to remove.
fn worth_exchanging<'a>(situation: &Situation<'a>, proposal: &Proposal) -> Vec<&'a Member> {
    let (servers, fleet) = (&situation.group.servers, &situation.group.fleet);
    let is_pending = |member: &Member| {
        let mut pending = fleet.rollout.iter().flat_map(|it| &it.pending);
        pending.any(|old| member.is(old))
    };
    let may_go = |member: &&Member| {
        member.is_healthy()
            && !is_pending(member)
            && ownership::may_remove(&servers.setup, member)
            && (busy::can_be_stopped(&servers.setup)
                || !busy::may_have_work(servers, member, situation.minute))
    };
    let dear = exchange::dear_fallbacks(servers, fleet)
        .map(|(it, _)| it)
        .filter(may_go);
    let mut dear = removal::first_to_go(servers, fleet, dear, u32::MAX, situation.now, |_| ());
    dear.drain(..dear.len().min(surplus(situation, proposal) as usize));
    if !may_spread_its_image(situation) {
        dear.retain(|it| !situation.group.is_outdated(it));
    }
    dear
}

fn surplus(situation: &Situation<'_>, proposal: &Proposal) -> u32 {
    let staying = if situation.group.settings().goes_by_rules() {
        let holds = |verdict| verdict == Verdict::Holds;
        let is_idle = !proposal.scale_in.is_empty()
            && proposal.scale_in.iter().all(|it| holds(it.verdict))
            && proposal.headroom.iter().all(|it| holds(it.verdict));
        is_idle.then_some(0)
    } else {
        proposal.keeps()
    };
    staying.map_or(0, |it| {
        situation.counted.saturating_sub(it.max(situation.floor))
    })
}

/// Whether outdated servers may be exchanged. A successor gets the current image, which may be
/// untested, so one server tries that image first.
fn may_spread_its_image(situation: &Situation<'_>) -> bool {
    let group = situation.group;
    let mut up_to_date = group
        .managed()
        .filter(|it| it.is_capacity() && !group.is_outdated(it))
        .peekable();
    let has_served = |member: &Member| matches!(member.service(), Some(Service::Healthy { since }) if since + IMAGE_PROVEN_AFTER_MINUTES <= situation.minute);
    up_to_date.peek().is_none() || up_to_date.any(has_served)
}

/// Whether exchanging the server for this choice saves money this month, and empties no location.
fn is_for(
    situation: &Situation<'_>,
    spread: &Spread<'_>,
    choice: &Choice,
    member: &Member,
) -> bool {
    let (group, now) = (situation.group, situation.now);
    let cheaper = exchange::cheaper_choices(&group.servers, &group.fleet, member);
    let price = cheaper
        .iter()
        .find(|(it, _)| it.placement == choice.placement)
        .map(|(_, price)| *price);
    let saves = Cost::of(member, now)
        .zip(price)
        .is_some_and(|(cost, price)| {
            cost.rest_of_month
                .is_clearly_above(price::rest_of_month(price, 0, now))
        });
    saves
        && (member.location() == Some(&choice.placement.location)
            || spread.servers_in(member.location()) != 1)
}

/// The choice to try now, and whether it is known to be in stock.
fn next_choice<'a>(situation: &Situation<'a>, dear: &[&Member]) -> Option<(&'a Choice, bool)> {
    let (group, minute) = (situation.group, situation.minute);
    let (placements, spread) = (
        &group.fleet.placements,
        Spread::of(&group.servers, &group.fleet),
    );
    let is_open = |choice: &&Choice| {
        choice
            .failed_boots
            .as_ref()
            .is_none_or(|it| it.until <= minute)
            && dear
                .iter()
                .any(|member| is_for(situation, &spread, choice, member))
    };
    let mut open: Vec<&Choice> = placements.choices.iter().filter(is_open).collect();
    let is_recent = |time| minute.start() < time + BETWEEN_TRIES;
    let is_in_stock = |choice: &&Choice| {
        choice.failed_boots.is_none()
            && choice
                .last_create
                .is_some_and(|it| it.was_made && is_recent(it.at))
    };

    // Keep to the exchange's choice, so that any new server can replace any expensive server.
    if let Some(under_way) = group
        .fleet
        .rollout
        .as_ref()
        .and_then(|it| it.exchanges_for())
    {
        open.retain(|it| it.placement.is_same_choice(under_way));
        return open.into_iter().find(is_in_stock).map(|it| (it, true));
    }
    // Prefer choices in the expensive servers' own locations, so that the spread stays the same.
    open.sort_by_key(|choice| {
        dear.iter()
            .all(|it| it.location() != Some(&choice.placement.location))
    });
    if let Some(choice) = open.iter().copied().find(is_in_stock) {
        return Some((choice, true));
    }
    let mut last_tries = open
        .iter()
        .filter_map(|it| Some(it.last_create?.at))
        .chain(placements.last_exchange);
    if last_tries.any(is_recent) {
        return None;
    }
    let longest_ago = open
        .into_iter()
        .min_by_key(|it| it.last_create.filter(|it| !it.was_made).map(|it| it.at));
    longest_ago.map(|it| (it, false))
}

/// How many of `wanted` the caps allow, with half of the cost guard left for the load.
fn room(situation: &Situation<'_>, wanted: u32) -> u32 {
    let ask = Ask::for_successors(wanted, wanted + situation.group.fleet.successors());
    let grant = caps::grant(&situation.limits(), &ask, &[]);
    let guard = grant.tests.iter().find(|it| it.cap == Cap::CostGuard);
    match guard.and_then(|it| it.used.zip(it.limit)) {
        Some((used, limit)) => grant.servers.min((limit / 2).saturating_sub(used)),
        None => grant.servers,
    }
}
