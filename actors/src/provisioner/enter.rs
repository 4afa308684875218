//! From a created server to one that is ready.

use tidemark_engine::{Group, note_waiting};
use tidemark_events::{Event, Span};
use tidemark_hetzner::wire::Action;

use super::job::{Halt, Job};
use crate::{convert, probe};

/// The pause between reads of a booting server. It is long because they use the general pool.
const BOOT_PAUSE: Span = Span(25);

impl Job {
    pub(super) async fn follow_actions(&self) -> Result<Event, Halt> {
        let ids = self.look(|_, member| Some(member.managed()?.actions().to_vec()))?;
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
}
