//! A webhook's request and its signature, and which events are sent.

use std::collections::BTreeMap;

use hmac::{Hmac, Mac};
use secrecy::ExposeSecret;
use sha2::Sha256;
use tidemark_events::{Event, GroupName, Mode, Record};
use tidemark_hetzner::Request;
use tidemark_query::words::{action, is_noteworthy};

use super::Webhook;
use super::format::Notice;

/// Picks the events to send. It remembers each group's last decision in observe mode, where the
/// same decision repeats every minute.
#[derive(Default)]
pub(super) struct Selection(BTreeMap<GroupName, String>);

impl Selection {
    pub fn admits(&mut self, webhook: &Webhook, record: &Record<'_>) -> bool {
        if let Some(types) = &webhook.types {
            return types.contains(&record.event.kind());
        }
        let is_repeated = match (record.event, record.group) {
            (Event::Decided(decision), Some(group)) if decision.mode == Mode::Observe => {
                self.0.insert(group.clone(), action(decision)) == Some(action(decision))
            }
            _ => false,
        };
        is_noteworthy(record.event) && !is_repeated
    }
}

pub(super) fn request(webhook: &Webhook, notice: &Notice) -> Option<Request> {
    let body = notice.body(webhook.format).to_string().into_bytes();
    let mut request =
        http::Request::post(webhook.url.expose_secret()).header("content-type", "application/json");
    if let Some(secret) = &webhook.secret {
        let signer = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes()).ok()?;
        let signature = hex::encode(signer.chain_update(&body).finalize().into_bytes());
        request = request.header("tidemark-signature", format!("sha256={signature}"));
    }
    request.body(body).ok()
}
