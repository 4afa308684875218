//! Removes and replaces managed servers that failed, never became healthy, or have finished.

use tidemark_events::{AddCause, Removal, RemoveCause};

use super::situation::Situation;
use crate::count::count;
use crate::fleet::{overload, removal};
use crate::group::Group;
use crate::server::{Member, Purpose, Service, ownership};

/// A new server that is found off for this many minutes will not start by itself.
const MINUTES_OFF: u32 = 3;

#[derive(Default)]
pub(super) struct Healing {
    pub removals: Vec<Removal>,
    pub replacements: u32,
}

pub(super) fn plan(situation: &Situation<'_>) -> Healing {
    let group = situation.group;
    if !situation.only_the_brake_can_stop_removals() {
        return Healing::default();
    }
    let is_braked = group.fleet.brake.holds_removals(&group.servers);
    let at_once = (group.servers.staying() / 10).max(1);
    let arriving = count(
        group
            .members()
            .iter()
            .filter(|member| is_replacement(situation, member)),
    );
    let going = count(
        group
            .members()
            .iter()
            .filter(|member| is_being_healed(situation, member)),
    );
    // Under the brake a replacement cannot turn healthy, so it is not waited for.
    let turns = at_once.saturating_sub(if is_braked {
        going
    } else {
        arriving.max(going)
    });

    let may_go = |member: &&Member| {
        ownership::may_remove(group.setup(), member)
            && (!is_braked || group.servers.is_off_for_good(member))
    };
    let mut removals = Vec::new();
    let failed = group.managed().filter(|member| member.has_failed());
    for member in failed.filter(may_go).take(turns as usize) {
        removals.push(situation.removal(member, RemoveCause::Failed));
    }
    let most_replacements = if is_braked {
        count(removals.iter())
    } else {
        at_once.saturating_sub(arriving)
    };
    for member in group.servers.managed_for(Purpose::Serving) {
        let cause = match member.is_finished() {
            true if situation.is_kept_for_reuse(member) => None,
            true => Some(RemoveCause::Finished),
            false => never_came(group, member),
        };
        if let Some(cause) = cause
            && may_go(&member)
        {
            removals.push(situation.removal(member, cause));
        }
    }
    Healing {
        removals,
        replacements: group.fleet.replacements_owed.min(most_replacements),
    }
}

/// Whether healing waits for this replacement to arrive. It does not wait for an overloaded
/// replacement, which turns healthy only once others serve.
fn is_replacement(situation: &Situation<'_>, member: &Member) -> bool {
    let cause = member.origin().map(|it| it.cause);
    member.is_on_its_way()
        && cause == Some(AddCause::Healing)
        && !overload::awaits_relief(
            &situation.group.servers,
            &situation.group.load,
            member,
            situation.minute,
        )
}

fn is_being_healed(situation: &Situation<'_>, member: &Member) -> bool {
    member.is_leaving_for(RemoveCause::Failed)
        && !removal::is_stuck(&situation.group.servers, member, situation.minute)
}

fn never_came(group: &Group, member: &Member) -> Option<RemoveCause> {
    let Service::OnItsWay { deadline } = member.service()? else {
        return None;
    };
    if member.start_failure().is_some() || member.seen()?.minutes_off >= MINUTES_OFF {
        return Some(RemoveCause::StartFailed);
    }
    (deadline.read_minutes() > group.settings().readiness_deadline.whole_minutes())
        .then_some(RemoveCause::NotReady)
}
