//! From a created server to a target of the load balancer.

use tidemark_engine::{Group, note_waiting};
use tidemark_events::{Event, Span};
use tidemark_hetzner::wire::Action;
use tidemark_hetzner::{Call, Handling, calls};

use super::job::{Halt, Job};
use crate::{convert, probe};

/// Looks at a booting server come out of the general pool, so they are spaced out.
const BOOT_PAUSE: Span = Span(25);

impl Job {
    pub(super) async fn follow_actions(&self) -> Result<Event, Halt> {
        let ids = self.look(|_, member| Some(member.managed.as_ref()?.actions.clone()))?;
        let actions = self.read_actions(&ids).await?;
        let server = self.server.clone();
        match actions.iter().find_map(Action::failure) {
            Some(message) => Ok(Event::StartFailed {
                server,
                message: convert::plain(&message),
            }),
            None if actions.iter().all(Action::has_ended) => Ok(Event::ServerStarted { server }),
            None => Err(Halt::NotNow),
        }
    }

    pub(super) async fn await_running(&self) -> Result<Event, Halt> {
        let info = convert::info(&self.fetch().await?);
        if info != self.info()? {
            return Ok(Event::ServerChanged {
                info: Box::new(info),
            });
        }
        self.environment.clock.sleep(BOOT_PAUSE).await;
        Err(Halt::NotNow)
    }

    pub(super) async fn await_ready(&self) -> Result<(), Halt> {
        if let Ok(ready) = self.look(|group, _| group.settings().ready.clone())
            && let Some(not_ready) =
                probe::why_not_ready(&self.environment, self.address()?, &ready).await
        {
            let server = self.server.clone();
            let news = move |group: &Group| note_waiting(group.member(&server)?, &not_ready);
            self.handle
                .derive(move |group| Vec::from_iter(news(group)))
                .await?;
            return Err(Halt::NotNow);
        }
        Ok(())
    }

    pub(super) async fn attach(&self) -> Result<Event, Halt> {
        let info = self.info()?;
        self.await_ready().await?;
        self.ensure_due()?;
        let call = self.look(|group, member| {
            let balancer = group.cloud.balancer.as_ref()?;
            let made_with = member.spec().map(|spec| &spec.options);
            let options = made_with.or(group
                .cloud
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

    pub(super) async fn change_target(&self, call: Call<Action>) -> Result<(), Halt> {
        match self.call(call).await {
            Err(error) if error.handling() == Handling::AlreadyDone => Ok(()),
            answer => self.await_action(answer?).await,
        }
    }
}
