//! The part of a decision that carries out orders.

use tidemark_events::{AddCause, Decision, Event, Mode, RemoveCause, ServerRef, Stop, Time};

use super::Moment;
use super::caps::{self, Ask};
use super::growth::fresh_names;
use super::shrink::removal_order;
use crate::settings::change::with_mode;
use crate::{Group, Life, Member, Phase};

/// The servers that go if the group is to have `size`. Those that do not serve go first.
pub(crate) fn surplus(group: &Group, size: u32, now: Time) -> Vec<&Member> {
    let may_go = |member: &&Member| {
        member.is_capacity() && (member.info.is_none() || group.may_remove(member))
    };
    let mut members: Vec<&Member> = group.managed().filter(may_go).collect();
    members.sort_by_key(|it| {
        (
            group.phase(it, now.minute()) == Phase::Serving,
            removal_order(group, it, now),
        )
    });
    members.truncate(group.size().saturating_sub(size) as usize);
    members
}

/// Returns whether a `scale` order is taking servers away.
pub(super) fn shrink(moment: Moment<'_>, decision: &mut Decision) -> bool {
    let group = moment.group;
    let may_act = moment.standstill().is_none()
        && !group.removals_held(moment.now())
        && decision.removed.is_empty();
    if !may_act
        || !group
            .hold_in(moment.minute)
            .is_some_and(|hold| hold.shrinking)
    {
        return false;
    }
    let going = surplus(group, decision.floor, moment.now());
    decision.removed.extend(
        going
            .iter()
            .map(|member| moment.removal(member, RemoveCause::Ordered)),
    );
    !going.is_empty()
}

/// One turn of `replace`: create, wait until the new server serves, remove the old one.
pub(super) fn renew(moment: Moment<'_>, decision: &mut Decision) -> Option<Event> {
    let group = moment.group;
    let renewal = group.orders.renewal.as_ref()?;
    let ended = |failure| Some(Event::RenewalEnded { failure });
    if renewal.failure.is_some() {
        return ended(renewal.failure.clone());
    }
    let Some(old) = renewal.pending.first().and_then(|old| group.member(old)) else {
        let is_going = |it: &Member| {
            matches!(
                it.life,
                Life::Leaving {
                    cause: RemoveCause::Renewed,
                    ..
                }
            ) && group.obstacle(it).is_none()
        };
        return if group.members.iter().any(is_going) {
            None
        } else {
            ended(None)
        };
    };
    if !group.may_remove(old) {
        return ended(Some(format!("{} can no longer be removed", old.name)));
    }
    if moment.standstill().is_some()
        || group.removals_held(moment.now())
        || !decision.removed.is_empty()
    {
        return None;
    }
    match &renewal.successor {
        None => request_successor(moment, decision),
        Some(name) => {
            let serves = group
                .serving(moment.minute)
                .any(|member| member.name == *name);
            decision
                .removed
                .extend(serves.then(|| moment.removal(old, RemoveCause::Renewed)));
            None
        }
    }
}

/// Growth goes first. The successor is asked for in a minute that adds nothing else.
fn request_successor(moment: Moment<'_>, decision: &mut Decision) -> Option<Event> {
    if decision.granted > 0 {
        return None;
    }
    let (granted, tests) = caps::grant(
        moment,
        &Ask {
            servers: 1,
            unconditional: 1,
            takeable: 0,
            over_max: 1,
        },
        decision,
    );
    for test in tests {
        if decision.caps.iter().all(|earlier| earlier.cap != test.cap) {
            decision.caps.push(test);
        }
    }
    decision.asked += 1;
    (decision.granted, decision.needed) = (granted, decision.size + decision.asked);
    decision.out_stopped_by = (granted < decision.asked)
        .then_some(Stop::Capped)
        .into_iter()
        .collect();
    let name = fresh_names(moment.group).next().filter(|_| granted > 0)?;
    Some(Event::ServerRequested {
        server: ServerRef { name, id: None },
        cause: AddCause::Renewal,
    })
}

pub(super) fn end_retirement(group: &Group) -> Option<Event> {
    let retirement = group
        .orders
        .retirement
        .as_ref()
        .filter(|_| group.managed().next().is_none())?;
    Some(with_mode(
        group,
        Mode::Observe,
        group.config.file_keys.clone(),
        retirement.by.clone(),
    ))
}
