//! When blueprints and prices are looked up again.

use std::cell::RefCell;
use std::collections::BTreeMap;

use tidemark_engine::Group;
use tidemark_engine::fleet::placement;
use tidemark_events::{Event, GroupName, Mode, Span, Time};
use tidemark_hetzner::calls;

use super::{Inputs, Lookup, record};
use crate::budget::{Budget, Purpose};
use crate::shared_reads::SharedReads;
use crate::{Environment, GroupHandle, Views, convert};

const RENEW_EVERY: Span = Span::minutes(5);
const RESOLVE_EVERY: Span = Span::hours(6);
const RENEWALS_A_MINUTE: u32 = 2;
/// A full look-up and the prices take about seven calls.
const GROUPS_RESOLVED_BY_A_CALL_A_MINUTE: u32 = 50;

/// When each group's look-ups are next due. A restart loses this, and looks everything up again.
#[derive(Default)]
pub(crate) struct Refresh {
    schedules: BTreeMap<GroupName, Schedule>,
    /// How many groups use `image_selector`. Each check for their newest snapshot takes a call.
    following_snapshots: u32,
}

impl Refresh {
    /// Fits the pace of snapshot checks to the project's groups, and returns the calls a minute
    /// that look-ups take.
    pub fn pace(&mut self, groups: u32, following_snapshots: u32) -> u32 {
        self.following_snapshots = following_snapshots;
        groups.div_ceil(GROUPS_RESOLVED_BY_A_CALL_A_MINUTE)
            + (following_snapshots / RENEW_EVERY.whole_minutes()).min(RENEWALS_A_MINUTE)
    }

    /// The time between checks for a new snapshot or user data. A create makes its own check, so a
    /// slower pace only delays marking servers as outdated.
    fn renew_every(&self) -> Span {
        RENEW_EVERY.max(Span::minutes(self.following_snapshots / RENEWALS_A_MINUTE))
    }
}

pub(crate) fn follows_snapshots(group: &Group) -> bool {
    let template = group.settings().template.as_ref();
    template.is_some_and(|template| template.image_selector.is_some())
}

#[derive(Clone, Default)]
struct Schedule {
    resolved_from: Option<(Inputs, Option<Time>)>,
    resolve_at: Time,
    renew_at: Time,
    prices_at: Time,
}

pub(crate) async fn refresh_if_due(
    refresh: &RefCell<Refresh>,
    shared: &SharedReads,
    environment: &Environment,
    budget: &Budget,
    views: &Views,
    name: &GroupName,
) {
    let known = views.group(name, |group| {
        group.servers.read_in.map(|_| {
            (
                (
                    Inputs::of(group),
                    placement::last_refusal(&group.fleet.placements),
                ),
                group.setup().blueprint.clone(),
                !group.setup().template_problems.is_empty(),
            )
        })
    });
    let (Some((basis, blueprint, is_refused)), Some(handle)) =
        (known.flatten(), views.running.handle(name))
    else {
        return;
    };
    let (now, clock_steps) = (environment.clock.now(), environment.clock.steps());
    let mut schedule = refresh
        .borrow_mut()
        .schedules
        .remove(name)
        .unwrap_or_default();
    let (inputs, refusal) = &basis;
    // A live group's first look-up may use the reserve, because it cannot create without a
    // blueprint.
    let is_urgent = blueprint.is_none()
        && inputs.settings.mode == Mode::Live
        && schedule.resolved_from.as_ref() != Some(&basis);
    // The blueprint is missing because the group was moved, or forgotten and added again.
    let is_lost = blueprint.is_none() && !is_refused && inputs.settings.template.is_some();
    let lookup = Lookup {
        environment,
        budget,
        shared,
        purpose: if is_urgent {
            Purpose::Act
        } else {
            Purpose::ServerMetrics
        },
    };
    let has_changed = is_lost
        || schedule
            .resolved_from
            .as_ref()
            .is_none_or(|(earlier, refused)| earlier != inputs || refusal > refused);
    // `is_refused` comes from the log, because a create may also have found the template at fault.
    let is_retry_due = is_refused && now >= schedule.renew_at;
    if has_changed || is_retry_due || now >= schedule.resolve_at {
        if let Some(resolved) = lookup.resolve(inputs).await.transpose()
            && record(&handle, inputs.clone(), resolved).await.is_ok()
        {
            schedule.resolve_at = now + RESOLVE_EVERY;
            (schedule.resolved_from, schedule.renew_at) = (Some(basis), now + RENEW_EVERY);
        }
    } else if let Some(blueprint) = blueprint.filter(|_| now >= schedule.renew_at) {
        schedule.renew_at = now + refresh.borrow().renew_every();
        let renewed = lookup.renew(inputs, blueprint).await;
        // If Hetzner could not be asked, the blueprint stays as it is.
        let _ = record(&handle, inputs.clone(), renewed).await;
    }
    if now >= schedule.prices_at {
        schedule.prices_at = now
            + if read_prices(shared, budget, &handle).await {
                RESOLVE_EVERY
            } else {
                RENEW_EVERY
            };
    }
    if environment.clock.steps() == clock_steps {
        refresh
            .borrow_mut()
            .schedules
            .insert(name.clone(), schedule);
    }
}

async fn read_prices(shared: &SharedReads, budget: &Budget, handle: &GroupHandle) -> bool {
    let Ok(pricing) = shared
        .call(budget, Purpose::ServerMetrics, calls::pricing())
        .await
    else {
        return false;
    };
    let tariff = convert::tariff(&pricing);
    let news = move |group: &Group| {
        (group.setup().tariff.as_ref() != Some(&tariff)).then_some(Event::TariffRead { tariff })
    };
    handle
        .derive(|group| news(group).into_iter().collect())
        .await
        .is_ok()
}
