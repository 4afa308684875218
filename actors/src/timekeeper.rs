//! The daemon's own time. It runs on the monotonic clock, so a change of the host's clock cannot
//! move it unseen. It is set only in steps that the log records: to Hetzner's time, or to the
//! host's if Hetzner gives none.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chrono::{DateTime, TimeDelta, Utc};
use tidemark_events::{ClockStep, ProjectName, Span, Warning, WarningKind};
use tokio::time::Instant;

use crate::journal::Journal;
use crate::{Clock, Views};

/// Clocks that are at most this far apart count as agreeing.
pub(crate) const TOLERANCE: Span = Span(30);
const COMPARE_HOST_EVERY: Span = Span(60);
/// Another project's answers set the time once the followed project has given none for this long.
const REFERENCE_KEPT_FOR: TimeDelta = TimeDelta::minutes(10);

/// A reading of another clock, taken at some instant between `after` and `before`.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    pub time: DateTime<Utc>,
    pub after: Instant,
    pub before: Instant,
}

impl Sighting {
    fn of(clock: &dyn Clock) -> Self {
        let after = Instant::now();
        let time = clock.instant();
        Self {
            time,
            after,
            before: Instant::now(),
        }
    }
}

pub(crate) struct Timekeeper {
    host: Arc<dyn Clock>,
    started: Instant,
    state: Mutex<State>,
}

struct State {
    /// The time at `started`.
    origin: DateTime<Utc>,
    steps: u32,
    /// The project whose answers are followed, and when it last gave a time.
    reference: Option<(ProjectName, Instant)>,
    /// How far off the last answer was. A step needs two such answers, as one may be a gateway's
    /// mistake.
    doubt: Option<TimeDelta>,
}

impl Timekeeper {
    pub fn new(host: Arc<dyn Clock>) -> Self {
        let Sighting { time, before, .. } = Sighting::of(&*host);
        let state = State {
            origin: time,
            steps: 0,
            reference: None,
            doubt: None,
        };
        Self {
            host,
            started: before,
            state: state.into(),
        }
    }

    /// Sets the time from the host's clock again, as at a start.
    pub fn restart(&self) {
        let mut state = self.state();
        let host = Sighting::of(&*self.host);
        let offset = host.time - self.time_at(&state, host.before);
        state.origin += offset;
        (state.reference, state.doubt) = (None, None);
    }

    /// Sets a follower's time from the leader's commits as they arrive. A follower makes no call
    /// for it.
    pub fn follow_leader(&self, commit: Sighting) {
        let mut state = self.state();
        if let Some(offset) = self.offset(&state, commit) {
            self.step(&mut state, offset);
        }
    }

    /// Sets the time from an answer at the start. Nothing has used this clock yet, so no event is
    /// needed.
    pub fn start_from(&self, project: &ProjectName, date: Sighting) {
        if self.host.is_comparable(date.time) {
            let mut state = self.state();
            state.reference = Some((project.clone(), date.before));
            let offset = self.offset(&state, date).unwrap_or_default();
            state.origin += offset;
        }
    }

    /// Checks the time against an answer's `Date`. The caller must record a returned step at once,
    /// before any other event.
    pub fn hear(&self, project: &ProjectName, date: Sighting) -> Option<ClockStep> {
        let mut state = self.state();
        let is_anothers_turn = state.reference.as_ref().is_some_and(|(reference, heard)| {
            reference != project
                && self.time_at(&state, date.before)
                    < self.time_at(&state, *heard) + REFERENCE_KEPT_FOR
        });
        if is_anothers_turn || !self.host.is_comparable(date.time) {
            return None;
        }
        let offset = self.offset(&state, date);
        let earlier = std::mem::replace(&mut state.doubt, offset);
        let is_confirmed = offset
            .zip(earlier)
            .is_some_and(|(offset, earlier)| (offset - earlier).abs() <= tolerance());
        if offset.is_none() || is_confirmed {
            state.reference = Some((project.clone(), date.before));
        }
        offset
            .filter(|_| is_confirmed)
            .map(|offset| self.step(&mut state, offset))
    }

    /// Follows the host's clock if Hetzner gives no time. Otherwise warns when the host's clock is
    /// off.
    pub async fn watch_host(self: Arc<Self>, journal: Journal, views: Arc<Views>) {
        loop {
            let (step, host_ahead) = self.compare_host();
            if let Some(step) = step {
                journal.note_step(step);
            }
            journal.warn_every_project(&views, WarningKind::ClockSkew, |known| {
                skew(known, host_ahead)
            });
            self.sleep(COMPARE_HOST_EVERY).await;
        }
    }

    fn compare_host(&self) -> (Option<ClockStep>, Option<TimeDelta>) {
        let mut state = self.state();
        match self.offset(&state, Sighting::of(&*self.host)) {
            Some(offset) if state.reference.is_none() => {
                (Some(self.step(&mut state, offset)), None)
            }
            host_ahead => (None, host_ahead),
        }
    }

    /// How far the other clock is ahead. `None` if it agrees with ours at any instant of the
    /// sighting.
    fn offset(&self, state: &State, other: Sighting) -> Option<TimeDelta> {
        let (earliest, latest) = (
            self.time_at(state, other.after),
            self.time_at(state, other.before),
        );
        let agrees = (earliest - tolerance()..=latest + tolerance()).contains(&other.time);
        (!agrees).then(|| other.time - (earliest + (latest - earliest) / 2))
    }

    fn step(&self, state: &mut State, offset: TimeDelta) -> ClockStep {
        let from = self.time_at(state, Instant::now());
        state.origin += offset;
        state.steps += 1;
        state.doubt = None;
        ClockStep {
            from: from.into(),
            to: (from + offset).into(),
        }
    }

    fn time_at(&self, state: &State, instant: Instant) -> DateTime<Utc> {
        state.origin
            + instant
                .duration_since(self.started)
                .mul_f64(self.host.speed())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn tolerance() -> TimeDelta {
    TimeDelta::seconds(TOLERANCE.0.into())
}

/// The clock skew warning. It keeps its figure while that is about right, so that drift does not
/// fill the log.
fn skew(known: Option<&Warning>, host_ahead: Option<TimeDelta>) -> Option<Warning> {
    let seconds = host_ahead?.num_seconds();
    match known {
        Some(Warning::ClockSkew { host_ahead_seconds })
            if host_ahead_seconds.abs_diff(seconds) <= TOLERANCE.0.into() =>
        {
            known.cloned()
        }
        _ => Some(Warning::ClockSkew {
            host_ahead_seconds: seconds,
        }),
    }
}

impl Clock for Timekeeper {
    fn instant(&self) -> DateTime<Utc> {
        self.time_at(&self.state(), Instant::now())
    }

    fn speed(&self) -> f64 {
        self.host.speed()
    }

    fn uptime(&self) -> std::time::Duration {
        self.host.uptime()
    }

    fn host(&self) -> Option<&dyn Clock> {
        Some(&*self.host)
    }

    fn steps(&self) -> u32 {
        self.state().steps
    }
}
