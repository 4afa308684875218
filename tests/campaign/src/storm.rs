//! One seed's life: a storm, a calm, and the verdict.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use chrono::{Datelike, NaiveTime, TimeDelta};
use fastrand::Rng;
use serde_json::json;
use strum::VariantArray;
use tidemark_actors::StartError;
use tidemark_events::{Channel, Commit, Requester};
use tidemark_settings::change::Request;
use tidemark_store::{MemoryStore, commits};

use super::Coverage;
use super::Outcome;
use super::checker::{self, Evidence, Violation};
use super::fault_log::{FaultLog, Instant, LoggedFault};
use super::faults::{FaultKind, Mend};
use super::world::{self, CALM, Place, STORM, pick};
use tidemark_sim::rehearsal::{Rehearsal, SharedCloud};

/// The rehearsal bounds every wait in simulated time. This is for a loop that never lets time pass.
const LONGEST_RUN: Duration = Duration::from_secs(300);

pub(super) struct Storm {
    pub random: Rng,
    pub rehearsal: Rehearsal,
    pub places: Vec<Place>,
    pub fault_log: FaultLog,
    pub mends: Vec<(Instant, usize, Mend)>,
    pub coverage: Coverage,
    down_until: Instant,
    notes: Vec<(Instant, String)>,
}

/// A seed that panics or hangs is a violation like any other, so that a run names it and goes on.
pub fn run(seed: u64) -> Outcome {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || _ = sender.send(run_unguarded(seed)));
    receiver.recv_timeout(LONGEST_RUN).unwrap_or_else(|error| {
        let text = match error {
            RecvTimeoutError::Timeout => format!("it still runs after {LONGEST_RUN:?}"),
            RecvTimeoutError::Disconnected => "it panicked, with the message above".into(),
        };
        Outcome {
            violation: Some(Violation::new(Instant::UNIX_EPOCH, "no verdict", text)),
            coverage: Coverage::default(),
            group_minutes: 0,
            log: Vec::new(),
            notes: Vec::new(),
        }
    })
}

fn run_unguarded(seed: u64) -> Outcome {
    let mut random = Rng::with_seed(seed);
    let (rehearsal, places) = world::build(&mut random, MemoryStore::default());
    let (began, fault_log, coverage) = (rehearsal.now(), FaultLog::default(), Coverage::default());
    rehearsal.crash_switch.keep_commit_times();
    let mut storm = Storm {
        random,
        rehearsal,
        places,
        fault_log,
        mends: Vec::new(),
        coverage,
        down_until: began,
        notes: Vec::new(),
    };
    let mut log = Vec::new();
    let violation = storm.live(&mut log).err();
    for call in [0, 1]
        .map(|project| storm.project(project).lock().record().calls.clone())
        .concat()
    {
        storm.notes.extend(call.body.is_some().then(|| {
            (
                call.time,
                format!("{} {} -> {:?}", call.method, call.path, call.status),
            )
        }));
    }
    for (name, calls) in [0, 1]
        .map(|project| storm.project(project).lock().record().faults_met.clone())
        .into_iter()
        .flatten()
    {
        storm.coverage.count("hit", name, calls);
    }
    storm
        .rehearsal
        .crash_switch
        .fired()
        .into_iter()
        .for_each(|name| storm.coverage.note("hit", name));
    let group_minutes = storm.places.len() as i64 * (storm.rehearsal.now() - began).num_minutes();
    Outcome {
        violation,
        coverage: storm.coverage,
        group_minutes,
        log,
        notes: storm.notes,
    }
}

impl Storm {
    fn live(&mut self, log: &mut Vec<(Instant, Commit)>) -> Result<(), Violation> {
        let survived = self.rage().and_then(|()| self.calm_down());
        let (end, stored) = (self.rehearsal.now(), self.rehearsal.log());
        let broken = |error: &dyn std::error::Error| Violation::new(end, "log", error.to_string());
        for (at, commit) in self
            .rehearsal
            .crash_switch
            .commit_times()
            .into_iter()
            .zip(commits(&*stored, 1))
        {
            log.push((at, commit.map_err(|error| broken(&error))?));
        }
        survived.map_err(|error| broken(&error))?;
        let overviews = self
            .rehearsal
            .daemon()
            .map(|daemon| daemon.views.overviews())
            .unwrap_or_default();
        let clouds = [0, 1].map(|project| self.project(project));
        let clouds = [clouds[0].lock(), clouds[1].lock()];
        checker::judge(&Evidence {
            clouds: [&clouds[0], &clouds[1]],
            places: &self.places,
            plan: &self.rehearsal.plan,
            fault_log: &self.fault_log,
            log,
            shown: json!(overviews),
            end,
        })?;
        self.coverage.replay(log)
    }

    /// Each seed has only some kinds of fault, so that a harsh kind does not hide the others.
    fn rage(&mut self) -> Result<(), StartError> {
        let end = self.rehearsal.now() + STORM;
        let share = pick(&mut self.random, &[15, 40, 100]);
        let mut kinds: Vec<FaultKind> = FaultKind::VARIANTS
            .iter()
            .copied()
            .filter(|_| self.random.u8(..100) < share)
            .collect();
        kinds.extend([FaultKind::ApiError, FaultKind::Order]);
        let longest_lull_seconds = pick(&mut self.random, &[200, 600, 2000]);
        self.rehearsal.start()?;
        while self.rehearsal.now() < end {
            let mut next =
                self.rehearsal.now() + TimeDelta::seconds(self.random.i64(1..longest_lull_seconds));
            if self.random.bool() {
                // The worst moment: just as a decision is being carried out.
                next += TimeDelta::seconds(
                    (20 + self.random.i64(0..4) - next.timestamp()).rem_euclid(60),
                );
            }
            self.pass_until(next)?;
            let kind = pick(&mut self.random, &kinds);
            if self.strike(kind).is_some() {
                self.notes.push((next, format!("fault: {kind:?}")));
            }
        }
        Ok(())
    }

    fn calm_down(&mut self) -> Result<(), StartError> {
        self.rehearsal.crash_switch.disarm();
        self.set_skew(0);
        self.pass_until(self.rehearsal.now() + TimeDelta::minutes(41))?;
        for place in &self.places {
            let patch = json!({ "mode": "live", "template": { "image_selector": "app=shop" } });
            let request = Request::Patch(patch.into());
            let (name, by) = (
                place.site.name.as_str().into(),
                Requester {
                    who: "calm".into(),
                    via: Channel::Api,
                },
            );
            self.rehearsal
                .with_commands(async |commands| commands.change(&name, request, by, None).await);
        }
        let (began, ends) = (self.rehearsal.now(), self.rehearsal.now() + CALM);
        // The ceiling counts by UTC calendar month. A new one lifts it, and what it held up then
        // needs its own time to settle.
        let midnight = ends
            .with_time(NaiveTime::MIN)
            .single()
            .filter(|_| ends.month() != began.month());
        self.pass_until(midnight.map_or(ends, |midnight| midnight + CALM))
    }

    fn pass_until(&mut self, end: Instant) -> Result<(), StartError> {
        while self.rehearsal.now() < end {
            let now = self.rehearsal.now();
            for (_, project, mend) in self
                .mends
                .extract_if(.., |(at, ..)| *at <= now)
                .collect::<Vec<_>>()
            {
                mend(&mut self.project(project).lock());
            }
            if self.rehearsal.crash_switch.take_disk_error() {
                self.stop_for(TimeDelta::minutes(3));
            }
            if self.rehearsal.daemon().is_none() && now >= self.down_until {
                self.rehearsal.start()?;
            }
            let next = self
                .mends
                .iter()
                .map(|(at, ..)| *at)
                .fold(end.min(now + TimeDelta::seconds(30)), Instant::min);
            self.rehearsal.pass(next - now)?;
        }
        Ok(())
    }

    pub fn stop_for(&mut self, length: TimeDelta) {
        self.rehearsal.crash();
        self.down_until = self.rehearsal.now() + length;
    }

    pub fn set_skew(&mut self, seconds: i64) {
        let by = TimeDelta::seconds(
            seconds - self.rehearsal.skew_seconds.swap(seconds, Ordering::Relaxed),
        );
        self.fault_log
            .note(self.rehearsal.now(), LoggedFault::ClockJumped { by });
    }

    pub fn cloud(&self, place: &Place) -> SharedCloud {
        self.project(place.project)
    }

    fn project(&self, index: usize) -> SharedCloud {
        self.rehearsal
            .neighbour
            .as_ref()
            .filter(|_| index == 1)
            .unwrap_or(&self.rehearsal.cloud)
            .clone()
    }
}
