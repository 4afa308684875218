//! The real actors against the simulated cloud, on a clock that skips idle time.

mod crash_switch;
mod hooks;
mod wire;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use actix::{System, SystemRunner};
use chrono::{DateTime, TimeDelta, Utc};
use tidemark_actors::{
    Clock, Commands, Daemon, Environment, Plan, SimulatedClock, StartError, preflight,
};
use tidemark_query::replay;
use tidemark_store::{Log, Store};

use crate::cloud::Cloud;
use crash_switch::CrashingStore;
pub use crash_switch::{CrashSwitch, DiskFault};
use hooks::SimulatedRunner;
pub use hooks::{HookFault, HookRecord, HookScript, SimulatedHooks};
pub use wire::{SharedCloud, Wire};

/// In simulated time, for a start, a reload or a command. The pollers' timers keep the clock
/// going, so a wait for an answer that never comes would not end by itself.
const LONGEST_WAIT: Duration = Duration::from_secs(6 * 3600);

/// A daemon that hangs or spins makes its methods panic, so that a test fails and does not hang.
pub struct Rehearsal {
    pub cloud: SharedCloud,
    /// The cloud of a second project, at `Wire::NEIGHBOUR`.
    pub neighbour: Option<SharedCloud>,
    /// How far the daemon's clock is ahead of the cloud's.
    pub skew_seconds: Arc<AtomicI64>,
    /// Read at each start and reload.
    pub plan: Plan,
    /// What paths in the plan's groups are relative to.
    pub folder: PathBuf,
    pub crash_switch: Arc<CrashSwitch>,
    pub hooks: SimulatedHooks,
    store: Arc<dyn Store>,
    process: Option<Process>,
}

/// Dropping it is a crash: every task ends where it stands.
struct Process {
    daemon: Daemon,
    clock: Arc<SimulatedClock>,
    system: SystemRunner,
}

struct SkewedClock(Arc<SimulatedClock>, Arc<AtomicI64>);

impl Clock for SkewedClock {
    fn instant(&self) -> DateTime<Utc> {
        self.0.instant() + TimeDelta::seconds(self.1.load(Ordering::Relaxed))
    }
}

impl Rehearsal {
    pub fn new(cloud: Cloud, plan: Plan, store: impl Store + 'static) -> Self {
        Self {
            cloud: SharedCloud::new(cloud),
            neighbour: None,
            skew_seconds: Arc::default(),
            plan,
            folder: PathBuf::new(),
            crash_switch: Arc::default(),
            hooks: SimulatedHooks::default(),
            store: Arc::new(store),
            process: None,
        }
    }

    pub fn now(&self) -> DateTime<Utc> {
        self.cloud.lock().now()
    }

    pub fn log(&self) -> Arc<dyn Log> {
        self.store.log()
    }

    pub fn daemon(&self) -> Option<&Daemon> {
        self.process.as_ref().map(|process| &process.daemon)
    }

    /// For whatever reads the daemon's clock, which runs only inside its runtime.
    pub fn look<T>(&self, look: impl FnOnce(&Daemon) -> T) -> Option<T> {
        let process = self.process.as_ref()?;
        Some(process.system.block_on(async { look(&process.daemon) }))
    }

    /// Starts from the log, after a crash of whatever was running.
    pub fn start(&mut self) -> Result<(), StartError> {
        self.crash();
        self.crash_switch.mend();
        let mut state = replay::state(&*self.log(), None)?;
        let head = state.seq;
        if head == 0 {
            state.log_id = format!("{:08x}", (self.now().timestamp() as u32).swap_bytes())
                .as_str()
                .into();
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build();
        let runtime = runtime.map_err(|cause| tidemark_store::Error::Io {
            path: PathBuf::new(),
            cause,
        })?;
        let system = System::with_tokio_rt(|| runtime);
        let clock = Arc::new(system.block_on(async { SimulatedClock::starting_at(self.now()) }));
        let wire = Wire {
            cloud: self.cloud.clone(),
            neighbour: self.neighbour.clone(),
            clock: clock.clone(),
            crash_switch: self.crash_switch.clone(),
        };
        let skewed = Arc::new(SkewedClock(clock.clone(), self.skew_seconds.clone()));
        let environment = Environment {
            hook_runner: Arc::new(SimulatedRunner {
                hooks: self.hooks.clone(),
                clock: clock.clone(),
            }),
            ..Environment::new(skewed, Arc::new(wire), self.folder.clone())
        };
        let store = Arc::new(CrashingStore {
            inner: self.store.clone(),
            crash_switch: self.crash_switch.clone(),
            clock: clock.clone(),
        });
        let daemon = system.block_on(in_time("a start", async {
            preflight(&self.plan, &state, &environment).await?;
            Daemon::start(&self.plan, state, store, environment).await
        }));
        let now = system.block_on(async { clock.instant() });
        self.advance_clouds(now);
        // A start asks Hetzner for the time, and the crash switch may fire at that call too.
        if self.crash_switch.has_crashed() && self.log().head() == head {
            drop((daemon, system));
            return self.start();
        }
        self.process = Some(Process {
            daemon: daemon?,
            clock,
            system,
        });
        Ok(())
    }

    pub fn crash(&mut self) {
        self.process = None;
    }

    /// Lets time pass. If the crash switch fires meanwhile, the daemon crashes and is started
    /// again.
    pub fn pass(&mut self, time: TimeDelta) -> Result<(), StartError> {
        let until = self.now() + time;
        while let Some(process) = &self.process {
            let crash_switch = &self.crash_switch;
            self.within(process, async {
                tokio::select! {
                    biased;
                    () = crash_switch.crashed() => {}
                    () = tokio::time::sleep((until - process.clock.instant()).to_std().unwrap_or_default()) => {}
                }
            });
            if !self.crash_switch.has_crashed() {
                return Ok(());
            }
            self.start()?;
        }
        self.advance_clouds(until);
        Ok(())
    }

    /// `None` if the daemon is or gets stopped.
    pub fn reload(&self) -> Option<Result<(), StartError>> {
        let process = self.process.as_ref()?;
        let reload = in_time("a reload", async {
            let outcome = process.daemon.reload(&self.plan).await;
            let failure = outcome.as_ref().err().map(ToString::to_string);
            process.daemon.note_reload(failure);
            outcome
        });
        self.within(process, async {
            tokio::select! {
                biased;
                () = self.crash_switch.crashed() => None,
                outcome = reload => Some(outcome),
            }
        })
    }

    /// Gives an order or changes settings, as the admin API does. `None` if the daemon is or gets
    /// stopped.
    pub fn with_commands<T>(&self, work: impl AsyncFnOnce(Commands) -> T) -> Option<T> {
        let process = self.process.as_ref()?;
        self.within(process, async {
            tokio::select! {
                biased;
                () = self.crash_switch.crashed() => None,
                outcome = in_time("a command", work(process.daemon.commands())) => Some(outcome),
            }
        })
    }

    /// What a daemon does on SIGTERM, before it ends.
    pub fn note_stop(&self) -> Option<()> {
        let process = self.process.as_ref()?;
        self.within(process, async {
            tokio::select! {
                biased;
                () = self.crash_switch.crashed() => None,
                outcome = process.daemon.note_stop() => outcome.ok(),
            }
        })
    }

    pub fn flush(&self) -> Result<(), tidemark_store::Error> {
        self.store.flush()
    }

    fn advance_clouds(&self, until: DateTime<Utc>) {
        self.neighbour
            .iter()
            .chain([&self.cloud])
            .for_each(|cloud| cloud.lock().advance(until));
    }

    fn within<T>(&self, process: &Process, work: impl Future<Output = T>) -> T {
        process.system.block_on(async {
            let outcome = work.await;
            assert!(
                !self.crash_switch.is_spinning(),
                "the daemon calls or commits without end at {}",
                process.clock.instant()
            );
            self.advance_clouds(process.clock.instant());
            outcome
        })
    }
}

#[expect(clippy::panic, reason = "no caller can go on with a daemon that hangs")]
async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    match tokio::time::timeout(LONGEST_WAIT, work).await {
        Ok(outcome) => outcome,
        Err(_) => panic!("{what} has not ended after {LONGEST_WAIT:?} of simulated time"),
    }
}
