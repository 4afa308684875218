//! Jobs on a site's servers: one at a time on each, taken at the start of a minute.

use std::time::Duration;

use super::server::Status;
use super::timeline::Event;
use super::worker::Job;
use super::{Cloud, CutOff, NoSuch, Period, seconds, utc};

#[derive(Clone, Copy, Debug)]
pub struct Jobs {
    /// Most are much shorter.
    pub longest_minutes: u32,
    /// A server that was made through the API switches itself off after one.
    pub are_last: bool,
}

/// From 0 to 1, and the same for the same server and minute.
fn chance(server: u64, time: i64, salt: u64) -> f64 {
    fastrand::Rng::with_seed(server << 40 ^ time as u64 ^ salt << 32).f64()
}

impl Cloud {
    pub fn give_job(&mut self, server: &str, length: Duration) -> Result<(), NoSuch> {
        let id = self.server_mut(server)?.id;
        self.begin_job(id, self.now + seconds(length));
        Ok(())
    }

    pub(super) fn begin_job(&mut self, id: u64, ends: i64) {
        let began = self.now;
        if let (Some(server), Some(record)) =
            (self.servers.get_mut(&id), self.record.servers.get_mut(&id))
        {
            server.worker.jobs.push(Job { began, ends });
            record.jobs.push(Period {
                from: utc(began),
                until: Some(utc(ends)),
            });
        }
    }

    /// What the server answers in place of its number of jobs. It then has no series either.
    pub fn set_jobs_answer(
        &mut self,
        server: &str,
        answer: Option<&'static str>,
    ) -> Result<(), NoSuch> {
        self.server_mut(server)?.worker.answer = answer;
        Ok(())
    }

    /// Each of these servers that is free takes a job, the more likely the larger its `share`.
    pub(crate) fn hand_out_jobs(&mut self, jobs: Jobs, servers: &[u64], share: f64) {
        let now = self.now;
        for id in servers {
            let is_own = self.record.servers.get(id).is_none_or(|it| it.own);
            let Some(server) = self.servers.get(id) else {
                continue;
            };
            let is_last = jobs.are_last && !is_own;
            let has_had_one = is_last && !server.worker.jobs.is_empty();
            if server.has_job(now) || has_had_one || chance(*id, now, 0) * 4.0 >= share {
                continue;
            }
            let length = chance(*id, now, 1).powi(4) * f64::from(jobs.longest_minutes) * 60.0;
            let ends = now + 10 + length as i64;
            self.begin_job(*id, ends);
            if is_last {
                self.timeline
                    .schedule(ends, Event::Status(*id, Status::Off));
            }
        }
    }

    /// The server is being stopped through the API.
    pub(crate) fn cut_off_job(&mut self, id: u64) {
        let running = self.servers.get(&id).filter(|it| it.has_job(self.now));
        if let (Some(job), Some(record)) = (
            running.and_then(|it| it.worker.jobs.last()),
            self.record.servers.get_mut(&id),
        ) {
            record.job_cut_off.get_or_insert(CutOff {
                began: utc(job.began),
                at: utc(self.now),
            });
        }
    }
}
