//! Making a snapshot of a server.

use serde::Deserialize;
use serde_json::json;

use super::actions::Resource;
use super::answer::{Answer, ApiError, document};
use super::query::parse_body;
use crate::cloud::faults::effects::Effects;
use crate::cloud::labels::{self, Labels};
use crate::cloud::timeline::Event;
use crate::cloud::{Cloud, Snapshot};

const COPY_SECONDS: i64 = 45;

#[derive(Deserialize)]
struct Order {
    description: Option<String>,
    labels: Option<Labels>,
}

impl Cloud {
    pub(crate) fn create_image(&mut self, id: u64, body: &[u8], effects: &Effects) -> Answer {
        let (server, order): (_, Order) = (self.find_server(id)?, parse_body(body)?);
        if self.now < server.busy_until {
            return Err(ApiError::new(423, "locked", "another action is running"));
        }
        let labels = order.labels.unwrap_or_default();
        labels::validate(&labels)?;
        let snapshot = Snapshot {
            description: order.description.unwrap_or_default(),
            labels,
            disk_gigabytes: Some(self.catalogue.types[server.kind].disk_gigabytes()),
            ..self.catalogue.images[server.image].contents.clone()
        };
        let (index, done) = (self.catalogue.images.len(), self.now + COPY_SECONDS);
        self.publish_snapshot(snapshot);
        self.catalogue.images[index].set_status("creating");
        self.timeline.schedule(done, Event::ImageMade(index));
        let action = self.begin("create_image", Resource::server(id), done, effects);
        Ok(document(
            201,
            &json!({ "image": self.catalogue.images[index].wire, "action": action.wire(self.now) }),
        ))
    }
}
