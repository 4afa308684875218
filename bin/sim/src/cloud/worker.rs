//! The program that takes a server's jobs: how it is told to stop, and when it exits.

use std::time::Duration;

use super::server::{Server, Status};
use super::{Cloud, NoSuch, Period, Site, seconds, utc};

/// From being told to stop, or from the end of its last job, until a worker has exited.
const EXIT_SECONDS: i64 = 3;

#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub began: i64,
    pub ends: i64,
}

#[derive(Default)]
pub(crate) struct Worker {
    /// The latest last.
    pub jobs: Vec<Job>,
    /// What it answers in place of its number of jobs.
    pub answer: Option<&'static str>,
    /// Since `POST /drain`, which nothing undoes.
    pub draining_since: Option<i64>,
    /// Since a hook stopped it, which another hook can undo.
    stopped_since: Option<i64>,
    exits_when_told: bool,
    lag_seconds: i64,
    /// Its server switches itself off before it takes a job.
    pub exits_early: bool,
}

impl Worker {
    pub fn at(site: &Site) -> Self {
        Self {
            exits_when_told: site.workers_exit,
            lag_seconds: seconds(site.busy_lag),
            ..Self::default()
        }
    }

    pub fn on_a_new_disk(&self) -> Self {
        Self {
            exits_when_told: self.exits_when_told,
            lag_seconds: self.lag_seconds,
            ..Self::default()
        }
    }

    pub fn told_to_stop(&self) -> Option<i64> {
        let times = self.draining_since.into_iter().chain(self.stopped_since);
        times.min()
    }

    fn had_job(&self, at: i64) -> bool {
        let latest = self.jobs.iter().rfind(|job| job.began <= at);
        latest.is_some_and(|job| at < job.ends)
    }

    pub fn has_exited(&self, at: i64) -> bool {
        let told = self.told_to_stop().filter(|_| self.exits_when_told);
        let done = told.map(|told| self.jobs.last().map_or(told, |job| job.ends.max(told)));
        done.is_some_and(|done| done + EXIT_SECONDS <= at)
    }

    pub fn reported_jobs(&self, now: i64) -> u8 {
        self.had_job(now - self.lag_seconds).into()
    }

    /// The series outlives the worker by as long as it lags.
    pub fn has_series(&self, now: i64) -> bool {
        self.answer.is_none() && !self.has_exited(now - self.lag_seconds)
    }
}

impl Server {
    pub fn has_job(&self, now: i64) -> bool {
        self.status == Status::Running && self.worker.had_job(now)
    }

    pub fn refuses_connections(&self, now: i64) -> bool {
        self.status == Status::Running && self.worker.has_exited(now)
    }
}

impl Cloud {
    /// As a `before_remove` hook does: the worker finishes its job, and takes no other.
    pub fn stop_worker(&mut self, server: &str) -> Result<(), NoSuch> {
        let now = self.now;
        let server = self.server_mut(server)?;
        server.worker.stopped_since.get_or_insert(now);
        let id = server.id;
        self.sync_worker(id);
        Ok(())
    }

    /// As a `before_serve` hook does. It does not undo a drain call.
    pub fn start_worker(&mut self, server: &str) -> Result<(), NoSuch> {
        let server = self.server_mut(server)?;
        server.worker.stopped_since = None;
        let id = server.id;
        self.sync_worker(id);
        self.hand_out_queued();
        Ok(())
    }

    pub(crate) fn drain_worker(&mut self, id: u64) {
        if let (Some(server), Some(record)) =
            (self.servers.get_mut(&id), self.record.servers.get_mut(&id))
        {
            server.worker.draining_since.get_or_insert(self.now);
            record.drain_called.get_or_insert(utc(self.now));
        }
        self.sync_worker(id);
    }

    /// As `poweroff` on the server does.
    pub fn switch_itself_off(&mut self, server: &str) -> Result<(), NoSuch> {
        let id = self.server_mut(server)?.id;
        self.set_status(id, Status::Off);
        Ok(())
    }

    /// Servers that are created from now on switch themselves off this long after they run.
    pub fn set_early_exit(&mut self, after: Option<Duration>) {
        self.early_exit = after;
    }

    fn sync_worker(&mut self, id: u64) {
        if let (Some(server), Some(record)) =
            (self.servers.get(&id), self.record.servers.get_mut(&id))
        {
            let is_told = server.worker.told_to_stop().is_some();
            Period::follow(&mut record.told_to_stop, is_told, utc(self.now));
        }
    }
}
