use actix::{Actor, Context, Handler, Message};
use tidemark_engine::Project;
use tidemark_events::{Event, Pool, ProjectName, WarningKind};
use tidemark_hetzner::{Error, Handling, Meter, RateLimit};

use super::credentials::{Credentials, Key};
use super::pool::Bucket;
use super::shortage::Shortage;
use super::turns::Turns;
use super::{BudgetLevels, BudgetStatus, PlannedRead, Purpose, Reports};
use crate::timekeeper::Sighting;
use crate::{Environment, ProjectPlan};

/// Hetzner's defaults, until the headers say otherwise.
const GENERAL_LIMIT: u32 = 3600;
const ACTION_LIMIT: u32 = 7200;

pub(super) struct Run(pub Box<dyn FnOnce(&mut BudgetActor) + Send>);

impl Message for Run {
    type Result = ();
}

/// The outcome of a call.
pub(super) struct Spent {
    pub meter: Meter,
    pub rate_limit: Option<RateLimit>,
    pub date: Option<Sighting>,
    pub error: Option<Error>,
    pub fingerprint: String,
}

pub(super) struct BudgetActor {
    name: ProjectName,
    plan: ProjectPlan,
    environment: Environment,
    reports: Option<Reports>,
    general: Bucket,
    action: Bucket,
    /// Until an answer shows a pool's level, the levels are guesses and are not shown.
    has_heard_of_a_pool: bool,
    turns: Turns,
    shortage: Shortage,
    credentials: Credentials,
    token_trouble: Option<String>,
}

impl Actor for BudgetActor {
    type Context = Context<Self>;
}

impl Handler<Run> for BudgetActor {
    type Result = ();

    fn handle(&mut self, Run(work): Run, _: &mut Context<Self>) {
        work(self);
    }
}

impl BudgetActor {
    pub fn new(
        name: ProjectName,
        plan: ProjectPlan,
        known: &Project,
        environment: Environment,
        reports: Option<Reports>,
    ) -> Result<Self, String> {
        let now = environment.clock.now();
        let mut credentials = Credentials::new(
            Key::read(&plan, &environment.transport)?,
            known.accepted_token.clone(),
        );
        if reports.is_none() {
            credentials.accept();
        }
        Ok(Self {
            general: Bucket::new(GENERAL_LIMIT, known.general_paused_since.is_some(), now),
            action: Bucket::new(ACTION_LIMIT, known.actions_paused_since.is_some(), now),
            has_heard_of_a_pool: false,
            turns: Turns::default(),
            shortage: Shortage::new(known.warnings.get(WarningKind::BudgetSpent)),
            token_trouble: known.token_trouble.clone(),
            credentials,
            name,
            plan,
            environment,
            reports,
        })
    }

    /// Grants one call. A token that is not yet accepted may only read the inventory, because with
    /// another project's token every server would look deleted.
    pub fn grant(&mut self, pool: Pool, purpose: Purpose) -> Result<Key, Error> {
        let (reserve, now) = (self.plan.reserve, self.environment.clock.now());
        if !self.credentials.is_accepted() && purpose != Purpose::Inventory {
            return Err(Error::UntrustedToken);
        }
        let steady = self.environment.clock.steady();
        let is_granted = self.bucket(pool).take(purpose, reserve, now, steady);
        match (pool, is_granted) {
            (Pool::General, true) => self.shortage.note_call(self.general.level, now),
            // A refused `History` read raises no warning, because it is meant to wait for a fuller
            // pool.
            (Pool::General, false) if purpose != Purpose::History => self.note_put_off(),
            _ => {}
        }
        is_granted
            .then(|| self.credentials.key.clone())
            .ok_or(Error::NoBudget)
    }

    fn note_put_off(&mut self) {
        if let Some(event) = self.shortage.note_put_off(self.general.level) {
            self.report(event);
        }
    }

    pub fn settle(&mut self, pool: Pool, spent: Option<Spent>) {
        self.bucket(pool).give_back();
        let Some(spent) =
            spent.filter(|spent| spent.fingerprint == self.credentials.key.fingerprint)
        else {
            return;
        };
        if let (Some(reports), Some(date)) = (&self.reports, spent.date)
            && let Some(step) = reports.timekeeper.hear(&self.name, date)
        {
            reports.journal.note_step(step);
        }
        let handling = spent.error.as_ref().map(Error::handling);
        if let (Some(Handling::BadToken), Some(error)) = (handling, &spent.error) {
            if self.token_trouble.is_none() {
                self.reject_token(error.to_string());
            }
            return self.read_token_again();
        }
        let general_limit =
            Some(self.general.level.limit).filter(|limit| *limit != self.action.level.limit);
        let is_general = spent.meter == Meter::LikelyAction
            && spent
                .rate_limit
                .is_some_and(|it| Some(it.limit) == general_limit);
        let limited = handling == Some(Handling::RateLimited);
        let pool = if is_general { Pool::General } else { pool };
        // A failure without headers says nothing of the pool, so it cannot end a pause.
        let tells_of_the_pool = limited || spent.rate_limit.is_some() || handling.is_none();
        self.has_heard_of_a_pool |= tells_of_the_pool;
        if tells_of_the_pool || !self.bucket(pool).low {
            self.update(pool, |bucket, reserve, now| {
                bucket.settle(spent.rate_limit, limited, reserve, now)
            });
        }
    }

    /// Asked once, at the start of each round of polling.
    pub fn status(&mut self) -> BudgetStatus {
        if let Some(event) = self.shortage.note_round() {
            self.report(event);
        }
        self.update(Pool::Action, Bucket::trust_the_refill);
        BudgetStatus {
            fingerprint: self.credentials.key.fingerprint.clone(),
            uncertain: self.general.low
                || !self.credentials.is_accepted()
                || self.token_trouble.is_some(),
            limit: self.general.level.limit,
        }
    }

    pub fn heard_limits(&mut self) -> (Option<u32>, Option<u32>) {
        (self.general.heard_limit, self.action.heard_limit)
    }

    pub fn general_level(&mut self) -> super::PoolLevel {
        self.general.level
    }

    pub fn allot(&mut self, planned_reads: Vec<PlannedRead>) -> Vec<PlannedRead> {
        let now = self.environment.clock.now();
        let planned = planned_reads.len();
        let granted = self.turns.grant(planned_reads, |purpose| {
            self.general.room(purpose, self.plan.reserve, now)
        });
        if granted.len() < planned {
            self.note_put_off();
        }
        granted
    }

    pub fn vouch(&mut self, fingerprint: &str, sees_the_project: bool) -> bool {
        if fingerprint != self.credentials.key.fingerprint {
            return false;
        }
        let was_accepted = self.credentials.is_accepted();
        if !was_accepted && !sees_the_project {
            self.reject_token(
                "it sees none of this project's servers and load balancers, so it is another \
                 project's"
                    .into(),
            );
            self.credentials.refuse();
            self.read_token_again();
            return false;
        }
        self.credentials.accept();
        if !self.credentials.is_falling_back()
            && (self.token_trouble.take().is_some() || !was_accepted)
        {
            self.report(Event::TokenAccepted {
                fingerprint: fingerprint.to_owned(),
            });
        }
        true
    }

    pub fn reconfigure(&mut self, plan: ProjectPlan) {
        self.plan = plan;
        self.read_token_again();
    }

    fn read_token_again(&mut self) {
        match Key::read(&self.plan, &self.environment.transport) {
            Ok(key) => self.credentials.try_key(key),
            Err(cause) => tracing::warn!(project = %self.name, "{cause}"),
        }
    }

    fn reject_token(&mut self, cause: String) {
        if self.token_trouble.replace(cause.clone()).as_ref() != Some(&cause) {
            self.report(Event::TokenRejected { cause });
        }
    }

    fn bucket(&mut self, pool: Pool) -> &mut Bucket {
        match pool {
            Pool::General => &mut self.general,
            Pool::Action => &mut self.action,
        }
    }

    fn update(&mut self, pool: Pool, change: impl FnOnce(&mut Bucket, u32, tidemark_events::Time)) {
        let (reserve, now) = (self.plan.reserve, self.environment.clock.now());
        let bucket = self.bucket(pool);
        let was_paused = bucket.level.paused;
        change(bucket, reserve, now);
        match (was_paused, bucket.level.paused) {
            (false, true) => {
                self.report(Event::RateLimitHit { pool });
                if pool == Pool::General {
                    self.note_put_off();
                }
            }
            (true, false) => self.report(Event::RateLimitCleared { pool }),
            _ => {}
        }
        if let Some(Reports { views, .. }) =
            self.reports.as_ref().filter(|_| self.has_heard_of_a_pool)
        {
            views.running.levels.insert(
                self.name.clone(),
                BudgetLevels {
                    general: self.general.level,
                    action: self.action.level,
                },
            );
        }
    }

    fn report(&self, event: Event) {
        if let Some(Reports { journal, .. }) = &self.reports {
            journal.note(&self.name, event);
        }
    }
}
