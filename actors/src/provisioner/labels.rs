//! Putting this log's labels on an adopted server, and taking them off one that the user keeps.

use tidemark_events::{Event, Owner};
use tidemark_hetzner::calls;

use super::job::{Halt, Job};
use crate::convert;

impl Job {
    pub(super) async fn claim(&self) -> Result<Event, Halt> {
        let server = self.fetch().await?;
        let labels = self.look(|group, _| Some(group.owner.added_to(&server.labels)))?;
        let info = convert::info(&self.call(calls::set_labels(server.id, &labels)).await?);
        if info.owner != Owner::read(&labels) {
            return Err(Halt::Failed {
                message: "Hetzner did not store the labels".into(),
                lasting: true,
            });
        }
        Ok(Event::ServerChanged {
            info: Box::new(info),
        })
    }

    pub(super) async fn disown(&self) -> Result<Event, Halt> {
        let mut server = self.fetch().await?;
        if self.look(|group, _| Some(Owner::read(&server.labels).as_ref() == Some(&group.owner)))? {
            server
                .labels
                .retain(|key, _| key != Owner::GROUP_LABEL && key != Owner::LOG_LABEL);
            self.call(calls::set_labels(server.id, &server.labels))
                .await?;
        }
        Ok(Event::ServerDisowned {
            server: self.server.clone(),
        })
    }
}
