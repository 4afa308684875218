//! One poller for each project. Every minute it starts a read of each source of each group, and
//! turns answers, and failures to answer, into events. It decides nothing.

mod busy;
mod hetzner_metrics;
pub(crate) mod inventory;
mod node_exporter;
mod own_metrics;
mod queues;
mod readings;
mod round;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, AsyncContext, Context};
use tidemark_engine::load::polling::POLL_SECOND;
use tidemark_engine::load::queue::READ_EVERY;
use tidemark_events::{GroupName, Minute, ProjectName, Time};
use tokio::sync::{Mutex, Semaphore};

use crate::blueprint::Refresh;
use crate::budget::Budget;
use crate::journal::Journal;
use crate::{Environment, Views};

/// Limits connections: every read takes one, and all of a project's servers are due in one second.
const SERVER_READS_AT_ONCE: usize = 16;

/// What the reads of one project share.
pub(crate) struct Polling {
    project: ProjectName,
    environment: Environment,
    budget: Budget,
    journal: Journal,
    views: Arc<Views>,
    /// Locked while the inventory is being read, so that a slow read does not overlap with the
    /// next.
    survey: Mutex<inventory::Progress>,
    /// Limits only the reads of servers' metrics, so that slow ones delay no other read.
    server_reads: Semaphore,
    refresh: RefCell<Refresh>,
    /// The groups whose history has been asked for since the start.
    warmed: RefCell<BTreeSet<GroupName>>,
    /// The groups whose `busy` is being read.
    asking_for_jobs: RefCell<BTreeSet<GroupName>>,
    watches: own_metrics::Watches,
    /// Counts the rounds of reads between minutes. `finished_listed_in` is the last round that
    /// looked for finished servers.
    queue_round: Cell<u64>,
    finished_listed_in: Mutex<u64>,
}

pub(crate) struct Poller {
    polling: Rc<Polling>,
    last_round: Option<Minute>,
    clock_steps: u32,
}

impl Poller {
    pub fn spawn(
        project: ProjectName,
        environment: Environment,
        budget: Budget,
        journal: Journal,
        views: Arc<Views>,
    ) {
        let polling = Polling {
            project,
            environment,
            budget,
            journal,
            views,
            survey: Default::default(),
            server_reads: Semaphore::new(SERVER_READS_AT_ONCE),
            refresh: Default::default(),
            warmed: Default::default(),
            asking_for_jobs: Default::default(),
            watches: Default::default(),
            queue_round: Default::default(),
            finished_listed_in: Default::default(),
        };
        Self {
            polling: Rc::new(polling),
            last_round: None,
            clock_steps: 0,
        }
        .start();
    }

    fn tick(&mut self, context: &mut Context<Self>) {
        let clock = &self.polling.environment.clock;
        let now = clock.now();
        let is_due = now >= now.minute().second(POLL_SECOND);
        if std::mem::replace(&mut self.clock_steps, clock.steps()) != clock.steps() {
            // The clock stepped, so everything planned by the old time is redone, as after a start.
            self.last_round = None;
            self.polling.refresh.take();
            self.polling.warmed.take();
            self.polling.watches.forget_all();
        }
        if is_due && self.last_round < Some(now.minute()) {
            let is_first = self.last_round.replace(now.minute()).is_none();
            actix::spawn(round::run(self.polling.clone(), now.minute(), is_first));
        }
        let mut next = (now.minute() + u32::from(is_due)).second(POLL_SECOND);
        if queues::read_all(&self.polling) {
            let every = i64::from(READ_EVERY.0);
            next = Time((now.0.div_euclid(every) + 1) * every);
        }
        context.run_later(clock.time_until(next), Self::tick);
    }
}

impl Actor for Poller {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.tick(context);
    }
}
