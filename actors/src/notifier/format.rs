//! The body that each service takes. No text can mention anyone, or add markup.

use serde_json::{Value, json};
use strum::{EnumString, IntoStaticStr};
use tidemark_events::{Record, Seq};
use tidemark_query::trouble::next_step_after;
use tidemark_query::words::sentence;

/// Discord's limit. Slack takes 3,000 characters and Teams 28 KB, so this suits them too.
const LONGEST_TEXT: usize = 2000;
const DISCORD_SUPPRESS_EMBEDS: u32 = 1 << 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Format {
    #[default]
    Json,
    Slack,
    Discord,
    Teams,
}

/// One message to a webhook.
pub(super) struct Notice {
    text: String,
    seq: Seq,
    event: Value,
    next_step: Option<String>,
}

impl Notice {
    pub fn of(record: &Record<'_>) -> Self {
        let subject = record.subject().unwrap_or("Tidemark");
        let mut text = format!("{subject}: {}", sentence(record.event));
        let next_step = next_step_after(record);
        if let Some(step) = &next_step {
            text += &format!(". Next: {step}");
        }
        Self {
            text,
            seq: record.seq,
            event: json!(tidemark_query::json::record(record)),
            next_step,
        }
    }

    pub fn sample() -> Self {
        Self {
            text: "Tidemark: this is a test, and nothing has happened".into(),
            seq: 0,
            event: json!({ "seq": 0, "type": "webhook_tested" }),
            next_step: None,
        }
    }

    pub fn body(&self, format: Format) -> Value {
        match format {
            Format::Json => self.as_json(),
            Format::Slack => json!({
                "text": shortened(inert(&self.text)),
                "mrkdwn": false,
                "unfurl_links": false,
            }),
            Format::Discord => json!({
                "content": shortened(for_discord(&self.text)),
                "allowed_mentions": { "parse": [] },
                "flags": DISCORD_SUPPRESS_EMBEDS,
            }),
            Format::Teams => as_card(&shortened(self.text.replace('@', "@\u{200b}"))),
        }
    }

    /// The event is nested, since Mattermost refuses a body with a `type` that it does not know.
    fn as_json(&self) -> Value {
        let mut body = json!({ "text": inert(&self.text), "seq": self.seq, "event": self.event });
        if let Some(step) = &self.next_step {
            body["next_step"] = step.as_str().into();
        }
        body
    }
}

/// A card for Teams. A `TextRun` takes no Markdown, and a mention would need an entity beside it.
fn as_card(text: &str) -> Value {
    let card = json!({
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{ "type": "RichTextBlock", "inlines": [{ "type": "TextRun", "text": text }] }],
    });
    json!({
        "type": "message",
        "attachments": [{ "contentType": "application/vnd.microsoft.card.adaptive", "content": card }],
    })
}

fn for_discord(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        if "\\*_~`|[]<>#".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(letter);
        if letter == '@' {
            escaped.push('\u{200b}');
        }
    }
    escaped
}

/// Cuts the text to `LONGEST_TEXT`, counted in UTF-16 units as the services count.
fn shortened(text: String) -> String {
    if text.encode_utf16().count() <= LONGEST_TEXT {
        return text;
    }
    let mut units = 0;
    let fits = |letter: &char| {
        units += letter.len_utf16();
        units < LONGEST_TEXT
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// Replaces markup characters with look-alikes, since Slack and Mattermost share no escape for
/// them. A zero-width space breaks mentions and links.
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

    #[test]
    fn discord_gets_no_mention_no_markup_and_no_more_than_its_limit() {
        assert_eq!(
            super::for_discord("@everyone <@1> **a**"),
            "@\u{200b}everyone \\<@\u{200b}1\\> \\*\\*a\\*\\*"
        );
        let long = super::shortened("🙂".repeat(1500));
        assert!(long.encode_utf16().count() <= 2000 && long.ends_with("🙂…"));
    }
}
