//! The passing of time: scheduled changes, and a sample at the start of each minute.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use super::faults::onset::Undo;
use super::server::Status;
use super::{Cloud, Labels, NamedFault};

pub(crate) enum Event {
    Status(u64, Status),
    /// The server sets out for this status, unless it is there already.
    Transition(u64, Status),
    JoinNetwork(u64),
    FirewallApplied(u64),
    /// At this site, and of so many seconds.
    JobArrives(usize, i64),
    WorkerFree,
    /// By its place in the catalogue.
    ImageMade(usize),
    SelectLabels(u64, (usize, Labels)),
    PutBack {
        balancer: u64,
        server: u64,
        private: bool,
    },
    StartFault(NamedFault, Option<i64>),
    EndFault(Undo),
}

#[derive(Default)]
pub(crate) struct Timeline {
    /// By time, then by the order of scheduling.
    events: BTreeMap<(i64, u64), Event>,
    scheduled: u64,
}

impl Timeline {
    pub fn schedule(&mut self, at: i64, event: Event) {
        self.scheduled += 1;
        self.events.insert((at, self.scheduled), event);
    }

    fn pop_due(&mut self, by: i64) -> Option<(i64, Event)> {
        let first = self.events.first_entry()?;
        let at = first.key().0;
        (at <= by).then(|| (at, first.remove()))
    }
}

impl Cloud {
    /// Lets everything happen that is due by `now`. An earlier time changes nothing.
    pub fn advance(&mut self, now: DateTime<Utc>) {
        let (from, to) = (self.now, now.timestamp().max(self.now));
        loop {
            if let Some((at, event)) = self.timeline.pop_due(to.min(self.next_minute)) {
                self.now = self.now.max(at);
                self.apply(event);
            } else if self.next_minute <= to {
                self.now = self.now.max(self.next_minute);
                self.sample_minute(self.next_minute);
                self.next_minute += 60;
            } else {
                break;
            }
        }
        self.now = to;
        if to > from {
            self.bill();
        }
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Status(id, status) => self.set_status(id, status),
            Event::Transition(id, goal) => {
                if self
                    .servers
                    .get(&id)
                    .is_some_and(|server| server.status != goal)
                {
                    let off = goal == Status::Off;
                    self.set_status(
                        id,
                        if off {
                            Status::Stopping
                        } else {
                            Status::Starting
                        },
                    );
                }
            }
            Event::JoinNetwork(id) => {
                self.servers
                    .entry(id)
                    .and_modify(|server| server.in_network = true);
                self.sync_targets();
            }
            Event::PutBack {
                balancer,
                server,
                private,
            } => {
                if let Some(balancer) = self.balancers.get_mut(&balancer) {
                    balancer.direct.insert(server, private);
                }
                self.note_meddling(server);
                self.sync_targets();
            }
            Event::JobArrives(site, seconds) => self.take_job_in(site, seconds),
            Event::ImageMade(index) => self.catalogue.images[index].set_status("available"),
            Event::WorkerFree => self.hand_out_queued(),
            Event::FirewallApplied(id) => self.sync_firewall(id),
            Event::SelectLabels(id, change) => self.select_labels(id, change),
            Event::StartFault(fault, until) => self.begin_named_fault(fault, until),
            Event::EndFault(undo) => self.undo(undo),
        }
    }
}
