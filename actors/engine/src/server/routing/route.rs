//! The ways in which a server joins its group's traffic, shows its health, and leaves.

use tidemark_events::{Health, Hook, Labels, Power, ServerInfo, Step, Target, Time};

use super::labels;
use crate::server::state::{Labelling, Managed, Member, Purpose, Seen, Setup, StageName};

#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    /// Nothing sends the server traffic: it fetches its own work.
    None,
    /// The server is a target of the load balancer by its id.
    Direct,
    /// A selector of the load balancer targets the server while it has these labels.
    Labels(Labels),
    /// The user's `route` hook puts the server into their proxy while it is on the hook's list.
    Hook,
}

/// A server as a load balancer lists it.
#[derive(Clone, Debug)]
pub struct ListedTarget {
    pub health: Health,
    pub target: Target,
    pub private: bool,
    /// What the load balancer says of a failing health check.
    pub detail: Option<String>,
}

impl Route {
    /// Whether something sends the group's servers traffic, and so can stop it and start it again.
    pub fn exists(setup: &Setup) -> bool {
        setup.settings().load_balancer.is_some() || Self::is_by_hook(setup)
    }

    pub fn is_by_hook(setup: &Setup) -> bool {
        setup.settings().load_balancer.is_none() && setup.hooks.contains(&Hook::Route)
    }

    /// How a server is targeted. `listed` is what Hetzner shows, and is ignored under a `route`
    /// hook, since Hetzner knows nothing of the proxy.
    pub fn target(setup: &Setup, known: Target, listed: Target) -> Target {
        if Self::is_by_hook(setup) {
            known
        } else {
            listed
        }
    }

    /// Whether the `ready` probe is a managed server's health check, for lack of another.
    pub fn has_ready_for_health(setup: &Setup) -> bool {
        setup.settings().load_balancer.is_none()
    }

    /// The server's route, going by the template that it was created from.
    pub fn of(setup: &Setup, member: &Member) -> Self {
        if !Self::exists(setup) {
            return Self::None;
        }
        if Self::is_by_hook(setup) {
            return Self::Hook;
        }
        let made_with = member.spec().map(|spec| &spec.options.labels);
        let template = made_with.or(setup.settings().template.as_ref().map(|it| &it.labels));
        let (Some(template), Some(balancer)) = (template, &setup.balancer) else {
            return Self::Direct;
        };
        match labels::joining(template, &setup.owner, balancer) {
            Ok(labels) if !labels.is_empty() => Self::Labels(labels),
            _ => Self::Direct,
        }
    }

    /// The labels that are withheld until the server is ready.
    pub fn into_labels(self) -> Labels {
        match self {
            Self::Labels(labels) => labels,
            Self::None | Self::Direct | Self::Hook => Labels::new(),
        }
    }

    /// `listed` is the server's entry in the load balancer's targets, if it has one.
    pub fn health(
        setup: &Setup,
        server: &ServerInfo,
        listed: Option<&ListedTarget>,
        fails_ready: bool,
    ) -> Health {
        match (server.power, listed) {
            (Power::Off | Power::Starting, _) => Health::Unhealthy,
            (_, Some(listed)) => listed.health,
            (Power::Unknown, None) => Health::Unknown,
            (Power::Running, None) if !Self::has_ready_for_health(setup) => Health::Unknown,
            (Power::Running, None) if fails_ready => Health::Unhealthy,
            (Power::Running, None) => Health::Healthy,
        }
    }

    /// Whether traffic or jobs can reach the server.
    pub fn reaches(setup: &Setup, member: &Member) -> bool {
        let needs_no_joining = !Self::exists(setup) || (member.is_own() && Self::is_by_hook(setup));
        member.is_running() && (member.target() != Target::None || needs_no_joining)
    }

    /// Whether Tidemark has done its part of joining. A selector or the hook may have yet to act.
    pub fn has_joined(&self, managed: &Managed) -> bool {
        let seen = &managed.seen;
        match self {
            Self::Hook => managed.route.labelling.is_some_and(|it| it.are_on),
            Self::None => seen.is_running(),
            Self::Direct => seen.target != Target::None,
            Self::Labels(joining) => labels::has_all(&seen.info.labels, joining),
        }
    }

    pub fn step_to_join(&self, setup: &Setup, seen: &Seen) -> Option<Step> {
        match self {
            Self::None => None,
            Self::Direct => Some(Step::Attach),
            Self::Hook => Some(Step::List),
            // If someone removed Tidemark's labels, leave the server's other labels to them too.
            Self::Labels(_) => setup.owns(&seen.info).then_some(Step::Label),
        }
    }

    /// What is left to do for a server that has joined.
    pub fn step_after_joining(&self, member: &Member, managed: &Managed) -> Option<Step> {
        let Self::Labels(_) = self else {
            return None;
        };
        // Label again if a crash came between the call and its event.
        let labelling = managed.route.labelling;
        let is_unrecorded = labelling.map_or(member.is_on_its_way(), |it| !it.are_on);
        is_unrecorded.then_some(Step::Label)
    }

    /// `None` until the selector has reacted to the labels, or the hook has run with the new list.
    pub fn step_to_leave(&self, managed: &Managed) -> Option<Step> {
        let are_recorded_on = managed.route.labelling.is_some_and(|it| it.are_on);
        if *self == Self::Hook {
            let is_chosen = managed.stage.name() == StageName::Chosen;
            return match managed.route.labelling {
                None => Some(Step::Detach),
                Some(_) => (are_recorded_on || is_chosen).then_some(Step::Unlist),
            };
        }
        if are_recorded_on {
            return Some(Step::Unlabel);
        }
        self.step_to_stay_away(&managed.seen.info)
            .or((managed.seen.target != Target::Selected).then_some(Step::Detach))
    }

    /// Whether the server can be detached by id without reading the load balancer. A drill's server
    /// cannot, since it may never have joined.
    pub fn is_surely_direct(&self, member: &Member) -> bool {
        *self == Self::Direct && member.purpose() == Purpose::Serving
    }

    /// The step that removes the labels again, if someone put them back on a server that has left.
    pub fn step_to_stay_away(&self, server: &ServerInfo) -> Option<Step> {
        match self {
            Self::Labels(joining) if labels::has_any(&server.labels, joining) => {
                Some(Step::Unlabel)
            }
            _ => None,
        }
    }
}

/// Since when the server has waited for the load balancer's selector to react to its changed
/// labels, or for the `route` hook to add it.
pub fn awaits_selector(member: &Member) -> Option<Time> {
    let Labelling { are_on, wait } = member.managed()?.route.labelling?;
    let is_lagging = match are_on {
        true => member.is_awaited() && member.target() == Target::None,
        false => member.is_leaving() && member.target() == Target::Selected,
    };
    is_lagging.then_some(wait.since)
}

/// The selector that matches the server's labels but does not list the server yet.
pub fn awaited_selector<'a>(setup: &'a Setup, member: &Member) -> Option<&'a String> {
    awaits_selector(member)?;
    labels::first_match(setup.balancer.as_ref()?, &member.info()?.labels)
}

/// Whether Tidemark has yet to let the server serve, whatever its health check says.
pub fn is_withheld(setup: &Setup, member: &Member) -> bool {
    let labelling = member.managed().and_then(|it| it.route.labelling);
    member.is_being_prepared()
        || member.is_rebuilding()
        || (Route::is_by_hook(setup) && !member.is_own() && member.target() == Target::None)
        || (labelling.is_some_and(|it| !it.are_on) && member.target() == Target::Selected)
}

/// Whether a selector would keep the server a target whatever Tidemark does. `now` is the server as
/// Hetzner shows it now.
pub fn is_held(setup: &Setup, member: &Member, now: &ServerInfo) -> bool {
    let (Target::Selected, Some(balancer)) = (member.target(), &setup.balancer) else {
        return false;
    };
    match Route::of(setup, member) {
        Route::Labels(joining) => {
            labels::first_match(balancer, &labels::without(&now.labels, &joining)).is_some()
        }
        Route::None | Route::Direct | Route::Hook => true,
    }
}

/// Whether the server is off the load balancer and has lost its owner labels, so that Tidemark may
/// not label it to rejoin.
pub fn cannot_rejoin(setup: &Setup, member: &Member) -> bool {
    member.managed().is_some_and(|managed| {
        managed.seen.target == Target::None
            && !setup.owns(&managed.seen.info)
            && matches!(Route::of(setup, member), Route::Labels(_))
    })
}
