//! One server of a group.

use serde::{Deserialize, Serialize};
use strum::Display;
use tidemark_events::{
    Health, Hook, Minute, Power, RemoveCause, ServerId, ServerInfo, ServerName, ServerRef,
    ServerSpec, Span, Target,
};

use super::hook_run::{Deployment, HookRun};
use super::managed::{Managed, Origin, Request, Work};
use super::purpose::Purpose;
use super::retry::StepFailure;
use super::seen::Seen;
use super::stage::{Exit, Leaving, Service, Stage};
use super::table::StageName;
use super::wait::Wait;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: ServerName,
    pub maintenance: bool,
    pub life: Life,
    /// The release that the server was created for, or last given. `None` from the start of a
    /// `deploy` hook until the hook succeeds.
    pub release: Option<String>,
    pub deployment: Option<Box<Deployment>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Life {
    Own(Box<Own>),
    Requested(Box<Request>),
    Managed(Box<Managed>),
}

/// One of the user's servers. Tidemark watches it, and never drains, stops or deletes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Own {
    pub seen: Seen,
    pub service: Service,
}

/// A server's life as users see it.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    OnItsWay,
    Warming,
    Serving,
    Unhealthy,
    Failed,
    Leaving,
}

/// The server's identity.
impl Member {
    pub(crate) fn new(name: &ServerName, life: Life) -> Self {
        Self {
            name: name.clone(),
            maintenance: false,
            life,
            release: None,
            deployment: None,
        }
    }

    pub fn id(&self) -> Option<ServerId> {
        Some(self.info()?.id)
    }

    pub fn server(&self) -> ServerRef {
        ServerRef {
            name: self.name.clone(),
            id: self.id(),
        }
    }

    pub fn is(&self, server: &ServerRef) -> bool {
        match server.id {
            Some(id) => self.id() == Some(id),
            None => !self.is_own() && self.name == server.name,
        }
    }

    pub fn is_own(&self) -> bool {
        matches!(self.life, Life::Own(_))
    }

    pub fn request(&self) -> Option<&Request> {
        match &self.life {
            Life::Requested(request) => Some(request),
            _ => None,
        }
    }

    pub fn managed(&self) -> Option<&Managed> {
        match &self.life {
            Life::Managed(managed) => Some(managed),
            _ => None,
        }
    }

    pub(crate) fn managed_mut(&mut self) -> Option<&mut Managed> {
        match &mut self.life {
            Life::Managed(managed) => Some(managed),
            _ => None,
        }
    }

    pub fn origin(&self) -> Option<&Origin> {
        match &self.life {
            Life::Own(_) => None,
            Life::Requested(request) => Some(&request.origin),
            Life::Managed(managed) => Some(&managed.origin),
        }
    }

    pub(crate) fn origin_mut(&mut self) -> Option<&mut Origin> {
        match &mut self.life {
            Life::Own(_) => None,
            Life::Requested(request) => Some(&mut request.origin),
            Life::Managed(managed) => Some(&mut managed.origin),
        }
    }

    pub fn purpose(&self) -> Purpose {
        self.origin().map_or(Purpose::Serving, Origin::purpose)
    }

    pub fn spec(&self) -> Option<&ServerSpec> {
        self.managed()?.spec.as_ref()
    }

    /// The location that the server is in, or is to be created in.
    pub fn location(&self) -> Option<&str> {
        match self.request() {
            Some(request) => request.location.as_deref(),
            None => Some(&self.info()?.location),
        }
    }
}

/// What Hetzner says of the server. A server that is only requested has none of this.
impl Member {
    pub fn seen(&self) -> Option<&Seen> {
        match &self.life {
            Life::Own(own) => Some(&own.seen),
            Life::Requested(_) => None,
            Life::Managed(managed) => Some(&managed.seen),
        }
    }

    pub(crate) fn seen_mut(&mut self) -> Option<&mut Seen> {
        match &mut self.life {
            Life::Own(own) => Some(&mut own.seen),
            Life::Requested(_) => None,
            Life::Managed(managed) => Some(&mut managed.seen),
        }
    }

    pub fn info(&self) -> Option<&ServerInfo> {
        Some(&self.seen()?.info)
    }

    pub fn health(&self) -> Health {
        self.seen().map_or(Health::Unknown, |it| it.health)
    }

    pub fn target(&self) -> Target {
        self.seen().map_or(Target::None, |it| it.target)
    }

    pub fn power(&self) -> Option<Power> {
        Some(self.info()?.power)
    }

    pub fn is_off(&self) -> bool {
        self.seen().is_some_and(Seen::is_off)
    }

    pub fn is_running(&self) -> bool {
        self.seen().is_some_and(Seen::is_running)
    }
}

/// The server's stage.
impl Member {
    /// `None` for an own server.
    pub fn stage_name(&self) -> Option<StageName> {
        match &self.life {
            Life::Own(_) => None,
            Life::Requested(request) if request.withdrawn.is_some() => Some(StageName::Withdrawn),
            Life::Requested(_) => Some(StageName::Requested),
            Life::Managed(managed) => Some(managed.stage.name()),
        }
    }

    /// `None` once the server has finished or is leaving.
    pub fn service(&self) -> Option<Service> {
        match &self.life {
            Life::Own(own) => Some(own.service),
            Life::Requested(request) if request.withdrawn.is_some() => None,
            Life::Requested(request) => Some(Service::OnItsWay {
                deadline: request.origin.added,
            }),
            Life::Managed(managed) => managed.stage.service(),
        }
    }

    pub fn leaving(&self) -> Option<&Leaving> {
        match &self.life {
            Life::Own(_) => None,
            Life::Requested(request) => request.withdrawn.as_ref(),
            Life::Managed(managed) => match &managed.stage {
                Stage::Leaving(leaving) => Some(leaving),
                _ => None,
            },
        }
    }

    pub(crate) fn leaving_mut(&mut self) -> Option<&mut Leaving> {
        match &mut self.life {
            Life::Own(_) => None,
            Life::Requested(request) => request.withdrawn.as_mut(),
            Life::Managed(managed) => match &mut managed.stage {
                Stage::Leaving(leaving) => Some(leaving),
                _ => None,
            },
        }
    }

    pub fn exit(&self) -> Option<Exit> {
        Some(self.leaving()?.exit)
    }

    pub fn phase(&self, warm_up: Span, minute: Minute) -> Phase {
        match self.service() {
            Some(Service::OnItsWay { .. }) => Phase::OnItsWay,
            Some(Service::Healthy { since }) if minute < since + warm_up => Phase::Warming,
            Some(Service::Healthy { .. }) => Phase::Serving,
            Some(Service::Unhealthy { .. }) => Phase::Unhealthy,
            Some(Service::Failed) => Phase::Failed,
            None => Phase::Leaving,
        }
    }

    /// Whether the server counts toward the group's size.
    pub fn is_capacity(&self) -> bool {
        self.purpose() == Purpose::Serving && self.service().is_some_and(|it| it != Service::Failed)
    }

    pub fn is_on_its_way(&self) -> bool {
        matches!(self.service(), Some(Service::OnItsWay { .. }))
    }

    pub fn is_healthy(&self) -> bool {
        matches!(self.service(), Some(Service::Healthy { .. }))
    }

    pub fn is_unhealthy(&self) -> bool {
        matches!(self.service(), Some(Service::Unhealthy { .. }))
    }

    pub fn has_failed(&self) -> bool {
        self.service() == Some(Service::Failed)
    }

    pub fn is_finished(&self) -> bool {
        self.stage_name() == Some(StageName::Finished)
    }

    pub fn is_rebuilding(&self) -> bool {
        self.stage_name() == Some(StageName::Rebuilding)
    }

    pub fn is_leaving(&self) -> bool {
        self.leaving().is_some()
    }

    pub fn is_leaving_for(&self, cause: RemoveCause) -> bool {
        self.leaving().is_some_and(|it| it.cause == cause)
    }

    /// Whether scale-in has chosen the server, but it works on until late in its paid hour.
    pub fn is_working_on(&self) -> bool {
        matches!(self.exit(), Some(Exit::Working { .. }))
    }

    pub fn is_being_deleted(&self) -> bool {
        matches!(self.exit(), Some(Exit::Stopping { .. }))
    }

    /// Whether Hetzner has accepted the server's shutdown.
    pub fn is_shutting_down(&self) -> bool {
        matches!(self.exit(), Some(Exit::Stopping { signalled, .. }) if signalled)
    }

    /// Whether the server has yet to get on the load balancer, for the first time or again.
    pub fn is_awaited(&self) -> bool {
        let has_dropped_off = self.is_unhealthy()
            && self.health() == Health::Unknown
            && self.target() == Target::None;
        self.is_on_its_way() || has_dropped_off
    }

    pub(crate) fn set_life(&mut self, life: Life) {
        let before = self.stage_name();
        self.life = life;
        if let (Some(before), Some(after)) = (before, self.stage_name()) {
            before.assert_may_become(after);
        }
    }
}

/// What the server waits for.
impl Member {
    pub fn hook(&self) -> Option<&HookRun> {
        match &self.life {
            Life::Own(_) => None,
            Life::Requested(request) => request.hook.as_ref(),
            Life::Managed(managed) => managed.hook.as_ref(),
        }
    }

    pub(crate) fn hook_slot(&mut self) -> Option<&mut Option<HookRun>> {
        match &mut self.life {
            Life::Own(_) => None,
            Life::Requested(request) => Some(&mut request.hook),
            Life::Managed(managed) => Some(&mut managed.hook),
        }
    }

    /// The hook that the server waits for. A removal stops waiting for its hook after `Chosen`.
    pub fn awaited_hook(&self) -> Option<&HookRun> {
        let has_moved_on = self.exit().is_some_and(|exit| exit != Exit::Chosen);
        let of_its_stage = self.hook().filter(|_| !has_moved_on);
        of_its_stage.or(self.deployment.as_ref().map(|it| &it.run))
    }

    pub fn awaits_hook(&self, hook: Hook) -> bool {
        self.hook().is_some_and(|run| run.hook == hook)
    }

    /// Whether a hook has yet to succeed before the server may join.
    pub fn is_being_prepared(&self) -> bool {
        self.awaits_hook(Hook::BeforeServe) || (self.is_yet_to_join() && self.deployment.is_some())
    }

    /// Whether the server is arriving, or has failed outside the load balancer and may still join.
    pub fn is_yet_to_join(&self) -> bool {
        let is_outside = !self.is_own() && self.target() == Target::None;
        self.is_arriving() || (self.has_failed() && is_outside)
    }

    /// Whether this is a managed server that exists and has yet to be found healthy.
    pub fn is_arriving(&self) -> bool {
        self.managed()
            .is_some_and(|it| it.stage.arrival().is_some())
    }

    pub fn step_failure(&self) -> Option<&StepFailure> {
        match &self.life {
            Life::Own(_) => None,
            Life::Requested(request) => request.failure.as_ref(),
            Life::Managed(managed) => managed.failure.as_ref(),
        }
    }

    /// What last kept the server from being healthy. `None` unless the server is awaited.
    pub fn waiting_for(&self) -> Option<&String> {
        let waiting = self.managed()?.waiting.as_ref()?;
        self.is_awaited().then_some(&waiting.answer)
    }

    pub fn start_failure(&self) -> Option<&String> {
        self.managed()?.start_failure()
    }

    pub fn work(&self) -> Option<&Work> {
        self.managed()?.work.as_ref()
    }

    /// Applies `change` to every wait. Clock steps, freezes and the brake all use this.
    pub(crate) fn for_each_wait(&mut self, mut change: impl FnMut(&mut Wait)) {
        self.deployment
            .iter_mut()
            .flat_map(|it| it.run.waits())
            .for_each(&mut change);
        match &mut self.life {
            Life::Own(own) => own.service.deadline().into_iter().for_each(change),
            Life::Requested(request) => request.waits().for_each(change),
            Life::Managed(managed) => managed.waits().for_each(change),
        }
    }
}
