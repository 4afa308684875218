//! Under a policy that names a size: the surplus servers that can go now.

use std::ops::RangeInclusive;

use tidemark_events::Stop;

use super::proposal::Proposal;
use super::situation::Situation;
use crate::count::count;
use crate::fleet::monthly_price::{self, Oldest};
use crate::fleet::price::{self, Rivals};
use crate::fleet::removal;
use crate::fleet::spread::Spread;
use crate::server::paid_hour::paid_until;
use crate::server::{Member, busy};

/// How much of a paid hour may be left after the drain. That is enough to shut down and delete, and
/// the range spans two decisions, so that one missing reading does not cost an hour.
const SECONDS_TO_SPARE: RangeInclusive<i64> = 91..=210;

/// A surplus server keeps serving until its hour is nearly over, since the hour is paid for.
pub(super) fn due<'a>(
    situation: &Situation<'a>,
    proposal: &Proposal,
) -> Result<Vec<&'a Member>, Stop> {
    let needs = proposal.keeps().ok_or(Stop::Unmeasured)?;
    if situation.counted <= needs {
        return Err(Stop::Needed);
    }
    let drained = situation.now + busy::usual_drain(situation.group.setup());
    let is_due = |member: &&Member| match member.info() {
        Some(info) => SECONDS_TO_SPARE.contains(&(paid_until(info.created, drained).0 - drained.0)),
        None => false,
    };
    let (group, now) = (situation.group, situation.now);
    let surplus = situation.counted.saturating_sub(needs.max(situation.floor));
    // The surplus is the most expensive servers, so a cheap server stays until they have gone.
    let candidates: Vec<&Member> = situation.candidates().collect();
    let rivals = Rivals::among(
        candidates.iter().copied(),
        &Spread::of(&group.servers, &group.fleet),
        now,
    );
    let is_surplus = |member: &&Member| {
        rivals.dearer_than(member, now) < surplus.max(1) as usize || group.is_outdated(member)
    };
    let mut due = candidates
        .iter()
        .copied()
        .filter(is_due)
        .filter(is_surplus)
        .peekable();
    if due.peek().is_none() {
        return Err(Stop::PaidHour);
    }
    let oldest = Oldest::of(&group.servers, &group.fleet.usage);
    let young = count(situation.removable().filter(|it| oldest.seniority(it) == 0));
    // Keep old servers under a forecast, which expects the load back. Under a queue, keep them only
    // while enough young servers can go instead.
    let spares_the_old = proposal.queue.is_none() || young >= surplus;
    let is_worth_keeping = |member: &&Member| {
        let is_dear = price::against_the_cheapest(member, situation.removable(), now).is_some();
        let pays_off = (spares_the_old && oldest.seniority(member) > 0 && !is_dear)
            || monthly_price::is_free(group.setup(), member, situation.now);
        pays_off && needs > 0 && !group.is_outdated(member)
    };
    let mut due = due.filter(|member| !is_worth_keeping(member)).peekable();
    if due.peek().is_none() {
        return Err(Stop::MonthlyPrice);
    }
    let step = situation.group.settings().scale_in_step;
    let most = step.map_or(surplus, |step| surplus.min(step.of(situation.size)));
    Ok(removal::first_to_go(
        &situation.group.servers,
        &situation.group.fleet,
        due,
        most,
        situation.now,
        |_| (),
    ))
}
