//! Writing an image over a server's disk.

use serde::Deserialize;
use serde_json::json;

use super::actions::Resource;
use super::answer::{Answer, ApiError, document};
use super::create::Reference;
use super::query::parse_body;
use crate::cloud::faults::effects::Effects;
use crate::cloud::record::Rebuild;
use crate::cloud::server::Status;
use crate::cloud::timeline::Event;
use crate::cloud::{Cloud, seconds, utc};

const WRITE_SECONDS: i64 = 28;

#[derive(Deserialize)]
struct Order {
    image: Reference,
    user_data: Option<String>,
}

impl Cloud {
    pub(crate) fn rebuild_server(&mut self, id: u64, body: &[u8], effects: &Effects) -> Answer {
        let (server, order): (_, Order) = (self.find_server(id)?, parse_body(body)?);
        if server.protected {
            return Err(ApiError::new(
                423,
                "protected",
                "server is rebuild protected",
            ));
        }
        if self.now < server.busy_until {
            return Err(ApiError::new(423, "locked", "another action is running"));
        }
        let architecture = self.catalogue.types[server.kind].architecture;
        let mut images = self.catalogue.images.iter();
        let image = images
            .position(|it| order.image.is(it.id, it.name) && it.architecture() == architecture)
            .ok_or_else(|| ApiError::invalid("image", "image not found"))?;

        let booted = self.now + seconds(self.scenario.boot_time);
        let written = booted.min(self.now + WRITE_SECONDS).max(self.now + 1);
        let action = self.begin("rebuild_server", Resource::server(id), written, effects);
        if !action.fails {
            let user_data = order.user_data.as_deref().unwrap_or_default();
            let stops_as_it_boots = user_data.contains("bootcmd: [poweroff");
            self.wipe(id, image, order.user_data, written);
            if self.scenario.rebuild_leaves_off || stops_as_it_boots {
                self.timeline
                    .schedule(written, Event::Status(id, Status::Off));
            } else {
                self.timeline
                    .schedule(written, Event::Status(id, Status::Starting));
                self.schedule_start(id, booted.max(written));
            }
        }
        let has_key = self
            .record
            .servers
            .get(&id)
            .is_some_and(|it| !it.ssh_keys.is_empty());
        let password = (!has_key).then(|| format!("simulated-root-password-{id}"));
        Ok(document(
            201,
            &json!({ "action": action.wire(self.now), "root_password": password }),
        ))
    }

    fn wipe(&mut self, id: u64, image: usize, user_data: Option<String>, until: i64) {
        let was_off = self
            .servers
            .get(&id)
            .is_some_and(|it| it.status == Status::Off);
        self.cut_off_job(id);
        self.set_status(id, Status::Rebuilding);
        let (Some(server), Some(record)) =
            (self.servers.get_mut(&id), self.record.servers.get_mut(&id))
        else {
            return;
        };
        (server.image, server.busy_until) = (image, until);
        server.worker = server.worker.on_a_new_disk();
        record.image_id = self.catalogue.images[image].id;
        record.user_data = user_data.or(record.user_data.take());
        record.rebuilds.push(Rebuild {
            was_off,
            at: utc(self.now),
            name: record.name.clone(),
            user_data: record.user_data.clone(),
        });
    }
}
