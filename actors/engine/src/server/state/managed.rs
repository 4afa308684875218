//! What is known only of the servers that this log asked for.

use serde::{Deserialize, Serialize};
use tidemark_events::{AddCause, BusyReading, Minute, Placement, ServerSpec, Time};

use super::hook_run::HookRun;
use super::purpose::Purpose;
use super::retry::StepFailure;
use super::seen::Seen;
use super::stage::{Arrival, Leaving, Stage};
use super::wait::Wait;

/// Why a server was last added: requested, taken back or adopted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub cause: AddCause,
    /// What set the floor when the server was added.
    pub floor_set_by: FloorSource,
    pub added: Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FloorSource {
    Min,
    Schedule,
    Order,
}

/// A server that Hetzner is not known to have made yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub origin: Origin,
    /// The location that the decision chose, in a group spread over locations.
    pub location: Option<String>,
    /// The choices that were refused for this request.
    pub refused: Vec<Placement>,
    pub hook: Option<HookRun>,
    /// `before_create` has run, so `after_delete` must run even if no server is created.
    pub has_run_its_hook: bool,
    pub failure: Option<StepFailure>,
    /// Set once the server is no longer wanted. If it turns out to exist, it is removed as usual.
    pub withdrawn: Option<Leaving>,
}

/// A server that this log created or adopted. The fields other than `stage` outlast each stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Managed {
    pub stage: Stage,
    pub origin: Origin,
    pub seen: Seen,
    pub spec: Option<ServerSpec>,
    /// Since when the server is known to have run.
    pub started: Option<Wait>,
    pub trial: Trial,
    /// Adopted, but still labelled for another log.
    pub unclaimed: bool,
    /// An inventory that began before this time may not show the latest call's effect.
    pub acted_at: Time,
    pub failure: Option<StepFailure>,
    pub waiting: Option<Waiting>,
    pub hook: Option<HookRun>,
    pub route: RouteState,
    pub firewalls: FirewallState,
    pub work: Option<Work>,
}

/// Whether an ephemeral server has proved to work. Health does not show that: a server that
/// switches itself off at once looks healthy until then.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Trial {
    Open,
    /// The server has had a job, or has run for some minutes.
    Passed,
    ExitedEarly,
}

/// What keeps a server from being healthy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub answer: String,
    pub lasting: bool,
    pub wait: Wait,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RouteState {
    /// Whether the server has joined at any time since it was last added.
    pub has_ever_joined: bool,
    pub labelling: Option<Labelling>,
}

/// Whether Tidemark last marked a server to join or to leave, by its labels or on the `route`
/// hook's list, and the wait for the selector or the hook to react.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labelling {
    pub are_on: bool,
    pub wait: Wait,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FirewallState {
    /// The firewalls attached by id, in place of those that the withheld labels would bring.
    pub pinned: Vec<u64>,
    /// The firewalls that the server's first labels bring, until Hetzner shows them.
    pub awaited: Vec<u64>,
    /// The firewalls that the server had when it was adopted, if it was.
    pub adopted_with: Option<Vec<u64>>,
    pub failure: Option<StepFailure>,
    /// When firewalls were last put back, and which.
    pub restored: Option<(Wait, Vec<u64>)>,
}

/// What `busy` last said of a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub read_in: Minute,
    pub reading: BusyReading,
    /// Since when no answer has been a number.
    pub silence: Option<Wait>,
    /// The last number that the server gave was 0.
    pub was_idle: bool,
    /// The last number that the server gave before it was asked to stop was 0.
    pub was_idle_when_told: bool,
    /// A `busy` answer has shown a job, or the drain probe has said that work goes on.
    pub has_had_a_job: bool,
}

impl Origin {
    pub(crate) fn new(cause: AddCause, at: Time) -> Self {
        Self {
            cause,
            floor_set_by: FloorSource::Min,
            added: Wait::open(at),
        }
    }

    pub fn purpose(&self) -> Purpose {
        match self.cause {
            AddCause::Drill => Purpose::Drill,
            _ => Purpose::Serving,
        }
    }
}

impl Request {
    pub(crate) fn waits(&mut self) -> impl Iterator<Item = &mut Wait> {
        [&mut self.origin.added]
            .into_iter()
            .chain(self.hook.iter_mut().flat_map(HookRun::waits))
            .chain(self.failure.as_mut().map(|it| &mut it.retry))
    }
}

impl Managed {
    pub(crate) fn new(stage: Stage, origin: Origin, seen: Seen, at: Time) -> Self {
        Self {
            stage,
            origin,
            seen,
            spec: None,
            started: None,
            trial: Trial::Open,
            unclaimed: false,
            acted_at: at,
            failure: None,
            waiting: None,
            hook: None,
            route: RouteState::default(),
            firewalls: FirewallState::default(),
            work: None,
        }
    }

    pub fn start_failure(&self) -> Option<&String> {
        match self.stage.arrival()? {
            Arrival::StartFailed { message } => Some(message),
            _ => None,
        }
    }

    /// The actions of the server's create call that are still being polled.
    pub fn actions(&self) -> &[u64] {
        match self.stage.arrival() {
            Some(Arrival::Booting { actions }) => actions,
            _ => &[],
        }
    }

    /// Whether the server is running and has all of its addresses.
    pub(crate) fn has_booted(&self) -> bool {
        let (info, spec) = (&self.seen.info, self.spec.as_ref());
        let has_networks = spec.is_some_and(|it| !it.options.networks.is_empty());
        self.seen.is_running()
            && self.actions().is_empty()
            && self.start_failure().is_none()
            && (info.private_ip.is_some() || !has_networks)
    }

    pub(crate) fn waits(&mut self) -> impl Iterator<Item = &mut Wait> {
        let beside_the_stage = [
            Some(&mut self.origin.added),
            self.started.as_mut(),
            self.failure.as_mut().map(|it| &mut it.retry),
            self.waiting.as_mut().map(|it| &mut it.wait),
            self.route.labelling.as_mut().map(|it| &mut it.wait),
            self.work.as_mut().and_then(|it| it.silence.as_mut()),
            self.firewalls.failure.as_mut().map(|it| &mut it.retry),
            self.firewalls.restored.as_mut().map(|(wait, _)| wait),
        ];
        let of_the_hook = self.hook.iter_mut().flat_map(HookRun::waits);
        let all = self.stage.waits().into_iter().chain(beside_the_stage);
        all.flatten().chain(of_the_hook)
    }
}
