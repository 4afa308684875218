//! Keeps each group's blueprint and prices in step with its template and with Hetzner.

mod image;
mod resolve;
mod user_data;

use std::cell::RefCell;
use std::collections::BTreeMap;

use tidemark_engine::Group;
use tidemark_events::{Balancer, Blueprint, Event, GroupName, Mark, Mode, Problem, Seed, Settings, Span, Time};
use tidemark_hetzner::{Error, calls};

pub(crate) use resolve::{Lookup, choices};
pub(crate) use user_data::UserData;

use crate::budget::{Budget, Purpose};
use crate::{GroupHandle, Outside, Views, convert};

const RENEW_EVERY: Span = Span::minutes(5);
const RESOLVE_EVERY: Span = Span::hours(6);

/// Everything in the log that a blueprint depends on.
#[derive(Clone, PartialEq)]
pub(crate) struct Inputs {
    pub settings: Settings,
    pub mark: Mark,
    pub seed: Option<Seed>,
    pub balancer: Option<Balancer>,
}

impl Inputs {
    pub fn of(group: &Group) -> Self {
        let cloud = &group.cloud;
        Self {
            settings: group.settings().clone(),
            mark: group.mark.clone(),
            seed: cloud.seed.clone(),
            balancer: cloud.balancer.clone(),
        }
    }
}

pub(crate) enum Unresolved {
    /// The template is at fault.
    Refused(Vec<Problem>),
    /// Hetzner could not be asked, which says nothing of the template.
    Unasked(Error),
}

impl From<Error> for Unresolved {
    fn from(error: Error) -> Self {
        Self::Unasked(error)
    }
}

impl From<Problem> for Unresolved {
    fn from(problem: Problem) -> Self {
        Self::Refused(vec![problem])
    }
}

/// When each group's look-ups are next due. A restart loses this, and simply looks again.
#[derive(Default)]
pub(crate) struct Upkeep(BTreeMap<GroupName, Schedule>);

#[derive(Clone, Default)]
struct Schedule {
    resolved_from: Option<(Inputs, Option<Time>)>,
    resolve_at: Time,
    renew_at: Time,
    prices_at: Time,
}

pub(crate) async fn keep_up(
    upkeep: &RefCell<Upkeep>,
    outside: &Outside,
    budget: &Budget,
    views: &Views,
    name: &GroupName,
) {
    let known = views.group(name, |group| {
        group.cloud.read_in.map(|_| ((Inputs::of(group), group.last_refusal()), group.cloud.blueprint.clone()))
    });
    let (Some((basis, blueprint)), Some(handle)) = (known.flatten(), views.handle(name)) else { return };
    let now = outside.clock.now();
    let mut schedule = upkeep.borrow_mut().0.remove(name).unwrap_or_default();
    let (inputs, refusal) = &basis;
    // A live group cannot create without a blueprint, so its first may come out of the reserve.
    let is_urgent =
        blueprint.is_none() && inputs.settings.mode == Mode::Live && schedule.resolved_from.as_ref() != Some(&basis);
    let lookup = Lookup { outside, budget, purpose: if is_urgent { Purpose::Act } else { Purpose::ServerMetrics } };
    let has_changed =
        schedule.resolved_from.as_ref().is_none_or(|(earlier, refused)| earlier != inputs || refusal > refused);
    if has_changed || now >= schedule.resolve_at {
        if let Some(resolved) = lookup.resolve(inputs).await.transpose()
            && let Ok(is_usable) = record(&handle, inputs.clone(), resolved).await
        {
            schedule.resolve_at = now + if is_usable { RESOLVE_EVERY } else { RENEW_EVERY };
            (schedule.resolved_from, schedule.renew_at) = (Some(basis), now + RENEW_EVERY);
        }
    } else if let Some(blueprint) = blueprint.filter(|_| now >= schedule.renew_at) {
        schedule.renew_at = now + RENEW_EVERY;
        if matches!(record(&handle, inputs.clone(), lookup.renew(inputs, blueprint).await).await, Ok(false)) {
            schedule.resolve_at = schedule.renew_at;
        }
    }
    if now >= schedule.prices_at {
        schedule.prices_at = now + if read_prices(budget, &handle).await { RESOLVE_EVERY } else { RENEW_EVERY };
    }
    upkeep.borrow_mut().0.insert(name.clone(), schedule);
}

/// Records what changed, unless the template did meanwhile. Returns whether there is a blueprint.
pub(crate) async fn record(
    handle: &GroupHandle,
    inputs: Inputs,
    resolved: Result<Blueprint, Unresolved>,
) -> Result<bool, Error> {
    let (is_usable, event) = match resolved {
        Ok(blueprint) => (true, Event::BlueprintResolved { blueprint }),
        Err(Unresolved::Refused(problems)) => (false, Event::BlueprintRefused { problems }),
        Err(Unresolved::Unasked(error)) => return Err(error),
    };
    let is_news = move |group: &Group, event: &Event| match event {
        _ if (&group.settings().template, &group.settings().seed)
            != (&inputs.settings.template, &inputs.settings.seed) =>
        {
            false
        }
        Event::BlueprintResolved { blueprint } => group.cloud.blueprint.as_ref() != Some(blueprint),
        Event::BlueprintRefused { problems } => group.cloud.template_problems != *problems,
        _ => false,
    };
    let _ = handle.derive(move |group| is_news(group, &event).then_some(event).into_iter().collect()).await;
    Ok(is_usable)
}

async fn read_prices(budget: &Budget, handle: &GroupHandle) -> bool {
    let Ok(pricing) = budget.call(Purpose::ServerMetrics, calls::pricing()).await else { return false };
    let tariff = convert::tariff(&pricing);
    let news =
        move |group: &Group| (group.cloud.tariff.as_ref() != Some(&tariff)).then_some(Event::TariffRead { tariff });
    handle.derive(|group| news(group).into_iter().collect()).await.is_ok()
}
