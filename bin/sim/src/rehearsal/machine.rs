//! The runtime with its paused clock, and the simulated processes on it.

use std::future::pending;
use std::sync::Arc;

use actix::{System, SystemRunner};
use chrono::{DateTime, Utc};
use tidemark_actors::{Daemon, SimulatedClock};
use tokio::task::LocalSet;

use super::Pair;

/// Dropping it is a crash: every task ends where it stands.
pub(super) struct Process {
    pub daemon: Daemon,
    pub tasks: LocalSet,
}

pub(super) struct Machine {
    pub clock: Arc<SimulatedClock>,
    /// One for each host.
    pub processes: Vec<Option<Process>>,
    pub pair: Option<Arc<Pair>>,
    system: SystemRunner,
}

impl Machine {
    #[expect(
        clippy::expect_used,
        reason = "a runtime without I/O needs nothing of the system"
    )]
    pub fn starting_at(now: DateTime<Utc>) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build();
        let system = System::with_tokio_rt(|| runtime.expect("a runtime of timers alone"));
        let clock = Arc::new(system.block_on(async { SimulatedClock::starting_at(now) }));
        Self {
            clock,
            processes: vec![None],
            pair: None,
            system,
        }
    }

    /// The processes run for as long as the work takes.
    pub fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.system.block_on(async {
            tokio::select! {
                biased;
                outcome = work => outcome,
                never = self.drive(0) => match never {},
                never = self.drive(1) => match never {},
            }
        })
    }

    async fn drive(&self, host: usize) -> std::convert::Infallible {
        let Some(Some(process)) = self.processes.get(host) else {
            return pending().await;
        };
        let Some(pair) = &self.pair else {
            return process.tasks.run_until(pending()).await;
        };
        loop {
            pair.thawing(host).await;
            tokio::select! {
                biased;
                () = pair.freezing(host) => {}
                () = process.tasks.run_until(pending()) => {}
            }
        }
    }

    /// An actor needs its runtime even as it is dropped.
    pub fn discard<T>(&self, tasks: T) {
        self.system.block_on(async { drop(tasks) });
    }

    pub fn kill(&mut self, host: usize) {
        let process = self.processes[host].take();
        self.discard(process);
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        let processes = std::mem::take(&mut self.processes);
        self.discard(processes);
    }
}
