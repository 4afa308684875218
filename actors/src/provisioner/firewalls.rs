//! Keeps a server behind its firewalls while the labels that select them are off. No firewall is
//! ever detached: Hetzner lists a server under a selector or by id, never both, and the selector
//! would need some seconds to take over.

use tidemark_engine::server::firewalls;
use tidemark_events::{Event, Labels, ServerInfo};
use tidemark_hetzner::{Handling, calls};

use super::job::{Halt, Job, PAUSE};
use crate::blueprint::Firewalls;
use crate::budget::Purpose;
use crate::convert;

const LOOKS_UNTIL_APPLIED: u32 = 6;

fn are_applied_by_id(wanted: &[u64], listed: &Firewalls, server: &ServerInfo) -> bool {
    let is_there = |firewall: &u64| {
        let mut shown = server.firewalls.iter().flatten();
        shown.any(|it| it == firewall) && listed.is_attached_by_id(*firewall, server.id)
    };
    server.firewalls_applied && wanted.iter().all(is_there)
}

impl Job {
    pub(super) async fn list_firewalls(&self) -> Result<Firewalls, Halt> {
        Ok(Firewalls(
            self.budget.list(Purpose::Act, calls::firewalls()).await?,
        ))
    }

    /// Attaches by id each firewall that the server would lose with only the `rest` of its labels.
    /// Succeeds only once Hetzner shows them all as attached by id and applied.
    pub(super) async fn pin_firewalls(&self, info: &ServerInfo, rest: &Labels) -> Result<(), Halt> {
        if !info.is_public() {
            return Ok(());
        }
        let listed = self.list_firewalls().await?;
        let lost = listed.lost_between(&info.labels, rest);
        let earlier = self.pinned_firewalls()?;
        let still_exist = earlier.iter().copied().filter(|it| listed.exists(*it));
        let firewalls = convert::sorted(still_exist.chain(lost.iter().copied()));
        if firewalls != earlier {
            self.announce(Event::FirewallsPinned {
                server: self.server.clone(),
                firewalls,
            })
            .await?;
        }
        if lost.is_empty() || are_applied_by_id(&lost, &listed, info) {
            return Ok(());
        }

        for firewall in &lost {
            if !listed.is_attached_by_id(*firewall, info.id) {
                self.attach_firewall(*firewall, info).await?;
            }
        }
        for _ in 0..LOOKS_UNTIL_APPLIED {
            // Lists the firewalls first: until the list shows the id, "applied" may refer to the
            // selector.
            let listed = self.list_firewalls().await?;
            if are_applied_by_id(&lost, &listed, &convert::info(&self.fetch().await?)) {
                return Ok(());
            }
            self.environment.clock.sleep(PAUSE).await;
        }
        Err(Halt::Failed {
            message: "its firewalls are not yet applied by id, so its labels stay on".into(),
            lasting: false,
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
            if let Err(failure) = self.attach_firewall(*firewall, &info).await {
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

    /// Unpins a firewall that no longer exists. For any other firewall, returns `failure`.
    async fn unless_deleted(&self, firewall: u64, failure: Halt) -> Result<Event, Halt> {
        let mut firewalls = self.pinned_firewalls()?;
        if !firewalls.contains(&firewall) || self.list_firewalls().await?.exists(firewall) {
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

    async fn attach_firewall(&self, firewall: u64, server: &ServerInfo) -> Result<(), Halt> {
        let actions = match self
            .call(calls::apply_firewall(firewall, server.id.0))
            .await
        {
            Err(error) if error.handling() == Handling::AlreadyDone => Vec::new(),
            answer => answer?,
        };
        for action in actions {
            self.await_action(action).await?;
        }
        Ok(())
    }
}
