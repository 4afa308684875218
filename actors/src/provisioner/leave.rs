//! Draining, shutting down and deleting.

use http::{Method, StatusCode};
use tidemark_engine::rules::labels;
use tidemark_engine::rules::ownership;
use tidemark_engine::{Exit, Life, ListedTarget};
use tidemark_events::Target;
use tidemark_events::{Event, ServerInfo};
use tidemark_hetzner::{Body, Handling, calls};

use super::job::{Halt, Job, PAUSE};
use crate::budget::Purpose;
use crate::pollers::inventory::list_balancers;
use crate::probe;

const LOOKS_AFTER_DELETE: u32 = 6;

impl Job {
    pub(super) async fn call_drain(&self) -> Result<Event, Halt> {
        self.verify_ours().await?;
        self.announce(Event::DrainCalled {
            server: self.server.clone(),
        })
        .await?;
        self.await_drain().await
    }

    /// After a restart the POST is repeated, since it may never have been sent.
    pub(super) async fn await_drain(&self) -> Result<Event, Halt> {
        let (address, drain) = (
            self.address()?,
            self.look(|group, member| {
                Some(
                    group
                        .settings()
                        .drain
                        .clone()
                        .filter(|_| ownership::owns(group, member)),
                )
            })?,
        );
        // It is looked at anew each time, since a step of the clock moves it.
        let until = || {
            self.look(|_, member| match member.life {
                Life::Leaving {
                    exit: Exit::Finishing { until },
                    ..
                } => Some(until),
                _ => None,
            })
        };
        until()?;
        let status = async |method| {
            Some(
                probe::call(
                    &self.environment,
                    method,
                    address,
                    drain.as_ref()?,
                    Body::Ignored,
                )
                .await
                .ok()?
                .status(),
            )
        };
        let mut answered = false;
        loop {
            answered = answered
                || status(Method::POST)
                    .await
                    .is_some_and(|status| status.is_success());
            let finished = answered && status(Method::GET).await == Some(StatusCode::OK);
            if finished || self.views.now() >= until()? {
                return Ok(Event::DrainEnded {
                    server: self.server.clone(),
                    answered,
                    finished,
                });
            }
            self.environment.clock.sleep(PAUSE).await;
        }
    }

    pub(super) async fn detach(&self) -> Result<Event, Halt> {
        let info = self.verify_ours().await?;
        let mut may_be_direct =
            self.look(|group, _| Some(group.settings().load_balancer.is_some()))?;
        if self.look(|group, member| {
            Some(member.is_drill() || !labels::of(group, member).is_empty())
        })? {
            // No call takes it off, so the drain begins only when the load balancer shows it gone.
            let listed = self.as_target(&info).await?;
            if let Some(ListedTarget {
                health,
                target: Target::Selected,
                ..
            }) = listed
            {
                return Ok(Event::HealthChanged {
                    server: self.server.clone(),
                    health,
                    target: Target::Selected,
                });
            }
            may_be_direct = listed.is_some();
        }
        if may_be_direct {
            let balancer = self.look(|group, _| Some(group.cloud.balancer.as_ref()?.id))?;
            let removed = self
                .change_target(calls::remove_target(balancer, info.id.0))
                .await;
            // Hetzner has several errors for a target that is not there, so look rather than guess.
            if removed.is_err() && self.as_target(&info).await?.is_some() {
                removed?;
            }
        }
        Ok(Event::ServerDetached {
            server: self.server.clone(),
        })
    }

    /// How the load balancer has it now, if it does.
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

    pub(super) async fn shut_down(&self) -> Result<Event, Halt> {
        let info = self.verify_ours().await?;
        let is_announced = self.look(|_, member| Some(member.is_being_deleted()))?;
        if !is_announced {
            // Someone may have put it back since the last inventory, and then it is drained again.
            if self.look(|group, member| {
                Some(labels::has_any(&info.labels, &labels::of(group, member)))
            })? {
                return Ok(Event::ServerChanged {
                    info: Box::new(info),
                });
            }
            if let Some(ListedTarget { health, target, .. }) = self.as_target(&info).await? {
                return Ok(Event::HealthChanged {
                    server: self.server.clone(),
                    health,
                    target,
                });
            }
        }
        self.spare_if_busy().await?;
        if !is_announced {
            self.announce(Event::ShutdownRequested {
                server: self.server.clone(),
            })
            .await?;
            self.note_job_cut_off().await?;
        }
        self.destroy(calls::shut_down(info.id.0)).await??;
        Ok(Event::ShutdownSent {
            server: self.server.clone(),
        })
    }

    /// It ends only when Hetzner no longer knows the server, which `fetch` then reports.
    pub(super) async fn delete(&self) -> Result<Event, Halt> {
        let info = self.verify_ours().await?;
        self.spare_if_busy().await?;
        match self.destroy(calls::delete_server(info.id.0)).await? {
            Err(error) if error.handling() != Handling::NotFound => return Err(error.into()),
            _ => {}
        }
        for _ in 0..LOOKS_AFTER_DELETE {
            self.fetch().await?;
            self.environment.clock.sleep(PAUSE).await;
        }
        Err(Halt::Failed {
            message: "Hetzner accepted the delete, but the server is still there".into(),
            lasting: false,
        })
    }
}
