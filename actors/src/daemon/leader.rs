//! The leader actor of a daemon on a shared log. It follows the log, takes the lease when it is
//! free, and runs a term while it holds the lease. The store decides who gets the lease.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tidemark_events::{Event, Span, Warning};
use tidemark_store::{Epoch, Error, SharedStore};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::term::Opening;
use super::{Process, Role, StartError};
use crate::timekeeper::Sighting;
use crate::{Admission, admission, preflight};

const RENEWALS_PER_LEASE: u32 = 5;
/// A daemon stops acting when this share of its lease is gone. The rest allows for clocks that run
/// at different speeds, and for a call that is just being sent.
const TRUSTED_SHARE: f64 = 0.8;
/// The shortest pause after a failure, since each retry opens a new connection.
const LEAST_PAUSE_AFTER_TROUBLE: Duration = Duration::from_secs(1);
const BETWEEN_TESTS_OF_ADMISSION: Span = Span(20);

/// How a daemon takes part in a shared log.
#[derive(Clone)]
pub struct Membership {
    pub store: Arc<dyn SharedStore>,
    /// This daemon's id. It survives a restart, and no other daemon has it.
    pub id: String,
    /// Where the other daemons reach this one.
    pub address: String,
    pub lease: Duration,
    /// The time between a follower's reads of the log.
    pub poll: Duration,
    /// The result of the admission check at the start.
    pub admission: Admission,
}

pub(super) struct Leader {
    process: Rc<Process>,
    membership: Membership,
    /// The epoch whose lease this daemon has taken, and not given back.
    held: Cell<Option<Epoch>>,
    /// Gets the outcome of the first round, because an error at the start ends the process.
    started: Cell<Option<oneshot::Sender<Result<(), StartError>>>>,
    last_look: Cell<Option<Instant>>,
    admission: RefCell<Admission>,
    last_failed_claim: Cell<Option<Instant>>,
}

impl Leader {
    pub fn new(
        process: Rc<Process>,
        membership: Membership,
        started: oneshot::Sender<Result<(), StartError>>,
    ) -> Self {
        process.environment.lease.end();
        let mut standing = process.views.standing();
        (standing.role, standing.address) = (Role::Follower, Some(membership.address.clone()));
        drop(standing);
        Self {
            process,
            admission: membership.admission.clone().into(),
            membership,
            held: None.into(),
            started: Some(started).into(),
            last_look: None.into(),
            last_failed_claim: None.into(),
        }
    }

    /// Ends only on a fault of the log itself, or with `None` on a start that failed.
    pub async fn run(&self) -> Option<Error> {
        tokio::select! {
            biased;
            failure = self.take_part() => failure,
            Err(refusal) = self.await_admission() => Some(refusal),
        }
    }

    /// Repeats the admission check until it is granted. Meanwhile another installation may fill an
    /// empty log, or Hetzner may become reachable.
    async fn await_admission(&self) -> Result<(), Error> {
        while *self.admission.borrow() != Admission::Granted {
            let clock = &self.process.environment.clock;
            clock.sleep(BETWEEN_TESTS_OF_ADMISSION).await;
            self.test_admission().await?;
        }
        Ok(())
    }

    async fn test_admission(&self) -> Result<(), Error> {
        if *self.admission.borrow() == Admission::Granted {
            return Ok(());
        }
        let (plan, state) = (
            self.process.plan.borrow().clone(),
            self.process.views.state(),
        );
        let found = admission(&plan, &state, false, &self.process.environment).await?;
        if found == Admission::Granted {
            self.membership.store.enrol()?;
        }
        // This daemon may have begun to lead meanwhile, which grants admission.
        if *self.admission.borrow() != Admission::Granted {
            self.admission.replace(found);
        }
        Ok(())
    }

    fn may_lead(&self) -> bool {
        !matches!(*self.admission.borrow(), Admission::Postponed(_))
    }

    async fn take_part(&self) -> Option<Error> {
        let Membership { lease, poll, .. } = self.membership;
        let mut is_start = true;
        loop {
            let outcome = self.round(std::mem::take(&mut is_start)).await;
            let has_led = self.held.get().is_some();
            self.resign().await;
            // A former leader waits longer, so that another daemon gets the first try. What ended
            // this term may not affect that daemon.
            let mut pause = if has_led {
                lease / RENEWALS_PER_LEASE
            } else {
                poll
            };
            match (outcome, self.started.take()) {
                (Ok(()) | Err(StartError::Store(Error::Fenced)), started) => {
                    if let Some(started) = started {
                        let _ = started.send(Ok(()));
                    }
                }
                (Err(error), Some(started)) => {
                    let _ = started.send(Err(error));
                    return None;
                }
                (Err(StartError::Store(error)), None) if error.is_lasting() => return Some(error),
                (Err(error), None) => {
                    self.note_trouble(Some(error.to_string()));
                    pause = match has_led {
                        true => lease,
                        false => poll.max(LEAST_PAUSE_AFTER_TROUBLE),
                    };
                }
            }
            sleep(pause).await;
        }
    }

    /// Reads the log once, and runs a whole term if the lease is free.
    async fn round(&self, is_start: bool) -> Result<(), StartError> {
        let Membership {
            store,
            address,
            lease: length,
            ..
        } = &self.membership;
        let leader = self.catch_up().await?;
        // Keeps the store's error on show: a claim that timed out may still have taken the lease.
        let failed = self.last_failed_claim.get();
        if leader.as_ref() == Some(address) && failed.is_some_and(|it| it.elapsed() < *length) {
            return Ok(());
        }
        if leader.is_some() || !self.may_lead() {
            self.note_trouble(None);
            return Ok(());
        }
        let asked = self.process.environment.clock.uptime();
        let claimed = store.claim(address.clone(), *length).await;
        self.last_failed_claim
            .set(claimed.is_err().then(Instant::now));
        let Some(epoch) = claimed? else {
            return Ok(self.catch_up().await.map(drop)?);
        };
        self.note_trouble(None);
        self.held.set(Some(epoch));
        self.trust_lease_from(asked);
        tokio::select! {
            biased;
            outcome = self.keep_lease(epoch) => Ok(outcome?),
            outcome = self.lead(epoch, is_start) => outcome,
        }
    }

    /// Applies the new commits to the views, and returns the leader's address.
    async fn catch_up(&self) -> Result<Option<String>, Error> {
        let (store, views) = (&self.membership.store, &self.process.views);
        let earlier_look = self.last_look.replace(None);
        let looked = Instant::now();
        let leadership = store
            .look()
            .await
            .inspect_err(|_| views.standing().leader = None)?;
        let (head, mut newest) = (store.log().head(), None);
        loop {
            let next = views.whole().seq + 1;
            if next > head {
                break;
            }
            let commits = store.read(next).await?;
            if commits.first().is_none_or(|it| it.first != next) {
                return Err(Error::missing(next));
            }
            for commit in commits {
                views.apply(&commit);
                newest = Some(commit.at);
            }
        }
        self.last_look.set(Some(looked));
        if let (Some(at), Some(after)) = (newest, earlier_look) {
            let sighting = Sighting {
                time: at.utc(),
                after,
                before: Instant::now(),
            };
            self.process.timekeeper.follow_leader(sighting);
        }
        self.process.compare_files();
        self.process.show_projects();
        let mut standing = views.standing();
        (standing.leader, standing.epoch) = (leadership.leader.clone(), leadership.epoch.0);
        Ok(leadership.leader)
    }

    /// Runs a term, which ends when the journal stops.
    async fn lead(&self, epoch: Epoch, is_start: bool) -> Result<(), StartError> {
        // Catches up again, because the last leader could append until the claim fenced it.
        self.catch_up().await?;
        self.test_admission().await?;
        if !self.may_lead() {
            return Ok(());
        }
        let opening = Opening {
            epoch,
            is_start,
            events: vec![Event::LeaderChanged {
                leader: self.membership.address.clone(),
                epoch: epoch.0,
                version: env!("CARGO_PKG_VERSION").into(),
            }],
            objection: self.objection_to_the_file(is_start).await?,
        };
        let alarm = self.process.begin_term(opening).await?;
        self.admission.replace(Admission::Granted);
        self.process.compare_files();
        self.process.views.standing().role = Role::Leader;
        if let Some(started) = self.started.take() {
            let _ = started.send(Ok(()));
        }
        Err(alarm.await.unwrap_or(Error::Fenced).into())
    }

    /// The warning to raise if the file is not to be applied. A takeover goes on without a file
    /// that fails its checks, since nobody may be there to fix it.
    async fn objection_to_the_file(&self, is_start: bool) -> Result<Option<Warning>, StartError> {
        let (plan, state) = (
            self.process.plan.borrow().clone(),
            self.process.views.state(),
        );
        if state
            .files
            .is_superseded(&plan.fingerprint(), &self.membership.id)
        {
            return Ok(Some(Warning::FileDiffers {
                leader: self.membership.address.clone(),
            }));
        }
        match preflight(&plan, &state, &self.process.environment).await {
            Ok(()) => Ok(None),
            Err(error) if is_start || state.groups.is_empty() => Err(error),
            Err(error) => Ok(Some(Warning::ReloadFailed {
                message: error.to_string(),
            })),
        }
    }

    /// Extends the lease, and returns once it may have run out. An expired lease is never resumed.
    async fn keep_lease(&self, epoch: Epoch) -> Result<(), Error> {
        let Membership {
            store,
            lease: length,
            ..
        } = &self.membership;
        let environment = &self.process.environment;
        loop {
            sleep(*length / RENEWALS_PER_LEASE).await;
            if !environment.lease.is_live() {
                return Ok(());
            }
            let asked = environment.clock.uptime();
            match timeout(environment.lease.time_left(), store.renew(epoch, *length)).await {
                Ok(Ok(true)) if environment.lease.is_live() => {
                    self.trust_lease_from(asked);
                    self.note_trouble(None);
                }
                Ok(Err(error)) if error.is_lasting() => return Err(error),
                Ok(Err(error)) => self.note_trouble(Some(error.to_string())),
                Ok(Ok(_)) | Err(_) => return Ok(()),
            }
        }
    }

    /// Counts the lease from before the store was asked, so that it ends here before it ends there.
    fn trust_lease_from(&self, asked: Duration) {
        let trusted = self.membership.lease.mul_f64(TRUSTED_SHARE);
        self.process.environment.lease.hold_until(asked + trusted);
    }

    /// Stops acting, and only then frees the lease, so that another daemon need not wait it out.
    pub async fn resign(&self) {
        let Some(epoch) = self.held.take() else {
            return;
        };
        self.process.environment.lease.end();
        {
            let mut standing = self.process.views.standing();
            (standing.role, standing.leader) = (Role::Follower, None);
        }
        self.process.end_term().await;
        self.last_look.set(None);
        tracing::info!("this daemon no longer leads");
        let _ = self.membership.store.renew(epoch, Duration::ZERO).await;
    }

    fn note_trouble(&self, trouble: Option<String>) {
        let earlier = std::mem::replace(
            &mut self.process.views.standing().store_trouble,
            trouble.clone(),
        );
        match trouble {
            Some(trouble) if earlier.as_ref() != Some(&trouble) => tracing::warn!("{trouble}"),
            None if earlier.is_some() => tracing::info!("the database answers"),
            _ => {}
        }
    }
}
