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
    /// What held the floor up then.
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
    /// Where the decision sent it, in a group that is spread.
    pub location: Option<String>,
    /// The choices that were refused for it.
    pub refused: Vec<Placement>,
    pub hook: Option<HookRun>,
    /// Its `before_create` hook has run, so `after_delete` is owed whether or not it is made.
    pub has_run_its_hook: bool,
    pub failure: Option<StepFailure>,
    /// It is no longer wanted. If it turns out to exist, it leaves like any other.
    pub withdrawn: Option<Leaving>,
}

/// A server that this log created or adopted. What stands beside its stage lasts through all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Managed {
    pub stage: Stage,
    pub origin: Origin,
    pub seen: Seen,
    pub spec: Option<ServerSpec>,
    /// Since it was first known to run.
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

/// What an ephemeral server has shown. One that switches itself off at once looks healthy until then.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Trial {
    Open,
    /// It has had a job, or has run for some minutes.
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
    /// Since it was last added.
    pub has_ever_joined: bool,
    pub labelling: Option<Labelling>,
}

/// Whether Tidemark last marked a server to join or to leave, by its labels or on the `route` hook's
/// list, and the wait for the selector or the hook to follow.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labelling {
    pub are_on: bool,
    pub wait: Wait,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FirewallState {
    /// Those that were attached by id, to stand in for labels that are withheld.
    pub pinned: Vec<u64>,
    /// Those that its first labels bring, until Hetzner has shown them.
    pub awaited: Vec<u64>,
    /// If it was adopted, those that it had then.
    pub adopted_with: Option<Vec<u64>>,
    pub failure: Option<StepFailure>,
    /// Since when, and which, firewalls were last put back.
    pub restored: Option<(Wait, Vec<u64>)>,
}

/// What `busy` last said of a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub read_in: Minute,
    pub reading: BusyReading,
    /// Since its first answer in a row that was no number.
    pub silence: Option<Wait>,
    /// The last number that it gave was 0.
    pub was_idle: bool,
    /// The same, of the numbers that it gave before it was told to stop.
    pub was_idle_when_told: bool,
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

    /// Those of its create call that are still followed.
    pub fn actions(&self) -> &[u64] {
        match self.stage.arrival() {
            Some(Arrival::Booting { actions }) => actions,
            _ => &[],
        }
    }

    /// Whether it runs, with all of its addresses.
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
