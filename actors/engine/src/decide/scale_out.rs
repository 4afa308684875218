//! How many servers the group asks for, and where the granted ones come from.

use std::cmp::Reverse;

use tidemark_events::{AddCause, CapTest, Event, Removal, RemoveCause, ServerRef, Stop, Verdict};

use super::proposal::Proposal;
use super::situation::Situation;
use crate::count::count;
use crate::fleet::price::Cost;
use crate::fleet::spread::Spread;
use crate::fleet::{relief, removal};
use crate::group::Group;
use crate::server::Member;
use crate::server::paid_hour::paid_until;
use crate::size::caps::{self, Ask, Grant};
use crate::size::zero;

pub(super) struct Input<'a> {
    pub proposal: &'a Proposal,
    /// How many lost servers healing wants replaced.
    pub replacements: u32,
    pub removed: &'a [Removal],
    /// A `scale` order is taking servers away.
    pub is_shrinking: bool,
}

#[derive(Default)]
pub(super) struct Growth {
    pub needed: u32,
    pub left_out: u32,
    pub asked: u32,
    pub granted: u32,
    pub caps: Vec<CapTest>,
    pub stopped_by: Vec<Stop>,
    pub additions: Vec<Event>,
}

pub(super) fn plan(situation: &Situation<'_>, input: Input<'_>) -> Growth {
    let (size, floor) = (situation.size, situation.floor);
    let for_load = input.proposal.needs().unwrap_or(0);
    let for_floor = floor.saturating_sub(size - stopped_under_brake(situation.group));
    let replacements = input.replacements + turnover(situation, &input);
    let unconditional = for_floor.max(replacements);
    let (left_out, has_relief_failed) = left_out_under_brake(situation, for_load);
    let asked = for_load.saturating_sub(size - left_out).max(unconditional);
    let needed = if asked > 0 {
        size + asked
    } else {
        for_load.max(floor)
    };

    let mut stopped_by = Vec::from_iter(situation.standstill());
    if input.is_shrinking {
        stopped_by.push(Stop::Shrinking);
    }
    if asked == 0 && has_relief_failed {
        stopped_by.push(Stop::ReliefFailed);
    } else if asked == 0 {
        stopped_by.push(why_nothing_is_asked(situation.group, input.proposal));
    }
    if !stopped_by.is_empty() {
        return Growth {
            needed,
            left_out,
            asked,
            stopped_by,
            ..Growth::default()
        };
    }

    let returning = takeable(situation);
    let ask = Ask {
        servers: asked,
        unconditional,
        takeable: count(returning.iter()),
        over_max: 0,
    };
    let Grant {
        servers: granted,
        tests,
    } = caps::grant(&situation.limits(), &ask, input.removed);
    if granted < asked {
        stopped_by.push(Stop::Capped);
    }
    let causes = (0..granted).map(|index| {
        if index < input.replacements {
            AddCause::Healing
        } else if index < replacements {
            AddCause::Turnover
        } else if index < unconditional {
            AddCause::Floor
        } else {
            AddCause::Load
        }
    });
    let additions = additions(situation, &returning, causes);
    Growth {
        needed,
        left_out,
        asked,
        granted,
        caps: tests,
        stopped_by,
        additions,
    }
}

impl Growth {
    /// Adds the request for a rollout's new servers to a growth that was granted nothing.
    pub fn with_successors(self, situation: &Situation<'_>, successors: u32, grant: Grant) -> Self {
        let mut caps = self.caps;
        for test in grant.tests {
            if caps.iter().all(|earlier| earlier.cap != test.cap) {
                caps.push(test);
            }
        }
        let asked = self.asked + successors;
        let causes = (0..grant.servers).map(|_| AddCause::Renewal);
        Self {
            needed: situation.size + asked,
            left_out: self.left_out,
            asked,
            granted: grant.servers,
            caps,
            stopped_by: Vec::from_iter((grant.servers < asked).then_some(Stop::Capped)),
            additions: additions(situation, &[], causes),
        }
    }
}

/// How many servers do not count toward the load's need, and whether that is 0 only because added
/// servers failed too. If none serves, the rules read the running servers, so those count.
fn left_out_under_brake(situation: &Situation<'_>, needs: u32) -> (u32, bool) {
    let (servers, fleet) = (&situation.group.servers, &situation.group.fleet);
    let needs_relief = fleet.brake.is_engaged() && (1..needs).contains(&situation.counted);
    if needs_relief && relief::failed(servers, fleet).is_none() {
        return (relief::dead_weight(servers), false);
    }
    (0, needs_relief)
}

/// Servers that have finished are replaced at once, unless the load is known not to need them.
fn turnover(situation: &Situation<'_>, input: &Input<'_>) -> u32 {
    let going = input.removed.iter();
    let finished =
        count(going.filter(|it| it.cause == RemoveCause::Finished)) + count(situation.reusable());
    if finished == 0 {
        return 0;
    }
    let proposal = input.proposal;
    let up_to =
        |needs: u32| finished.min(needs.saturating_sub(situation.size + input.replacements));
    if let Some(queue) = &proposal.queue {
        return queue.needs.map_or(0, up_to);
    }
    let totals = zero::needs_now(situation.metrics, situation.minute);
    let by_totals = totals.map(|it| it.needs).max();
    let by_forecast = proposal.forecast.as_ref().and(proposal.needs());
    if let Some(needs) = by_totals.max(by_forecast) {
        return up_to(needs);
    }
    let rules = &proposal.scale_in;
    let is_idle = !rules.is_empty() && rules.iter().all(|it| it.verdict == Verdict::Holds);
    if is_idle { 0 } else { finished }
}

/// How many servers are off under the brake. They do not count toward the floor, since the brake
/// could keep them in the size for ever.
fn stopped_under_brake(group: &Group) -> u32 {
    if !group.fleet.brake.is_engaged() {
        return 0;
    }
    let is_stopped = |member: &&Member| member.is_unhealthy() && member.is_off();
    count(group.members().iter().filter(is_stopped))
}

fn why_nothing_is_asked(group: &Group, proposal: &Proposal) -> Stop {
    let any = |verdict| {
        proposal
            .scale_out
            .iter()
            .any(|test| test.verdict == verdict)
    };
    if let Some(queue) = &proposal.queue {
        queue
            .needs
            .map_or(Stop::Unmeasured, |_| Stop::EnoughAlready)
    } else if zero::is_empty(&group.servers) {
        let is_known = proposal.wake.is_some() || zero::totals(group.setup()).next().is_none();
        if is_known {
            Stop::Asleep
        } else {
            Stop::Unmeasured
        }
    } else if proposal.forecast.is_some() || any(Verdict::Holds) {
        Stop::EnoughAlready
    } else if any(Verdict::DoesNotHold) {
        Stop::RuleDoesNotHold
    } else {
        Stop::Unmeasured
    }
}

/// The leaving servers that may be taken back, and then the finished servers that may be rebuilt.
/// The cheapest come first, and among those the servers with the most paid time left.
pub(super) fn takeable<'a>(situation: &Situation<'a>) -> Vec<&'a Member> {
    let (group, now) = (situation.group, situation.now);
    if group.fleet.is_frozen(now) {
        return Vec::new();
    }
    let mut members: Vec<&Member> = removal::takeable(&group.servers, &group.fleet).collect();
    members.extend(situation.reusable());
    members.sort_by_key(|member| {
        let hour_ends = member.info().map(|info| paid_until(info.created, now));
        let cost = Cost::of(member, now).map(|it| it.price.hourly);
        (
            member.is_finished(),
            cost.is_none(),
            cost,
            Reverse(hour_ends),
        )
    });
    members
}

/// Servers are taken back or reused first, and then created.
fn additions<'a>(
    situation: &Situation<'a>,
    returning: &[&'a Member],
    causes: impl Iterator<Item = AddCause> + Clone,
) -> Vec<Event> {
    let group = situation.group;
    let (mut events, mut spread) = (Vec::new(), Spread::of(&group.servers, &group.fleet));
    let mut names = group.fleet.names.fresh(&group.servers);
    for (member, cause) in returning.iter().zip(causes.clone()) {
        spread.add(member.location().unwrap_or_default());
        let server = member.server();
        if member.is_finished() {
            events.extend(names.next().map(|name| Event::ServerReused {
                server,
                name,
                cause,
            }));
        } else {
            events.push(Event::ServerTakenBack { server, cause });
        }
    }
    let to_create = causes.skip(returning.len());
    for (cause, name) in to_create.zip(names) {
        events.push(Event::ServerRequested {
            server: ServerRef { name, id: None },
            cause,
            location: spread.place(group.settings(), &group.fleet.placements, situation.minute),
        });
    }
    events
}
