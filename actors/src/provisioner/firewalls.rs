//! Keeps a server behind its firewalls while the labels that bring them are off.

use tidemark_engine::server::firewalls;
use tidemark_engine::server::routing::selector::selects;
use tidemark_events::{Event, Labels, ServerInfo};
use tidemark_hetzner::wire::{Action, Firewall, FirewallResource};
use tidemark_hetzner::{Call, Handling, calls};

use super::job::{Halt, Job, PAUSE};
use crate::budget::Purpose;
use crate::convert;

const LOOKS_UNTIL_APPLIED: u32 = 6;

/// The project's firewalls, and whom each is applied to.
#[derive(Default)]
pub(super) struct Firewalls(Vec<Firewall>);

impl Firewalls {
    /// Those that a server with these labels gets by them.
    pub fn brought_by(&self, labels: &Labels) -> Vec<u64> {
        let brought = self
            .0
            .iter()
            .filter(|it| matching(it, labels).next().is_some());
        brought.map(|it| it.id).collect()
    }

    /// Those that a server gets by `all` of its labels, and not by the `rest`.
    pub fn lost_between(&self, all: &Labels, rest: &Labels) -> Vec<u64> {
        let (mut lost, kept) = (self.brought_by(all), self.brought_by(rest));
        lost.retain(|it| !kept.contains(it));
        lost
    }

    fn get(&self, id: u64) -> Option<&Firewall> {
        self.0.iter().find(|it| it.id == id)
    }

    fn has_by_id(&self, id: u64, server: &ServerInfo) -> bool {
        self.get(id)
            .is_some_and(|it| it.applied_to.iter().any(|it| it.is_server(server.id.0)))
    }
}

fn matching<'a>(
    firewall: &'a Firewall,
    labels: &Labels,
) -> impl Iterator<Item = &'a FirewallResource> {
    firewall.applied_to.iter().filter(move |resource| {
        let selector = resource.label_selector.as_ref();
        selector.is_some_and(|it| selects(&it.selector, labels))
    })
}

/// Whether a selector that matches the server has caught up with it.
fn follows_labels(firewall: &Firewall, server: &ServerInfo) -> bool {
    matching(firewall, &server.labels).any(|selector| {
        let matched = selector.applied_to_resources.as_ref();
        matched.is_none_or(|all| all.iter().any(|it| it.is_server(server.id.0)))
    })
}

fn not_yet_applied() -> Halt {
    Halt::Failed {
        message: "its firewalls are not yet applied by id, so its labels stay on".into(),
        lasting: false,
    }
}

impl Job {
    pub(super) async fn list_firewalls(&self) -> Result<Firewalls, Halt> {
        Ok(Firewalls(
            self.budget.list(Purpose::Act, calls::firewalls()).await?,
        ))
    }

    /// Succeeds only once Hetzner shows, attached by id and applied, each firewall that the server
    /// would lose with only the `rest` of its labels.
    pub(super) async fn pin_firewalls(&self, info: &ServerInfo, rest: &Labels) -> Result<(), Halt> {
        if !info.is_public() {
            return Ok(());
        }
        let listed = self.list_firewalls().await?;
        let lost = listed.lost_between(&info.labels, rest);
        let earlier = self.pinned_firewalls()?;
        let still_exist = earlier
            .iter()
            .copied()
            .filter(|it| listed.get(*it).is_some());
        let firewalls = convert::sorted(still_exist.chain(lost.iter().copied()));
        if firewalls != earlier {
            self.announce(Event::FirewallsPinned {
                server: self.server.clone(),
                firewalls,
            })
            .await?;
        }
        if lost.is_empty() {
            return Ok(());
        }

        for firewall in lost.iter().filter_map(|it| listed.get(*it)) {
            // While a label brings it, the server shows it as applied. So only an action of this very step
            // proves that an attachment by id, such as one from before a crash, has taken effect.
            if listed.has_by_id(firewall.id, info) && follows_labels(firewall, info) {
                self.change_firewall(calls::remove_firewall(firewall.id, info.id.0))
                    .await?;
            }
            let apply = calls::apply_firewall(firewall.id, info.id.0);
            let is_proven = self.change_firewall(apply).await?;
            if !is_proven && follows_labels(firewall, info) {
                return Err(not_yet_applied());
            }
        }
        for _ in 0..LOOKS_UNTIL_APPLIED {
            let (now, listed) = (
                convert::info(&self.fetch().await?),
                self.list_firewalls().await?,
            );
            let is_shown = |id: &u64| now.firewalls.iter().flatten().any(|it| it == id);
            if now.firewalls_applied
                && lost
                    .iter()
                    .all(|it| is_shown(it) && listed.has_by_id(*it, info))
            {
                return Ok(());
            }
            self.environment.clock.sleep(PAUSE).await;
        }
        Err(not_yet_applied())
    }

    /// One that its labels do not bring, whatever they did when it was pinned, stays attached.
    pub(super) async fn unpin_firewalls(&self) -> Result<Event, Halt> {
        let info = convert::info(&self.fetch().await?);
        if info != self.info()? {
            return Ok(Event::ServerChanged {
                info: Box::new(info),
            });
        }
        let listed = self.list_firewalls().await?;
        for firewall in self
            .pinned_firewalls()?
            .iter()
            .filter_map(|it| listed.get(*it))
        {
            let is_matched = matching(firewall, &info.labels).next().is_some();
            if !is_matched || !listed.has_by_id(firewall.id, &info) {
                continue;
            }
            if !follows_labels(firewall, &info) {
                let message = format!(
                    "the firewall {} does not follow its labels yet",
                    firewall.id
                );
                return Err(Halt::Failed {
                    message,
                    lasting: false,
                });
            }
            self.ensure_due()?;
            self.change_firewall(calls::remove_firewall(firewall.id, info.id.0))
                .await?;
        }
        Ok(Event::FirewallsUnpinned {
            server: self.server.clone(),
        })
    }

    pub(super) async fn restore_firewalls(&self) -> Result<Event, Halt> {
        let info = convert::info(&self.fetch().await?);
        let firewalls = self.look(|group, member| {
            Some(firewalls::missing(group.setup(), member.managed()?, &info))
        })?;
        if firewalls.is_empty() {
            return Ok(Event::ServerChanged {
                info: Box::new(info),
            });
        }
        for firewall in &firewalls {
            let call = calls::apply_firewall(*firewall, info.id.0);
            if let Err(failure) = self.change_firewall(call).await {
                return self.unless_deleted(*firewall, failure).await;
            }
        }
        let info = Box::new(convert::info(&self.fetch().await?));
        if !self.look(|group, member| {
            Some(firewalls::missing(group.setup(), member.managed()?, &info).is_empty())
        })? {
            let message = "Hetzner accepted the firewall, but does not show it".into();
            return Err(Halt::Failed {
                message,
                lasting: false,
            });
        }
        Ok(Event::FirewallsRestored {
            server: self.server.clone(),
            firewalls,
            info,
        })
    }

    /// A pinned firewall that no longer exists is no longer required.
    async fn unless_deleted(&self, firewall: u64, failure: Halt) -> Result<Event, Halt> {
        let mut firewalls = self.pinned_firewalls()?;
        if !firewalls.contains(&firewall) || self.list_firewalls().await?.get(firewall).is_some() {
            return Err(failure);
        }
        firewalls.retain(|it| *it != firewall);
        Ok(Event::FirewallsPinned {
            server: self.server.clone(),
            firewalls,
        })
    }

    fn pinned_firewalls(&self) -> Result<Vec<u64>, Halt> {
        self.look(|_, member| Some(member.managed()?.firewalls.pinned.clone()))
    }

    /// `false` if Hetzner says that it is so already, which may mean that it is still under way.
    async fn change_firewall(&self, call: Call<Vec<Action>>) -> Result<bool, Halt> {
        let actions = match self.call(call).await {
            Err(error) if error.handling() == Handling::AlreadyDone => return Ok(false),
            answer => answer?,
        };
        for action in actions {
            self.await_action(action).await?;
        }
        Ok(true)
    }
}
