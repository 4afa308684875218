//! Reads a project without a daemon. Nothing is recorded, and only `snapshot.rs` makes a write
//! call.

use std::path::Path;

use tidemark_backtest::report::Availability;
use tidemark_engine::{Group, Inventory, Project, State};
use tidemark_events::{
    Blueprint, Busy, BusyReading, Commit, Event, GroupName, Keys, PastLoad, Problem, ProjectName,
    Query, QueryName, Series, ServerInfo, Span, Time,
};
use tidemark_hetzner::wire::{Firewall, Offer};
use tidemark_hetzner::{Error, Handling, calls};
use tidemark_settings::change;

use crate::blueprint::{Inputs, Lookup, Unresolved, UserData};
use crate::budget::{Budget, Purpose};
use crate::history::{self, Fetched, Step};
use crate::pollers::inventory::{compare, list_balancers, list_servers};
use crate::shared_reads::SharedReads;
use crate::sources::{self, busy};
use crate::stock::Alternative;
use crate::{Environment, Plan, PoolLevel, ProjectPlan, convert, probe, stock};

const TRIES: u32 = 3;

pub struct Inspector {
    pub(crate) budget: Budget,
    pub(crate) environment: Environment,
    shared: SharedReads,
}

/// The group as the file would make it, with what the log knows of it. Nothing is recorded.
pub fn as_configured(
    state: &State,
    name: &GroupName,
    keys: &Keys,
    plan: &Plan,
) -> Result<Group, Vec<Problem>> {
    let known = state.groups.get(name);
    let change = unrecorded(
        name,
        state.at,
        change::from_file(known, keys, &plan.project_names())?
            .into_iter()
            .chain(plan.hooks_change(name, known))
            .collect(),
    );
    let changed = known.cloned().map(|mut group| {
        group.apply(&change);
        group
    });
    changed
        .or_else(|| Group::found(&state.log_id, &change))
        .ok_or_else(Vec::new)
}

pub(crate) fn unrecorded(group: &GroupName, at: Time, events: Vec<Event>) -> Commit {
    Commit {
        first: 1,
        at,
        project: None,
        group: Some(group.clone()),
        events,
    }
}

/// Brings the group up to date with the inventory.
pub fn survey(group: &mut Group, inventory: &Inventory) {
    group.apply(&unrecorded(
        group.name(),
        inventory.began,
        compare(group, inventory, &Default::default()),
    ));
}

impl Inspector {
    /// The error says why the token cannot be read.
    pub fn start(
        name: &ProjectName,
        plan: &ProjectPlan,
        environment: &Environment,
    ) -> Result<Self, String> {
        Ok(Self {
            budget: Budget::start(name, plan, &Project::default(), environment, None)?,
            environment: environment.clone(),
            shared: SharedReads::default(),
        })
    }

    fn lookup(&self) -> Lookup<'_> {
        Lookup {
            environment: &self.environment,
            budget: &self.budget,
            purpose: Purpose::Act,
            shared: &self.shared,
        }
    }

    pub async fn inventory(&self, with_balancers: bool) -> Result<Inventory, Error> {
        let read = async || {
            let servers = list_servers(&self.budget, Purpose::Act).await?;
            let balancers = if with_balancers {
                list_balancers(&self.budget, Purpose::Act).await?
            } else {
                Vec::new()
            };
            Ok::<_, Error>(Inventory {
                began: self.environment.clock.now(),
                servers,
                balancers,
                ..Inventory::default()
            })
        };
        let mut outcome = read().await;
        for _ in 1..TRIES {
            if outcome
                .as_ref()
                .is_err_and(|error| error.handling() == Handling::Retry)
            {
                self.environment.clock.sleep(Span(1)).await;
                outcome = read().await;
            }
        }
        outcome
    }

    /// The inner error is what is wrong with the template. `None` for a group without one.
    pub async fn blueprint(
        &self,
        group: &Group,
    ) -> Result<Result<Option<Blueprint>, Vec<Problem>>, Error> {
        match self.lookup().resolve(&Inputs::of(group)).await {
            Ok(blueprint) => Ok(Ok(blueprint)),
            Err(Unresolved::Refused(problems)) => Ok(Err(problems)),
            Err(Unresolved::Unasked(error)) => Err(error),
        }
    }

    /// The name of the group's user data file, if cloud-init would ignore its content.
    pub fn ignored_user_data(&self, group: &Group) -> Option<String> {
        let user_data =
            UserData::read(&self.environment, group.settings().template.as_ref()?).ok()??;
        let sample = user_data
            .sample(&self.environment, &Inputs::of(group))
            .ok()??;
        (!UserData::is_read_by_cloud_init(&sample)).then_some(user_data.file)
    }

    /// The cheapest x86 type that is not retired in `location`. Only a create can tell if it is in
    /// stock.
    pub async fn cheapest_type(&self, location: &str) -> Result<Option<String>, Error> {
        let price = |offer: &Offer| {
            let mut offered = offer.locations.iter().filter(|it| it.name == location);
            offered.find(|it| {
                it.deprecation.is_none() && offer.architecture.as_deref() == Some("x86")
            })?;
            let listed = offer.prices.iter().find(|it| it.location == location)?;
            Some((convert::price(listed)?.monthly, convert::plain(&offer.name)))
        };
        let offers = self.lookup().list(calls::server_types()).await?;
        Ok(offers.iter().filter_map(price).min().map(|(_, name)| name))
    }

    /// The type, the types that could stand in for it, and the currency of their prices.
    pub async fn alternatives(
        &self,
        server_type: &str,
        location: &str,
    ) -> Result<(Vec<Alternative>, String), Error> {
        let offers = self.lookup().list(calls::server_types()).await?;
        let currency = self.lookup().call(calls::pricing()).await?.currency;
        Ok((
            stock::alternatives(&offers, server_type, location),
            convert::plain(&currency),
        ))
    }

    /// What the named server has that new servers would not get.
    pub async fn what_copies_lack(&self, name: &str) -> Result<Vec<&'static str>, Error> {
        let mut lacking = Vec::new();
        for server in self
            .lookup()
            .list(calls::servers().with("sort", "id:asc"))
            .await?
            .iter()
            .filter(|it| it.name == name)
        {
            lacking.extend((!server.volumes.is_empty()).then_some("a volume"));
            lacking.extend((!server.public_net.floating_ips.is_empty()).then_some("a Floating IP"));
        }
        Ok(lacking)
    }

    pub async fn ssh_keys(&self) -> Result<Vec<String>, Error> {
        let keys = self.lookup().list(calls::ssh_keys()).await?;
        Ok(keys.into_iter().map(|it| it.name).collect())
    }

    /// The label selectors of each firewall, by its id.
    pub async fn firewall_selectors(&self) -> Result<Vec<(u64, String)>, Error> {
        let of_one = |firewall: Firewall| {
            let resources = firewall.applied_to.into_iter();
            resources.filter_map(move |it| Some((firewall.id, it.label_selector?.selector)))
        };
        let firewalls = self.lookup().list(calls::firewalls()).await?;
        Ok(firewalls.into_iter().flat_map(of_one).collect())
    }

    /// Reads one of the user's metrics. For a counter, this is the count and not its rise.
    pub async fn metric(
        &self,
        group: &Group,
        name: &QueryName,
        query: &Query,
    ) -> Result<f64, String> {
        sources::read_metric(&self.environment, group.name(), (name, query), false).await
    }

    /// Why the server would not count as ready. `None` if it would, or the group has no such probe.
    pub async fn why_not_ready(&self, group: &Group, server: &ServerInfo) -> Option<String> {
        let ready = group.settings().ready.as_ref()?;
        Some(
            probe::why_not_ready(&self.environment, group.setup().address_of(server), ready)
                .await?
                .answer,
        )
    }

    /// What `busy` says of each running server. An error means that the query fails for all
    /// servers.
    pub async fn busy(&self, group: &Group) -> Result<Vec<BusyReading>, String> {
        if let Some(Busy::Query {
            prometheus, query, ..
        }) = &group.settings().busy
        {
            busy::series(&self.environment, prometheus, query).await?;
        }
        match busy::Question::new(group, group.loaded_servers().iter()) {
            Some(question) => Ok(question.ask(&self.environment).await),
            None => Ok(Vec::new()),
        }
    }

    pub async fn read_prices(&self, group: &mut Group) -> Result<(), Error> {
        let tariff = convert::tariff(&self.lookup().call(calls::pricing()).await?);
        group.apply(&unrecorded(
            group.name(),
            group.at,
            vec![Event::TariffRead { tariff }],
        ));
        Ok(())
    }

    pub async fn stock(&self, group: &Group) -> Result<Vec<Availability>, Error> {
        let offers = self.lookup().list(calls::server_types()).await?;
        Ok(stock::of(&offers, group, self.environment.clock.now()))
    }

    pub async fn level(&self) -> Option<PoolLevel> {
        self.budget.general_level().await
    }

    /// Reads the load of the last `minutes`, without caching it.
    pub async fn recent(&self, group: &Group, minutes: u32) -> Result<PastLoad, Error> {
        let until = self.environment.clock.now().minute() - 1;
        let series: Vec<Series> =
            history::read(&self.budget, group, until + 1 - minutes, until).await?;
        Ok(crate::history::past_load(
            &group.loaded_servers(),
            &series,
            until + 1 - minutes,
            until,
        ))
    }

    pub async fn history(&self, group: &Group, data_dir: &Path, step: Step) -> Fetched {
        let fetched = history::advance(&self.budget, group, data_dir, step).await;
        if matches!(fetched, Fetched::NoBudget) {
            // Makes one call to learn whether the pool has refilled, which nothing else here would.
            let _ = self
                .budget
                .call(Purpose::Inventory, calls::locations().page(1))
                .await;
        }
        fetched
    }
}
