//! Putting this log's labels on an adopted server, and taking them off one that the user keeps.

use tidemark_events::{Event, Mark};
use tidemark_hetzner::calls;

use super::job::{Halt, Job};
use crate::convert;

impl Job {
    pub(super) async fn claim(&self) -> Result<Event, Halt> {
        let server = self.fetch().await?;
        let labels = self.look(|group, _| Some(group.mark.added_to(&server.labels)))?;
        let facts = convert::facts(&self.call(calls::set_labels(server.id, &labels)).await?);
        if facts.mark != Mark::read(&labels) {
            return Err(Halt::Failed {
                message: "Hetzner did not store the labels".into(),
                lasting: true,
            });
        }
        Ok(Event::ServerChanged {
            facts: Box::new(facts),
        })
    }

    pub(super) async fn disown(&self) -> Result<Event, Halt> {
        let mut server = self.fetch().await?;
        if self.look(|group, _| Some(Mark::read(&server.labels).as_ref() == Some(&group.mark)))? {
            server
                .labels
                .retain(|key, _| key != Mark::GROUP_LABEL && key != Mark::LOG_LABEL);
            self.call(calls::set_labels(server.id, &server.labels))
                .await?;
        }
        Ok(Event::ServerDisowned {
            server: self.server.clone(),
        })
    }
}
