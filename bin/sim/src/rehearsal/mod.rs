//! The real actors against the simulated cloud, on a clock that skips idle time.

mod crash_switch;
mod hooks;
mod machine;
mod standby;
mod wire;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use tidemark_actors::{
    Clock, Commands, Daemon, Environment, Plan, Role, SimulatedClock, StartError, preflight,
};
use tidemark_engine::State;
use tidemark_query::clock::Position;
use tidemark_query::replay;
use tidemark_store::{Log, MemoryStore, Store};
use tokio::task::LocalSet;

use crate::cloud::Cloud;
use crash_switch::CrashingStore;
pub use crash_switch::{CrashSwitch, DiskFault};
use hooks::SimulatedRunner;
pub use hooks::{HookFault, HookRecord, HookScript, SimulatedHooks};
use machine::{Machine, Process};
use standby::Link;
pub use standby::{LEASE, Pair};
pub use wire::{SharedCloud, Wire};

/// In simulated time, for a start, a reload or a command. The pollers' timers keep the clock
/// going, so a wait for an answer that never comes would not end by itself.
const LONGEST_WAIT: Duration = Duration::from_secs(6 * 3600);

/// A daemon that hangs or spins makes its methods panic, so that a test fails and does not hang.
pub struct Rehearsal {
    pub cloud: SharedCloud,
    /// The cloud of a second project, at `Wire::NEIGHBOUR`.
    pub neighbour: Option<SharedCloud>,
    /// How far the daemons' clock is ahead of the cloud's.
    pub skew_seconds: Arc<AtomicI64>,
    /// Read at each start and reload.
    pub plan: Plan,
    /// What paths in the plan's groups are relative to.
    pub folder: PathBuf,
    pub crash_switch: Arc<CrashSwitch>,
    pub hooks: SimulatedHooks,
    store: Arc<dyn Store>,
    /// As of the last start. It stands in for a snapshot.
    replayed: Option<State>,
    machine: Machine,
}

struct SkewedClock(Arc<SimulatedClock>, Arc<AtomicI64>);

impl Clock for SkewedClock {
    fn instant(&self) -> DateTime<Utc> {
        self.0.instant() + TimeDelta::seconds(self.1.load(Ordering::Relaxed))
    }

    fn uptime(&self) -> Duration {
        self.0.uptime()
    }
}

impl Rehearsal {
    pub fn new(cloud: Cloud, plan: Plan, store: impl Store + 'static) -> Self {
        Self {
            machine: Machine::starting_at(cloud.now()),
            cloud: SharedCloud::new(cloud),
            neighbour: None,
            skew_seconds: Arc::default(),
            plan,
            folder: PathBuf::new(),
            crash_switch: Arc::default(),
            hooks: SimulatedHooks::default(),
            store: Arc::new(store),
            replayed: None,
        }
    }

    /// Two daemons on one log.
    pub fn with_standby(cloud: Cloud, plan: Plan) -> Self {
        let store = MemoryStore::default();
        let mut rehearsal = Self::new(cloud, plan, store.clone());
        let machine = &mut rehearsal.machine;
        machine.pair = Some(Arc::new(Pair::new(store, machine.clock.clone())));
        machine.processes.push(None);
        rehearsal
    }

    pub fn pair(&self) -> Option<&Pair> {
        self.machine.pair.as_deref()
    }

    pub fn now(&self) -> DateTime<Utc> {
        self.cloud.lock().now()
    }

    pub fn log(&self) -> Arc<dyn Log> {
        self.store.log()
    }

    /// `None` while that host is down or frozen.
    pub fn daemon_on(&self, host: usize) -> Option<&Daemon> {
        let is_frozen = self.pair().is_some_and(|it| it.is_frozen(host, self.now()));
        let process = self.machine.processes.get(host)?.as_ref()?;
        (!is_frozen).then_some(&process.daemon)
    }

    /// The one that leads.
    pub fn daemon(&self) -> Option<&Daemon> {
        let daemon = self.daemon_on(self.acting())?;
        let role = self
            .machine
            .run(async { daemon.commands().standing().role });
        (role == Role::Leader).then_some(daemon)
    }

    /// Whether every host has its process.
    pub fn is_up(&self) -> bool {
        self.machine.processes.iter().all(Option::is_some)
    }

    fn acting(&self) -> usize {
        self.pair().map_or(0, Pair::acting)
    }

    /// For whatever reads the daemon's clock, which runs only inside its runtime.
    pub fn look<T>(&self, look: impl FnOnce(&Daemon) -> T) -> Option<T> {
        let daemon = self.daemon()?;
        Some(self.machine.run(async { look(daemon) }))
    }

    /// Starts each daemon that is down. One that is alone crashes first if it runs.
    pub fn start(&mut self) -> Result<(), StartError> {
        if self.pair().is_none() {
            self.crash();
        }
        for host in 0..self.machine.processes.len() {
            while self.machine.processes[host].is_none() {
                self.recover_from_crash();
                match self.launch(host) {
                    // It exits, and is tried again later, as by systemd.
                    Err(StartError::Store(tidemark_store::Error::Database(_))) => break,
                    outcome => self.machine.processes[host] = outcome?,
                }
            }
        }
        Ok(())
    }

    fn recover_from_crash(&mut self) {
        if self.crash_switch.has_crashed() {
            self.machine.kill(self.acting());
            self.crash_switch.mend();
        }
    }

    /// `None` if the crash switch fires first.
    fn launch(&mut self, host: usize) -> Result<Option<Process>, StartError> {
        self.within(self.sleep_until(self.now()));
        let mut state = self.replay()?;
        if state.seq == 0 {
            state.log_id = format!("{:08x}", (self.now().timestamp() as u32).swap_bytes())
                .as_str()
                .into();
        }
        let store = CrashingStore {
            inner: self.store.clone(),
            crash_switch: self.crash_switch.clone(),
            clock: self.machine.clock.clone(),
        };
        let environment = self.environment(host);
        let starting = async {
            let Some(pair) = self.machine.pair.clone() else {
                preflight(&self.plan, &state, &environment).await?;
                return Daemon::start(&self.plan, state, Arc::new(store), environment).await;
            };
            pair.freeze(host, DateTime::UNIX_EPOCH);
            let membership = Link {
                pair,
                host,
                inner: store,
            }
            .into_membership();
            Daemon::join(&self.plan, state, membership, environment).await
        };
        let tasks = LocalSet::new();
        match self.unless_crashed("a start", tasks.run_until(starting)) {
            Some(Ok(daemon)) => Ok(Some(Process { daemon, tasks })),
            failure => {
                self.machine.discard(tasks);
                failure.transpose().map(|_| None)
            }
        }
    }

    fn replay(&mut self) -> Result<State, tidemark_store::Error> {
        let log = self.log();
        let state = match self.replayed.take() {
            Some(earlier) => replay::fold(&*log, earlier, Position::END, |_, _| {})?,
            None => replay::state(&*log, None)?,
        };
        Ok(self.replayed.insert(state).clone())
    }

    fn environment(&self, host: usize) -> Environment {
        let clock = self.machine.clock.clone();
        let skewed = Arc::new(SkewedClock(clock.clone(), self.skew_seconds.clone()));
        let wire = Wire {
            cloud: self.cloud.clone(),
            neighbour: self.neighbour.clone(),
            clock: clock.clone(),
            crash_switch: self.crash_switch.clone(),
        };
        let (runner, folder) = (
            SimulatedRunner {
                hooks: self.hooks.clone(),
                clock,
                clouds: self
                    .neighbour
                    .iter()
                    .chain([&self.cloud])
                    .cloned()
                    .collect(),
            },
            self.folder.clone(),
        );
        match self.machine.pair.clone() {
            None => {
                Environment::new(skewed, Arc::new(wire), folder).with_hook_runner(Arc::new(runner))
            }
            Some(pair) => {
                let wire = Link {
                    pair: pair.clone(),
                    host,
                    inner: wire,
                };
                let runner = Link {
                    pair,
                    host,
                    inner: runner,
                };
                Environment::new(skewed, Arc::new(wire), folder).with_hook_runner(Arc::new(runner))
            }
        }
    }

    /// Of the daemon that led last.
    pub fn crash(&mut self) {
        self.machine.kill(self.acting());
    }

    /// Lets time pass. If the crash switch fires meanwhile, the daemon crashes and is started
    /// again.
    pub fn pass(&mut self, time: TimeDelta) -> Result<(), StartError> {
        let until = self.now() + time;
        loop {
            let is_running = self.machine.processes.iter().any(Option::is_some);
            self.within(async {
                tokio::select! {
                    biased;
                    () = self.crash_switch.crashed(), if is_running => {}
                    () = self.sleep_until(until) => {}
                }
            });
            if !is_running || !self.crash_switch.has_crashed() {
                return Ok(());
            }
            self.recover_from_crash();
            self.start()?;
        }
    }

    async fn sleep_until(&self, time: DateTime<Utc>) {
        tokio::time::sleep(
            (time - self.machine.clock.instant())
                .to_std()
                .unwrap_or_default(),
        )
        .await;
    }

    /// Every daemon reads the plan, the leader first. `None` if none leads, or it gets stopped.
    pub fn reload(&self) -> Option<Result<(), StartError>> {
        let leader = self.daemon()?;
        let follower = self.daemon_on(1 - self.acting());
        self.unless_crashed("a reload", async {
            let outcome = leader.reload(&self.plan).await;
            leader.note_reload(outcome.as_ref().err().map(ToString::to_string));
            match follower {
                Some(follower) if outcome.is_ok() => follower.reload(&self.plan).await,
                _ => outcome,
            }
        })
    }

    /// Gives an order or changes settings, as the admin API does. `None` if the daemon is or gets
    /// stopped.
    pub fn with_commands<T>(&self, work: impl AsyncFnOnce(Commands) -> T) -> Option<T> {
        let commands = self.daemon()?.commands();
        self.unless_crashed("a command", work(commands))
    }

    /// What a daemon does on SIGTERM, before it ends.
    pub fn note_stop(&self) -> Option<()> {
        self.unless_crashed("a stop", self.daemon()?.stop())?.ok()
    }

    pub fn flush(&self) -> Result<(), tidemark_store::Error> {
        self.store.flush()
    }

    #[expect(clippy::panic, reason = "no caller can go on with a daemon that hangs")]
    fn unless_crashed<T>(&self, what: &str, work: impl Future<Output = T>) -> Option<T> {
        self.within(async {
            tokio::select! {
                biased;
                () = self.crash_switch.crashed() => None,
                outcome = tokio::time::timeout(LONGEST_WAIT, work) => match outcome {
                    Ok(outcome) => Some(outcome),
                    Err(_) => panic!("{what} has not ended after {LONGEST_WAIT:?} of simulated time"),
                },
            }
        })
    }

    fn within<T>(&self, work: impl Future<Output = T>) -> T {
        self.machine.run(async {
            let outcome = work.await;
            let now = self.machine.clock.instant();
            assert!(
                !self.crash_switch.is_spinning(),
                "the daemon calls or commits without end at {now}"
            );
            for cloud in self.neighbour.iter().chain([&self.cloud]) {
                cloud.lock().advance(now);
            }
            outcome
        })
    }
}
