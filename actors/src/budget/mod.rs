//! The only owner of a project's API budget and token. The client is lent out only in a permit.

mod actor;
mod credentials;
mod pool;
mod shortage;
mod turns;

use std::sync::Arc;

use actix::{Actor, Addr};
use serde::Serialize;
use tidemark_engine::Project;
use tidemark_events::{Pool, ProjectName, Span};
use tidemark_hetzner::{Call, Error, Listing, Meter, calls};
use tokio::time::Instant;

pub use pool::PoolLevel;
pub(crate) use pool::Purpose;
pub(crate) use turns::PlannedRead;

use crate::journal::Journal;
use crate::timekeeper::{Sighting, Timekeeper};
use crate::{Clock, Environment, ProjectPlan, Views};
use actor::{BudgetActor, Run, Spent};
pub(crate) use credentials::Key;

/// How long a `Purpose::Act` call waits before it asks an empty pool again.
const ACT_PATIENCE: Span = Span(2);

#[derive(Clone, Copy, Debug, Serialize)]
pub struct BudgetLevels {
    pub general: PoolLevel,
    pub action: PoolLevel,
}

#[derive(Clone)]
pub(crate) struct Budget {
    actor: Addr<BudgetActor>,
    clock: Arc<dyn Clock>,
}

/// Where a daemon's budget reports what it learns.
pub(crate) struct Reports {
    pub journal: Journal,
    pub views: Arc<Views>,
    pub timekeeper: Arc<Timekeeper>,
}

/// What a round of polling needs to know before it starts.
#[derive(Clone, Default)]
pub(crate) struct BudgetStatus {
    pub fingerprint: String,
    /// Other reads must wait for the inventory, whose first call shows whether they may go ahead.
    pub uncertain: bool,
    pub limit: u32,
}

/// The right to make one call.
struct Permit {
    key: Key,
    pool: Pool,
    actor: Addr<BudgetActor>,
    spent: Option<Spent>,
}

impl Permit {
    async fn spend<T>(&mut self, call: Call<T>) -> Result<T, Error> {
        let (meter, sent) = (call.meter, Instant::now());
        let outcome = self.key.client.send(call).await;
        let error = outcome.result.as_ref().err().cloned();
        self.spent = Some(Spent {
            meter,
            rate_limit: outcome.rate_limit,
            date: outcome.date.map(|time| Sighting {
                time,
                after: sent,
                before: Instant::now(),
            }),
            error,
            fingerprint: self.key.fingerprint.clone(),
        });
        outcome.result
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let (pool, spent) = (self.pool, self.spent.take());
        self.actor
            .do_send(Run(Box::new(move |actor| actor.settle(pool, spent))));
    }
}

impl Budget {
    /// Without `reports` the budget records no event, as in a check that must change nothing.
    pub fn start(
        name: &ProjectName,
        plan: &ProjectPlan,
        known: &Project,
        environment: &Environment,
        reports: Option<Reports>,
    ) -> Result<Self, String> {
        let actor = BudgetActor::new(
            name.clone(),
            plan.clone(),
            known,
            environment.clone(),
            reports,
        )?;
        Ok(Self {
            actor: actor.start(),
            clock: environment.clock.clone(),
        })
    }

    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut BudgetActor) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = tokio::sync::oneshot::channel();
        self.actor
            .do_send(Run(Box::new(move |actor| _ = reply.send(question(actor)))));
        answer.await.ok()
    }

    /// Makes the call. With no budget left, a `Purpose::Act` call waits and any other fails at
    /// once.
    pub async fn call<T>(&self, purpose: Purpose, call: Call<T>) -> Result<T, Error> {
        self.permit(pool_of(&call), purpose)
            .await?
            .spend(call)
            .await
    }

    /// Makes a write now, or returns `None`, because a wait would outdate the checks made before
    /// it.
    pub async fn act_at_once<T>(&self, call: Call<T>) -> Option<Result<T, Error>> {
        let mut permit = self.try_permit(pool_of(&call), Purpose::Act).await?.ok()?;
        Some(permit.spend(call).await)
    }

    /// Reads Hetzner's time with one of the cheapest calls, since every answer has a `Date`.
    pub async fn ask_the_time(&self) -> Option<Sighting> {
        let mut permit = self.permit(Pool::General, Purpose::Inventory).await.ok()?;
        let _ = permit.spend(calls::pricing()).await;
        permit.spent.as_ref()?.date
    }

    async fn permit(&self, pool: Pool, purpose: Purpose) -> Result<Permit, Error> {
        loop {
            match self.try_permit(pool, purpose).await {
                Some(Err(_)) if purpose == Purpose::Act => self.clock.sleep(ACT_PATIENCE).await,
                answer => return answer.unwrap_or(Err(Error::NoBudget)),
            }
        }
    }

    /// `None` once the actor has stopped.
    async fn try_permit(&self, pool: Pool, purpose: Purpose) -> Option<Result<Permit, Error>> {
        let actor = self.actor.clone();
        self.ask(move |budget| {
            budget.grant(pool, purpose).map(|key| Permit {
                key,
                pool,
                actor,
                spent: None,
            })
        })
        .await
    }

    pub async fn list<T>(&self, purpose: Purpose, listing: Listing<T>) -> Result<Vec<T>, Error> {
        listing
            .all(async |page| self.call(purpose, page).await)
            .await
    }

    pub async fn general_level(&self) -> Option<PoolLevel> {
        self.ask(BudgetActor::general_level).await
    }

    /// The hourly limits of the general and the action pool, where an answer has stated them.
    pub async fn heard_limits(&self) -> (Option<u32>, Option<u32>) {
        self.ask(BudgetActor::heard_limits)
            .await
            .unwrap_or_default()
    }

    pub async fn status(&self) -> BudgetStatus {
        self.ask(BudgetActor::status).await.unwrap_or_default()
    }

    /// The reads that may go ahead this minute. Each call still takes its own permit.
    pub async fn allot(&self, planned_reads: Vec<PlannedRead>) -> Vec<PlannedRead> {
        self.ask(|actor| actor.allot(planned_reads))
            .await
            .unwrap_or_default()
    }

    /// Whether an inventory that was read with this token can be trusted.
    pub async fn vouch(&self, fingerprint: String, sees_the_project: bool) -> bool {
        self.ask(move |actor| actor.vouch(&fingerprint, sees_the_project))
            .await
            .unwrap_or(false)
    }

    pub async fn reconfigure(&self, plan: ProjectPlan) {
        self.ask(|actor| actor.reconfigure(plan)).await;
    }
}

fn pool_of<T>(call: &Call<T>) -> Pool {
    match call.meter {
        Meter::General => Pool::General,
        _ => Pool::Action,
    }
}
