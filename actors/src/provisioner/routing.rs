//! The calls by which a server joins its group's traffic and leaves it. Labels are in
//! `labels.rs`, and the runs of the `route` hook in `proxy.rs`.

use tidemark_engine::ListedTarget;
use tidemark_engine::server::routing::Route;
use tidemark_events::{Event, ServerInfo, Target};
use tidemark_hetzner::wire::Action;
use tidemark_hetzner::{Call, Handling, calls};

use super::job::{Halt, Job};
use crate::budget::Purpose;
use crate::pollers::inventory::list_balancers;

impl Job {
    pub(super) async fn attach(&self) -> Result<Event, Halt> {
        let info = self.info()?;
        self.await_ready().await?;
        self.ensure_due()?;
        let call = self.look(|group, member| {
            let balancer = group.setup().balancer.as_ref()?;
            let made_with = member.spec().map(|spec| &spec.options);
            let options = made_with.or(group
                .setup()
                .blueprint
                .as_ref()
                .map(|blueprint| &blueprint.options));
            Some(calls::add_target(
                balancer.id,
                info.id.0,
                options.map_or(balancer.private_targets, |it| it.use_private_ip),
            ))
        })?;
        self.change_target(call).await?;
        Ok(Event::ServerAttached {
            server: self.server.clone(),
        })
    }

    pub(super) async fn list(&self) -> Result<Event, Halt> {
        self.await_ready().await?;
        self.announce(Event::ServerListed {
            server: self.server.clone(),
        })
        .await?;
        Err(Halt::Recorded)
    }

    pub(super) async fn unlist(&self) -> Result<Event, Halt> {
        self.announce(Event::ServerUnlisted {
            server: self.server.clone(),
        })
        .await?;
        Err(Halt::Recorded)
    }

    async fn change_target(&self, call: Call<Action>) -> Result<(), Halt> {
        match self.call(call).await {
            Err(error) if error.handling() == Handling::AlreadyDone => Ok(()),
            answer => self.await_action(answer?).await,
        }
    }

    pub(super) async fn detach(&self) -> Result<Event, Halt> {
        let info = self.verify_ours().await?;
        let (route, looks_first) = self.look(|group, member| {
            let route = Route::of(group.setup(), member);
            let looks_first = !route.is_surely_direct(member);
            Some((route, looks_first))
        })?;
        let mut is_direct = matches!(route, Route::Direct | Route::Labels(_));
        if is_direct && looks_first {
            // No call takes a server off a selector, so its drain begins only once the list shows
            // it gone.
            match self.as_target(&info).await? {
                Some(listed) if listed.target == Target::Selected => {
                    return Ok(self.listed_as(&listed));
                }
                listed => is_direct = listed.is_some(),
            }
        }
        if is_direct {
            let balancer = self.look(|group, _| Some(group.setup().balancer.as_ref()?.id))?;
            let removed = self
                .change_target(calls::remove_target(balancer, info.id.0))
                .await;
            // Checks the list after an error, as Hetzner has several errors for a target that is
            // gone.
            if removed.is_err() && self.as_target(&info).await?.is_some() {
                removed?;
            }
        }
        Ok(Event::ServerDetached {
            server: self.server.clone(),
        })
    }

    /// An event if someone has put a released server back into service since the last inventory.
    /// The server is then drained again.
    pub(super) async fn sign_of_its_return(
        &self,
        info: &ServerInfo,
    ) -> Result<Option<Event>, Halt> {
        let route = self.look(|group, member| Some(Route::of(group.setup(), member)))?;
        if route.step_to_stay_away(info).is_some() {
            let info = Box::new(info.clone());
            return Ok(Some(Event::ServerChanged { info }));
        }
        Ok(self.as_target(info).await?.map(|it| self.listed_as(&it)))
    }

    fn listed_as(&self, listed: &ListedTarget) -> Event {
        Event::HealthChanged {
            server: self.server.clone(),
            health: listed.health,
            target: listed.target,
        }
    }

    /// The server's current entry among the load balancer's targets, if it has one.
    async fn as_target(&self, info: &ServerInfo) -> Result<Option<ListedTarget>, Halt> {
        if self.look(|group, _| Some(group.settings().load_balancer.is_none()))? {
            return Ok(None);
        }
        let inventory = tidemark_engine::Inventory {
            balancers: list_balancers(&self.budget, Purpose::Act).await?,
            ..Default::default()
        };
        let balancer = self.look(|group, _| Some(inventory.balancer_of(group).ok().flatten()))?;
        Ok(balancer
            .and_then(|balancer| balancer.targets.get(&info.id))
            .cloned())
    }
}
