//! The ways in which a server joins its group's traffic, shows its health, and leaves.

use tidemark_events::{Health, Hook, Labels, Power, ServerInfo, Step, Target, Time};

use super::labels;
use crate::server::state::{Labelling, Managed, Member, Purpose, Seen, Setup, StageName};

#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    /// Nothing sends it traffic: it fetches its own work.
    None,
    /// It is a target of the load balancer by its id.
    Direct,
    /// A selector of the load balancer takes it in while it has these labels.
    Labels(Labels),
    /// The user's `route` hook puts it into their proxy while it is on the hook's list.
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

    /// How a server is targeted, where `listed` is what Hetzner shows. It knows nothing of a proxy.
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

    /// By the template that the server was made from.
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

    /// Those that are withheld until the server is ready.
    pub fn into_labels(self) -> Labels {
        match self {
            Self::Labels(labels) => labels,
            Self::None | Self::Direct | Self::Hook => Labels::new(),
        }
    }

    /// `listed` is how the load balancer has the server, if it does.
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

    /// Whether Tidemark has done its part. A selector, or the hook, may have yet to follow.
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
            // Whoever took Tidemark's labels off a server has taken charge of its others too.
            Self::Labels(_) => setup.owns(&seen.info).then_some(Step::Label),
        }
    }

    /// What is left to do for a server that has joined.
    pub fn step_after_joining(&self, member: &Member, managed: &Managed) -> Option<Step> {
        let Self::Labels(_) = self else {
            return None;
        };
        // A crash came between the call and its event.
        let labelling = managed.route.labelling;
        let is_unrecorded = labelling.map_or(member.is_on_its_way(), |it| !it.are_on);
        is_unrecorded.then_some(Step::Label)
    }

    /// `None` while the selector has yet to follow the labels, or the hook its list.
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

    /// Whether it can be taken off by its id with no look at the load balancer. A drill's server may
    /// never have joined.
    pub fn is_surely_direct(&self, member: &Member) -> bool {
        *self == Self::Direct && member.purpose() == Purpose::Serving
    }

    /// For a server that has left, if someone has put its labels back.
    pub fn step_to_stay_away(&self, server: &ServerInfo) -> Option<Step> {
        match self {
            Self::Labels(joining) if labels::has_any(&server.labels, joining) => {
                Some(Step::Unlabel)
            }
            _ => None,
        }
    }
}

/// Since when the load balancer's selector has not followed a change of the server's labels, or the
/// `route` hook has not taken it in.
pub fn awaits_selector(member: &Member) -> Option<Time> {
    let Labelling { are_on, wait } = member.managed()?.route.labelling?;
    let is_lagging = match are_on {
        true => member.is_awaited() && member.target() == Target::None,
        false => member.is_leaving() && member.target() == Target::Selected,
    };
    is_lagging.then_some(wait.since)
}

/// The selector that has yet to list a server which has its labels.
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

/// Whether a selector would keep the server a target whatever Tidemark does. `now` is what Hetzner
/// says of it.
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

/// Whether the server is off the load balancer, and its labels are no longer Tidemark's to put back.
pub fn cannot_rejoin(setup: &Setup, member: &Member) -> bool {
    member.managed().is_some_and(|managed| {
        managed.seen.target == Target::None
            && !setup.owns(&managed.seen.info)
            && matches!(Route::of(setup, member), Route::Labels(_))
    })
}
