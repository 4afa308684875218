//! Draining, shutting down and deleting.

use http::{Method, StatusCode};
use tidemark_engine::Exit;
use tidemark_engine::server::{busy, ownership};
use tidemark_events::Event;
use tidemark_hetzner::{Body, Handling, TransportError, calls};

use super::job::{Halt, Job, PAUSE};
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
                        .filter(|_| ownership::owns(group.setup(), member)),
                )
            })?,
        );
        // The deadline is read anew each time, since a clock step moves it.
        let until = || {
            self.look(|_, member| match member.exit()? {
                Exit::Finishing { wait } => Some(wait.until),
                _ => None,
            })
        };
        until()?;
        let ask = async |method| {
            let call = probe::call(
                &self.environment,
                method,
                address,
                drain.as_ref()?,
                Body::Ignored,
            );
            Some(call.await.map(|response| response.status()))
        };
        let mut answered = false;
        loop {
            let mut last = None;
            if !answered {
                last = ask(Method::POST).await;
                answered = matches!(last, Some(Ok(status)) if status.is_success());
            }
            if answered {
                last = ask(Method::GET).await;
            }
            let finished = match last {
                Some(Ok(status)) => answered && status == StatusCode::OK,
                Some(Err(TransportError::Refused)) => {
                    self.look(|_, member| Some(busy::refusal_is_an_exit(member, answered)))?
                }
                _ => false,
            };
            if finished || self.views.clock.now() >= until()? {
                return Ok(Event::DrainEnded {
                    server: self.server.clone(),
                    answered: answered || finished,
                    finished,
                });
            }
            self.environment.clock.sleep(PAUSE).await;
        }
    }

    pub(super) async fn shut_down(&self) -> Result<Event, Halt> {
        let info = self.verify_ours().await?;
        let is_announced = self.look(|_, member| Some(member.is_being_deleted()))?;
        if !is_announced && let Some(event) = self.sign_of_its_return(&info).await? {
            return Ok(event);
        }
        self.ask_for_work().await?;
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

    /// Succeeds only when Hetzner no longer knows the server, which `fetch` then reports.
    pub(super) async fn delete(&self) -> Result<Event, Halt> {
        let info = self.verify_ours().await?;
        self.ask_for_work().await?;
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
