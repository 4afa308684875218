//! Keeps each group's blueprint and prices in step with its template and with Hetzner.

mod comments;
mod firewalls;
mod image;
mod options;
mod placements;
mod pool;
mod refresh;
mod render;
mod resolve;
mod user_data;

use tidemark_engine::Group;
use tidemark_events::{Balancer, Blueprint, Event, Hook, Owner, Problem, Seed, Settings};
use tidemark_hetzner::Error;

pub(crate) use firewalls::Firewalls;
pub(crate) use pool::Pool;
pub(crate) use refresh::{Refresh, follows_snapshots, refresh_if_due};
pub(crate) use render::{HookValues, NewServerFacts};
pub(crate) use resolve::Lookup;
pub(crate) use user_data::UserData;

use crate::GroupHandle;

/// Everything in the log that a blueprint depends on.
#[derive(Clone, PartialEq)]
pub(crate) struct Inputs {
    pub settings: Settings,
    pub owner: Owner,
    pub seed: Option<Seed>,
    pub balancer: Option<Balancer>,
    pub has_before_create: bool,
}

impl Inputs {
    pub fn of(group: &Group) -> Self {
        let setup = group.setup();
        Self {
            settings: group.settings().clone(),
            owner: group.owner().clone(),
            seed: setup.seed.clone(),
            balancer: setup.balancer.clone(),
            has_before_create: group.setup().hooks.contains(&Hook::BeforeCreate),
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

/// Records the look-up's result if it is new, unless the template or the seed changed meanwhile.
pub(crate) async fn record(
    handle: &GroupHandle,
    inputs: Inputs,
    resolved: Result<Blueprint, Unresolved>,
) -> Result<(), Error> {
    let event = match resolved {
        Ok(blueprint) => Event::BlueprintResolved { blueprint },
        Err(Unresolved::Refused(problems)) => Event::BlueprintRefused { problems },
        Err(Unresolved::Unasked(error)) => return Err(error),
    };
    let is_news = move |group: &Group, event: &Event| match event {
        _ if (&group.settings().template, &group.settings().seed)
            != (&inputs.settings.template, &inputs.settings.seed) =>
        {
            false
        }
        Event::BlueprintResolved { blueprint } => {
            group.setup().blueprint.as_ref() != Some(blueprint)
        }
        Event::BlueprintRefused { problems } => group.setup().template_problems != *problems,
        _ => false,
    };
    let _ = handle
        .derive(move |group| {
            is_news(group, &event)
                .then_some(event)
                .into_iter()
                .collect()
        })
        .await;
    Ok(())
}
