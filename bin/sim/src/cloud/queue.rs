//! A site's queue: jobs that wait in order until one of its workers is free.

use std::time::Duration;

use chrono::{DateTime, Utc};

use serde_json::json;

use super::api::answer::{bytes, text};
use super::record::QueuedJob;
use super::server::Status;
use super::timeline::Event;
use super::{Cloud, NoSuch, QueryFault, Reply, seconds, utc};

/// A site's queue answers under this path and its name, on the API's own host.
pub const QUEUE_PATH: &str = "/queues/";

impl Cloud {
    pub fn enqueue(
        &mut self,
        site: &str,
        at: DateTime<Utc>,
        length: Duration,
    ) -> Result<(), NoSuch> {
        let arrival = Event::JobArrives(self.site_index(site)?, seconds(length));
        self.timeline.schedule(at.timestamp(), arrival);
        self.advance(self.now());
        Ok(())
    }

    pub(super) fn take_job_in(&mut self, site: usize, seconds: i64) {
        self.sites[site].waiting.push_back(self.record.queued.len());
        self.record.queued.push(QueuedJob {
            arrived: utc(self.now),
            seconds,
            began: None,
            server: None,
        });
        self.hand_out_queued();
    }

    /// As when their pipeline is cancelled.
    pub fn drop_waiting_jobs(&mut self, site: &str) -> Result<(), NoSuch> {
        let index = self.site_index(site)?;
        self.sites[index].waiting.clear();
        Ok(())
    }

    pub(super) fn hand_out_queued(&mut self) {
        for index in 0..self.sites.len() {
            let state = &self.sites[index];
            if state.waiting.is_empty() {
                continue;
            }
            let takes_one_job = state.site.jobs.is_some_and(|it| it.are_last);
            let mut free = self.serving(state);
            free.retain(|it| !it.has_job(self.now) && !it.worker.exits_early);
            free.retain(|it| !takes_one_job || it.worker.jobs.is_empty());
            for id in free.iter().map(|it| it.id).collect::<Vec<_>>() {
                let Some(next) = self.sites[index].waiting.pop_front() else {
                    break;
                };
                let job = &mut self.record.queued[next];
                (job.began, job.server) = (Some(utc(self.now)), Some(id));
                let ends = self.now + job.seconds;
                self.begin_job(id, ends);
                let then = match takes_one_job {
                    true => Event::Status(id, Status::Off),
                    false => Event::WorkerFree,
                };
                self.timeline.schedule(ends, then);
            }
        }
    }

    pub(crate) fn ask_queue(&mut self, site: &str) -> Reply {
        let Some(state) = self.sites.iter().find(|it| it.site.name == site) else {
            return Reply::at_once(Some(text(404, "no such queue\n")));
        };
        let servers = self.servers.values();
        let running = servers
            .filter(|it| state.labels(it) && it.has_job(self.now))
            .count();
        let waiting = state.waiting.len();
        let total = match self.query_fault {
            None => json!(waiting + running),
            Some(QueryFault::Dropped) => return Reply::at_once(None),
            Some(QueryFault::TooSlow) => return Reply::after(Duration::from_secs(120), None),
            Some(QueryFault::Failed | QueryFault::Partial) => {
                return Reply::at_once(Some(text(503, "0")));
            }
            Some(QueryFault::NoValue) => json!(null),
            Some(QueryFault::TwoValues) => json!([0, 0]),
            Some(QueryFault::NotANumber) => json!("NaN"),
            Some(QueryFault::Negative) => json!(-1),
        };
        if self.query_fault.is_none() && self.scenario.record_reads {
            self.record
                .queue_answers
                .push((utc(self.now), waiting + running));
        }
        let counts = json!({ "waiting": waiting, "running": running, "total": total });
        Reply::at_once(Some(bytes(
            200,
            "application/json",
            counts.to_string().into_bytes(),
        )))
    }
}
