//! What is asked of Hetzner before a drill begins.

use std::time::Duration;

use tidemark_engine::Group;
use tidemark_events::{Blueprint, GroupName, Money};
use tidemark_hetzner::calls;
use tidemark_query::words;

use crate::budget::{Budget, Purpose};
use crate::{Commands, Declined, Stopped, convert};

const LONGEST_FIRST_READ: Duration = Duration::from_secs(40);

impl Commands {
    /// Waits for the first inventory read since the start, because the log's older view may hide
    /// another controller's servers.
    pub(crate) async fn await_first_read(&self, name: &GroupName) {
        let is_tried = || {
            ["inventory_read", "inventory_missed"]
                .iter()
                .any(|kind| self.views.count_of(name, kind) > 0)
        };
        let mut head = self.views.subscribe();
        let _ = tokio::time::timeout(LONGEST_FIRST_READ, async {
            while !is_tried() && head.changed().await.is_ok() {}
        })
        .await;
    }

    pub(crate) async fn price_of_a_drill(&self, name: &GroupName) -> Result<String, Declined> {
        let (budget, blueprint) = (
            self.budget_of(name)?,
            self.look(name, |group| group.setup().blueprint.clone())?,
        );
        let price = match blueprint {
            Some(blueprint) => hourly_price(&budget, &blueprint).await,
            None => None,
        };
        Ok(words::drill::price(
            price
                .as_ref()
                .map(|(price, currency)| (*price, &**currency)),
        ))
    }

    pub(crate) async fn ensure_token_writes(&self, name: &GroupName) -> Result<(), Declined> {
        match self.budget_of(name)?.call(Purpose::Confirmation, calls::write_to_nothing()).await {
            Err(error) if error.meets_every_create() => Err(Declined::NotNow(
                "the project's token is read-only, and a drill creates a server; use a token with read \
                 and write permission".into(),
            )),
            _ => Ok(()),
        }
    }

    fn budget_of(&self, name: &GroupName) -> Result<Budget, Declined> {
        let project = self.look(name, |group: &Group| group.settings().project.clone())?;
        Ok(self.views.running.budget(&project).ok_or(Stopped)?)
    }
}

/// The hourly price of the first choice with its IPv4 address, and the currency.
async fn hourly_price(budget: &Budget, blueprint: &Blueprint) -> Option<(Money, String)> {
    let placement = blueprint.placements.first()?;
    let tariff = convert::tariff(
        &budget
            .call(Purpose::Confirmation, calls::pricing())
            .await
            .ok()?,
    );
    let listed = tariff.server_type(&placement.server_type)?;
    let mut hourly = listed.prices.get(&placement.location)?.hourly;
    if blueprint.options.public_ipv4 {
        hourly = hourly.plus(tariff.ipv4.get(&placement.location)?.hourly);
    }
    Some((hourly, tariff.currency))
}
