//! A webhook's request: its body, its signature, and which events get one.

use std::collections::BTreeMap;

use hmac::{Hmac, Mac};
use secrecy::ExposeSecret;
use serde_json::json;
use sha2::Sha256;
use tidemark_events::{Event, GroupName, Mode, Record};
use tidemark_hetzner::Request;
use tidemark_query::trouble::next_step_after;
use tidemark_query::words::{action, is_noteworthy, sentence};

use super::Webhook;

/// Remembers each group's last advice, which in observe mode repeats every minute.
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

/// The event is nested, since Mattermost refuses a body with a `type` that it does not know.
pub(super) fn request(webhook: &Webhook, record: &Record<'_>) -> Option<Request> {
    let subject = record.subject().unwrap_or("Tidemark");
    let mut text = format!("{subject}: {}", sentence(record.event));
    let next_step = next_step_after(record);
    if let Some(step) = &next_step {
        text += &format!(". Next: {step}");
    }
    let event = tidemark_query::json::record(record);
    let mut body = json!({ "text": inert(&text), "seq": record.seq, "event": event });
    if let Some(step) = next_step {
        body["next_step"] = step.into();
    }
    let body = body.to_string().into_bytes();
    let mut request =
        http::Request::post(webhook.url.expose_secret()).header("content-type", "application/json");
    if let Some(secret) = &webhook.secret {
        let signer = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes()).ok()?;
        let signature = hex::encode(signer.chain_update(&body).finalize().into_bytes());
        request = request.header("tidemark-signature", format!("sha256={signature}"));
    }
    request.body(body).ok()
}

/// Slack and Mattermost share no escape for their markup, so look-alikes stand in for it, and a
/// zero-width space breaks mentions and links.
fn inert(text: &str) -> String {
    let letters: Vec<char> = text.chars().collect();
    let is_word = |index: usize| {
        letters
            .get(index)
            .is_some_and(|letter| letter.is_alphanumeric())
    };
    let each = letters
        .iter()
        .enumerate()
        .map(|(index, letter)| match letter {
            '&' => "&amp;".into(),
            '<' => "&lt;".into(),
            '>' => "&gt;".into(),
            '@' | ']' => format!("{letter}\u{200b}"),
            '*' => "∗".into(),
            '~' => "∼".into(),
            '`' => "'".into(),
            '_' if !is_word(index.wrapping_sub(1)) || !is_word(index + 1) => "ˍ".into(),
            _ => letter.to_string(),
        });
    each.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_and_mentions_lose_their_effect_and_names_stay() {
        assert_eq!(
            super::inert("<!channel> @here *a* _b_ [c](d) & max_servers"),
            "&lt;!channel&gt; @\u{200b}here ∗a∗ ˍbˍ [c]\u{200b}(d) &amp; max_servers"
        );
    }
}
