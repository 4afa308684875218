//! The server list and the load balancers' health, read once for all of a project's groups.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use futures::future::join_all;
use tidemark_engine::server::routing::Route;
use tidemark_engine::{Group, Inventory, Listed, ListedBalancer, Member, NotReady, reconcile};
use tidemark_events::{Event, GroupName, Power, ServerId, Span, Time};
use tidemark_hetzner::{Error, Handling, calls};
use tidemark_query::words::{hook_wait, unknown_balancer};

use super::Polling;
use crate::budget::{Budget, Purpose};
use crate::{convert, probe};

/// How long a server list is kept for the next round. With a budget of one call a minute, the list
/// is read in one minute and the health in the next.
const HELD_OVER_FOR: Span = Span(90);

#[derive(Default)]
pub(super) struct Progress {
    held_over: Option<HeldOver>,
    pub servers_listed: u32,
    pub balancers_listed: u32,
}

struct HeldOver {
    fingerprint: String,
    clock_steps: u32,
    began: Time,
    servers: BTreeMap<ServerId, Listed>,
}

pub(crate) async fn list_servers(
    budget: &Budget,
    purpose: Purpose,
) -> Result<BTreeMap<ServerId, Listed>, Error> {
    // Sorted by id, so that a server that is created meanwhile shifts no page.
    let servers = budget
        .list(purpose, calls::servers().with("sort", "id:asc"))
        .await?;
    Ok(servers.into_iter().map(convert::listed).collect())
}

pub(crate) async fn list_balancers(
    budget: &Budget,
    purpose: Purpose,
) -> Result<Vec<ListedBalancer>, Error> {
    Ok(budget
        .list(purpose, calls::load_balancers())
        .await?
        .iter()
        .map(convert::balancer)
        .collect())
}

/// What the log knows to be in the project.
#[derive(Default)]
pub(crate) struct Known {
    servers: BTreeSet<ServerId>,
    balancers: BTreeSet<u64>,
    pub needs_balancers: bool,
}

impl Known {
    pub fn add(&mut self, group: &Group) {
        self.servers
            .extend(group.members().iter().filter_map(Member::id));
        self.servers.extend(
            group
                .fleet
                .strangers
                .iter()
                .map(|stranger| stranger.info.id),
        );
        self.balancers
            .extend(group.setup().balancer.as_ref().map(|balancer| balancer.id));
        self.needs_balancers |= group.settings().load_balancer.is_some();
    }

    pub fn is_empty(&self) -> bool {
        self.servers.is_empty() && self.balancers.is_empty()
    }

    pub fn is_in(&self, inventory: &Inventory) -> bool {
        self.is_empty()
            || self
                .servers
                .iter()
                .any(|id| inventory.servers.contains_key(id))
            || inventory
                .balancers
                .iter()
                .any(|it| self.balancers.contains(&it.balancer.id))
    }
}

pub(super) async fn survey(polling: Rc<Polling>, fingerprint: String) {
    let Ok(mut progress) = polling.survey.try_lock() else {
        return;
    };
    let groups = polling.views.groups_of(&polling.project);
    let mut known = Known::default();
    for name in &groups {
        polling.views.group(name, |group| known.add(group));
    }
    let steps = polling.environment.clock.steps();
    let inventory = match read(&polling, &mut progress, &known, &fingerprint).await {
        Ok(inventory) => vouched(&polling.budget, inventory, &known, fingerprint)
            .await
            .map(Arc::new),
        Err(error) => Err(error.to_string()),
    };
    if polling.environment.clock.steps() != steps {
        // The clock stepped during this read, so its start time is unusable.
        return;
    }
    join_all(
        groups
            .iter()
            .map(|name| deliver(&polling, name, inventory.clone())),
    )
    .await;
}

async fn read(
    polling: &Polling,
    progress: &mut Progress,
    known: &Known,
    fingerprint: &str,
) -> Result<Inventory, Error> {
    let now = polling.environment.clock.now();
    let clock_steps = polling.environment.clock.steps();
    let is_usable = |it: &HeldOver| {
        it.fingerprint == fingerprint
            && it.clock_steps == clock_steps
            && now <= it.began + HELD_OVER_FOR
    };
    let (began, servers) = match progress.held_over.take().filter(is_usable) {
        Some(held_over) => (held_over.began, held_over.servers),
        None => (
            now,
            list_servers(&polling.budget, Purpose::Inventory).await?,
        ),
    };
    let balancers = if known.needs_balancers {
        list_balancers(&polling.budget, Purpose::Inventory).await
    } else {
        Ok(Vec::new())
    };
    if balancers
        .as_ref()
        .is_err_and(|error| *error == Error::NoBudget)
    {
        progress.held_over = Some(HeldOver {
            fingerprint: fingerprint.into(),
            clock_steps,
            began,
            servers,
        });
        return Err(Error::NoBudget);
    }
    let balancers = balancers?;
    (progress.servers_listed, progress.balancers_listed) =
        (servers.len() as u32, balancers.len() as u32);
    Ok(Inventory {
        began,
        servers,
        gone: BTreeSet::new(),
        balancers,
    })
}

/// Checks the token, then looks up each known server that the list lacks.
async fn vouched(
    budget: &Budget,
    mut inventory: Inventory,
    known: &Known,
    fingerprint: String,
) -> Result<Inventory, String> {
    if !budget.vouch(fingerprint, known.is_in(&inventory)).await {
        return Err("the token is not known to be this project's".into());
    }
    let missing: Vec<ServerId> = known
        .servers
        .iter()
        .copied()
        .filter(|id| !inventory.servers.contains_key(id))
        .collect();
    let answers = join_all(
        missing
            .iter()
            .map(|id| budget.call(Purpose::Confirmation, calls::server(id.0))),
    )
    .await;
    for (id, answer) in missing.into_iter().zip(answers) {
        match answer {
            Ok(server) => inventory.servers.extend([convert::listed(server)]),
            Err(error) if error.handling() == Handling::NotFound => _ = inventory.gone.insert(id),
            Err(_) => {}
        }
    }
    Ok(inventory)
}

async fn deliver(polling: &Polling, name: &GroupName, inventory: Result<Arc<Inventory>, String>) {
    let Some(handle) = polling.views.running.handle(name) else {
        return;
    };
    let _ = match inventory {
        Ok(inventory) => {
            let not_ready = not_ready(polling, name, &inventory).await;
            handle
                .derive(move |group| compare(group, &inventory, &not_ready))
                .await
        }
        Err(cause) => handle.record(Event::InventoryMissed { cause }).await,
    };
}

/// The events that bring the log up to date with the inventory.
pub(crate) fn compare(
    group: &Group,
    inventory: &Inventory,
    not_ready: &BTreeMap<ServerId, NotReady>,
) -> Vec<Event> {
    reconcile(group, inventory, not_ready).unwrap_or_else(|unknown| {
        vec![Event::InventoryMissed {
            cause: unknown_balancer(&unknown),
        }]
    })
}

/// Without a load balancer, the `ready` probe is a managed server's health check.
async fn not_ready(
    polling: &Polling,
    name: &GroupName,
    inventory: &Inventory,
) -> BTreeMap<ServerId, NotReady> {
    let wanted = polling.views.group(name, |group| {
        let settings = group.settings();
        let probe = settings
            .ready
            .clone()
            .filter(|_| Route::has_ready_for_health(group.setup()))?;
        let staying = group.managed().filter(|member| !member.is_leaving());
        let addresses: Vec<_> = staying
            .filter_map(|member| inventory.servers.get(&member.id()?))
            .filter(|listed| listed.info.power == Power::Running)
            .map(|listed| {
                (
                    listed.info.id,
                    group.setup().address_of(&listed.info),
                    unfinished_hook(group, listed),
                )
            })
            .collect();
        Some((probe, addresses))
    });
    let Some((ready, addresses)) = wanted.flatten() else {
        return BTreeMap::new();
    };
    let probes = addresses.into_iter().map(async |(id, address, hook)| {
        let not_ready = match hook {
            Some(waiting) => waiting,
            None => probe::why_not_ready(&polling.environment, address, &ready).await?,
        };
        Some((id, not_ready))
    });
    join_all(probes).await.into_iter().flatten().collect()
}

/// The hook that the server still waits for. `before_serve` and `deploy` come before the probe.
fn unfinished_hook(group: &Group, listed: &Listed) -> Option<NotReady> {
    let run = group
        .member(&listed.info.server())
        .filter(|it| it.is_being_prepared())?
        .awaited_hook()?;
    Some(NotReady {
        answer: hook_wait(run),
        lasting: false,
    })
}
