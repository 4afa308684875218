//! Changes a server's labels: the labels that the load balancer selects, and Tidemark's own.
//! Hetzner replaces the whole set, so each change starts from the server's current labels.

use tidemark_engine::server::routing::Route;
use tidemark_engine::server::routing::labels;
use tidemark_events::{Event, Labels, Owner, ServerInfo};
use tidemark_hetzner::calls;

use super::job::{Halt, Job};
use crate::convert;

impl Job {
    pub(super) async fn label(&self) -> Result<Event, Halt> {
        let joining = self.joining_labels()?;
        if !labels::has_all(&self.info()?.labels, &joining) {
            self.await_ready().await?;
        }
        let info = convert::info(&self.fetch().await?);
        if labels::has_all(&info.labels, &joining) {
            return self.already_so(info, true);
        }
        if !self.look(|group, _| Some(group.setup().owns(&info)))? {
            return Ok(Event::ServerChanged {
                info: Box::new(info),
            });
        }
        self.ensure_due()?;
        let info = self
            .set_labels(&info, labels::with(&info.labels, &joining))
            .await?;
        Ok(self.labelled(info, true))
    }

    pub(super) async fn unlabel(&self) -> Result<Event, Halt> {
        let joining = self.joining_labels()?;
        let before = self.verify_ours().await?;
        if !labels::has_any(&before.labels, &joining) {
            return self.already_so(before, false);
        }
        self.pin_firewalls(&before, &labels::without(&before.labels, &joining))
            .await?;
        let info = self.verify_ours().await?;
        if info.labels != before.labels {
            // The labels changed meanwhile, and the new labels may select other firewalls.
            return Ok(Event::ServerChanged {
                info: Box::new(info),
            });
        }
        let info = self
            .set_labels(&info, labels::without(&info.labels, &joining))
            .await?;
        Ok(self.labelled(info, false))
    }

    pub(super) async fn claim(&self) -> Result<Event, Halt> {
        let info = convert::info(&self.fetch().await?);
        let labels = self.look(|group, _| Some(group.owner().added_to(&info.labels)))?;
        let info = Box::new(self.set_labels(&info, labels).await?);
        Ok(Event::ServerChanged { info })
    }

    pub(super) async fn disown(&self) -> Result<Event, Halt> {
        let info = convert::info(&self.fetch().await?);
        if self.look(|group, _| Some(group.setup().owns(&info)))? {
            let mut labels = info.labels.clone();
            labels.retain(|key, _| key != Owner::GROUP_LABEL && key != Owner::LOG_LABEL);
            self.set_labels(&info, labels).await?;
        }
        Ok(Event::ServerDisowned {
            server: self.server.clone(),
        })
    }

    fn joining_labels(&self) -> Result<Labels, Halt> {
        self.look(|group, member| Some(Route::of(group.setup(), member).into_labels()))
    }

    async fn set_labels(&self, server: &ServerInfo, labels: Labels) -> Result<ServerInfo, Halt> {
        let info = convert::info(&self.call(calls::set_labels(server.id.0, &labels)).await?);
        if info.labels != labels {
            return Err(Halt::Failed {
                message: "Hetzner did not store the labels".into(),
                lasting: true,
            });
        }
        Ok(info)
    }

    /// The event for labels that are already as wanted. If an answer was lost, the labelling is
    /// recorded now. If a list was out of date, only the server's facts are.
    fn already_so(&self, info: ServerInfo, are_on: bool) -> Result<Event, Halt> {
        let last = self.look(|_, member| Some(member.managed()?.route.labelling))?;
        if last.is_some_and(|it| it.are_on == are_on) {
            return Ok(Event::ServerChanged {
                info: Box::new(info),
            });
        }
        Ok(self.labelled(info, are_on))
    }

    fn labelled(&self, info: ServerInfo, are_on: bool) -> Event {
        let (server, info) = (self.server.clone(), Box::new(info));
        match are_on {
            true => Event::ServerLabelled { server, info },
            false => Event::ServerUnlabelled { server, info },
        }
    }
}
