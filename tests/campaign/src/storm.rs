//! One seed's life: a storm, a calm, and the verdict.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use chrono::{Datelike, NaiveTime, TimeDelta};
use fastrand::Rng;
use serde_json::json;
use strum::VariantArray;
use tidemark_actors::{Daemon, StartError};
use tidemark_events::Commit;
use tidemark_query::trouble::Kind;
use tidemark_settings::change::Request;
use tidemark_sim::cloud::Record;
use tidemark_sim::rehearsal::{Rehearsal, SharedCloud};
use tidemark_store::commits;

use super::checker::{self, Evidence, Violation};
use super::fault_log::{FaultLog, Instant, LoggedFault};
use super::faults::{Chore, FaultKind, Mend};
use super::watch::Look;
use super::world::{self, CALM, Place, pick};
use super::{Coverage, Outcome, queue_world};
use crate::proxy_world;

/// The rehearsal bounds every wait in simulated time. This is for a loop that never lets time pass.
const LONGEST_RUN: Duration = Duration::from_secs(300);
/// No fault outlasts the storm by more.
const AFTERMATH: TimeDelta = TimeDelta::minutes(40);

pub(super) struct Storm {
    pub random: Rng,
    pub rehearsal: Rehearsal,
    pub places: Vec<Place>,
    pub fault_log: FaultLog,
    pub mends: Vec<(Instant, usize, Mend)>,
    pub chores: Vec<(Instant, Place, Chore)>,
    ends: Instant,
    pub last_mend: Instant,
    pub coverage: Coverage,
    /// For each place.
    looks: Vec<Vec<Look>>,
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
    let ((rehearsal, places), length) = if queue_world::is_for(seed) {
        (queue_world::build(&mut random), queue_world::STORM)
    } else if proxy_world::is_for(seed) {
        (proxy_world::build(&mut random), proxy_world::STORM)
    } else {
        (world::build(&mut random, seed), world::STORM)
    };
    let (began, fault_log, coverage) = (rehearsal.now(), FaultLog::default(), Coverage::default());
    rehearsal.crash_switch.keep_commit_times();
    let mut storm = Storm {
        random,
        rehearsal,
        looks: places.iter().map(|_| Vec::new()).collect(),
        places,
        fault_log,
        mends: Vec::new(),
        chores: Vec::new(),
        ends: began + length,
        last_mend: began + length + AFTERMATH,
        coverage,
        down_until: began,
        notes: Vec::new(),
    };
    let mut log = Vec::new();
    let violation = storm.live(&mut log).err();
    for cloud in [0, 1].map(|project| storm.project(project)) {
        storm.take_notes_from(cloud.lock().record());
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
        if let Some((at, text)) = self
            .rehearsal
            .pair()
            .and_then(|it| it.unleased().into_iter().next())
        {
            return Err(Violation::new(at, "lease", text));
        }
        let overviews = self
            .rehearsal
            .look(|daemon| daemon.views.overviews())
            .unwrap_or_default();
        let clouds = [0, 1].map(|project| self.project(project));
        let clouds = [clouds[0].lock(), clouds[1].lock()];
        checker::judge(&Evidence {
            clouds: [&clouds[0], &clouds[1]],
            places: &self.places,
            plan: &self.rehearsal.plan,
            fault_log: &self.fault_log,
            log,
            request_commits: checker::request_commits(log),
            looks: &self.looks,
            hook_runs: &self.rehearsal.hooks.lock().runs,
            clock: checker::Clock::of(log),
            shown: json!(overviews),
            end,
        })?;
        self.coverage.note_troubles(self.looks.iter().flatten());
        self.coverage.replay(log)
    }

    fn take_notes_from(&mut self, record: &Record) {
        for call in record.calls.iter().filter(|it| it.body.is_some()) {
            let text = format!("{} {} -> {:?}", call.method, call.path, call.status);
            self.notes.push((call.time, text));
        }
        for (name, calls) in &record.faults_met {
            self.coverage.count("hit", name, *calls);
        }
    }

    /// Each seed has only some kinds of fault, so that a harsh kind does not hide the others.
    fn rage(&mut self) -> Result<(), StartError> {
        let share = pick(&mut self.random, &[15, 40, 100]);
        let has_proxy = self.places.iter().any(Place::has_proxy);
        let possible: &[FaultKind] = if self.places.iter().any(|it| it.has_queue) {
            &queue_world::FAULTS
        } else if has_proxy {
            &proxy_world::FAULTS
        } else {
            FaultKind::VARIANTS
        };
        let mut kinds: Vec<FaultKind> = possible
            .iter()
            .copied()
            .filter(|it| !proxy_world::ITS_OWN_FAULTS.contains(it))
            .filter(|_| self.random.u8(..100) < share)
            .collect();
        kinds.extend([FaultKind::ApiError, FaultKind::Order]);
        if has_proxy {
            kinds.extend(proxy_world::ITS_OWN_FAULTS);
        }
        if self.rehearsal.pair().is_some() {
            kinds.extend(FaultKind::OF_A_PAIR);
        }
        let longest_lull_seconds = pick(&mut self.random, &[200, 600, 2000]);
        self.rehearsal.start()?;
        while self.rehearsal.now() < self.ends {
            let mut next =
                self.rehearsal.now() + TimeDelta::seconds(self.random.i64(1..longest_lull_seconds));
            if self.random.bool() {
                // The worst moment: just as a decision is being carried out.
                next += TimeDelta::seconds(
                    (20 + self.random.i64(0..4) - next.timestamp()).rem_euclid(60),
                );
            }
            self.pass_until(next)?;
            let place = pick(&mut self.random, &self.places);
            for _ in 0..pick(&mut self.random, &[1, 1, 1, 1, 2, 4]) {
                let kind = pick(&mut self.random, &kinds);
                if self.strike(kind, &place).is_some() {
                    let text = format!("fault: {kind:?}, for {}", place.site.name);
                    self.notes.push((next, text));
                }
            }
        }
        Ok(())
    }

    fn calm_down(&mut self) -> Result<(), StartError> {
        self.rehearsal.crash_switch.disarm();
        if let Some(pair) = self.rehearsal.pair() {
            pair.freeze_before_a_write(None);
        }
        self.set_skew(0);
        self.pass_until(self.rehearsal.now() + AFTERMATH + TimeDelta::minutes(1))?;
        for place in &self.places.clone() {
            let patch = json!({ "mode": "live", "template": { "image_selector": "app=shop" } });
            self.set(place, Request::Patch(patch.into()), "calm");
            if place.has_queue {
                let now = self.rehearsal.now();
                queue_world::enqueue_last_jobs(&mut self.cloud(place).lock(), now);
            }
            if self.is_told(place, Kind::AnotherController) {
                self.do_chore(place, &Chore::Adopt);
            }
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
            if !self.rehearsal.is_up() && now >= self.down_until {
                self.rehearsal.start()?;
            }
            self.look();
            let next = self
                .mends
                .iter()
                .map(|(at, ..)| *at)
                .fold(end.min(now + TimeDelta::seconds(30)), Instant::min);
            self.rehearsal.pass(next - now)?;
            self.do_chores();
        }
        Ok(())
    }

    fn do_chores(&mut self) {
        let now = self.rehearsal.now();
        let due = self.chores.extract_if(.., |(at, ..)| *at <= now);
        for (_, place, chore) in due.collect::<Vec<_>>() {
            if self.do_chore(&place, &chore).is_none() {
                self.chores
                    .push((now + TimeDelta::minutes(5), place, chore));
            }
        }
    }

    fn look(&mut self) {
        let minute = self.rehearsal.now().timestamp() / 60;
        for (index, place) in self.places.iter().enumerate() {
            let last = self.looks[index].last();
            if last.is_none_or(|it| it.at.timestamp() / 60 < minute) {
                let look = self.look_at(place);
                self.looks[index].extend(look);
            }
        }
    }

    fn look_at(&self, place: &Place) -> Option<Look> {
        let look = |daemon: &Daemon| Look::take(&daemon.views, &self.cloud(place).lock(), place);
        self.rehearsal.look(look)?
    }

    fn is_told(&self, place: &Place, trouble: Kind) -> bool {
        self.look_at(place)
            .is_some_and(|it| it.troubles.contains(&trouble))
    }

    /// For the story of a failure.
    pub fn note(&mut self, text: String) {
        self.notes.push((self.rehearsal.now(), text));
    }

    pub fn stop_for(&mut self, length: TimeDelta) {
        self.rehearsal.crash();
        self.down_until = self.rehearsal.now() + length;
    }

    pub fn set_skew(&mut self, seconds: i64) {
        self.rehearsal
            .skew_seconds
            .store(seconds, Ordering::Relaxed);
        let (now, by) = (self.rehearsal.now(), TimeDelta::seconds(seconds));
        self.fault_log.note(now, LoggedFault::Skewed { by });
        self.note(format!("the host is {seconds} s ahead"));
    }

    pub fn cloud(&self, place: &Place) -> SharedCloud {
        self.project(place.project)
    }

    pub fn project(&self, index: usize) -> SharedCloud {
        self.rehearsal
            .neighbour
            .as_ref()
            .filter(|_| index == 1)
            .unwrap_or(&self.rehearsal.cloud)
            .clone()
    }
}
