//! A `command` or a `url`, of a metric or of `busy`. They are taken out of a group's keys, which go
//! into the log, and a mark is left in their place. No message quotes them.

use std::path::Path;

use serde_json::{Map, Value};
use tidemark_actors::sources::{Described, PLACEHOLDERS};
use tidemark_events::{Keys, Problem};
use tidemark_settings::{IN_THE_FILE, KEYS_OF_A_URL, Table, read_keys};
use url::Url;

use super::{endpoints, hooks};

const BUSY: &str = "busy";

/// A source whose files have not been read, since only the daemon and `check` need them.
pub(super) enum Entry {
    Command(Vec<String>),
    Url(Box<endpoints::Entry>, Option<String>),
}

/// Each with its dotted key.
pub(super) fn take(keys: &mut Keys, folder: &Path) -> Result<Vec<(String, Entry)>, Vec<Problem>> {
    let mut tables = Vec::new();
    for (key, value) in &mut keys.0 {
        match (key.as_str(), value) {
            (BUSY, Value::Object(table)) => tables.push((key.clone(), table)),
            ("metrics", Value::Object(metrics)) => {
                let each = metrics.iter_mut();
                tables.extend(each.filter_map(|(name, it)| {
                    Some((format!("metrics.{name}"), it.as_object_mut()?))
                }));
            }
            _ => {}
        }
    }
    let (mut entries, mut problems) = (Vec::new(), Vec::new());
    for (key, table) in tables {
        match read_keys(&cut_out(table), |fields| entry(fields, key == BUSY, folder)) {
            Ok(entry) => entries.extend(entry.map(|entry| (key, entry))),
            Err(found) => {
                let in_its_table =
                    |it: Problem| Problem::new(format!("{key}.{}", it.field), it.message);
                problems.extend(found.into_iter().map(in_its_table));
            }
        }
    }
    if problems.is_empty() {
        Ok(entries)
    } else {
        Err(problems)
    }
}

fn cut_out(table: &mut Map<String, Value>) -> Map<String, Value> {
    let mut taken = Map::new();
    for key in ["command", "url"] {
        if let Some(value) = table.get_mut(key) {
            taken.insert(key.into(), std::mem::replace(value, IN_THE_FILE.into()));
        }
    }
    for key in KEYS_OF_A_URL
        .into_iter()
        .filter(|_| table.contains_key("url"))
        .collect::<Vec<_>>()
    {
        taken.extend(table.shift_remove_entry(key));
    }
    taken
}

fn entry(fields: &Table<'_>, is_of_a_server: bool, folder: &Path) -> Option<Entry> {
    let command = hooks::command(fields, "command").map(Entry::Command);
    if !fields.has("url") {
        return command;
    }
    let valid = "an http or https address; a user and a password go in username and password_env";
    let url = fields.get_quietly("url", valid, |text| {
        let filled_in = PLACEHOLDERS
            .iter()
            .fold(text.trim().to_owned(), |text, it| text.replace(it, "x"));
        let url = Url::parse(&filled_in).ok()?;
        let is_plain = url.username().is_empty() && url.password().is_none();
        let can_be_sent = filled_in.parse::<http::Uri>().is_ok();
        (is_plain && can_be_sent && matches!(url.scheme(), "http" | "https"))
            .then(|| text.trim().to_owned())
    });
    let pointer = fields.get(
        "pointer",
        "a JSON pointer, such as \"/messages\"",
        |value| {
            value
                .as_str()
                .filter(|it| it.is_empty() || it.starts_with('/'))
                .map(str::to_owned)
        },
    );
    let texts = [url.as_deref(), pointer.as_deref()].map(Option::unwrap_or_default);
    let names_a_server = texts
        .iter()
        .any(|text| PLACEHOLDERS.iter().any(|it| text.contains(it)));
    match (url.is_some(), is_of_a_server, names_a_server) {
        (true, true, false) => fields.refuse(
            "url",
            "would give every server the same number; put {name}, {id} or {address} in it, or in pointer",
        ),
        (true, false, true) => fields.refuse("url", "is read for the whole group, so it cannot name a server"),
        _ => {}
    }
    let endpoint = endpoints::entry(fields, url.unwrap_or_default(), folder);
    Some(Entry::Url(Box::new(endpoint), pointer))
}

impl Entry {
    pub fn variable(&self) -> Option<String> {
        match self {
            Self::Command(_) => None,
            Self::Url(endpoint, _) => endpoint.variable(),
        }
    }

    /// Only the host that is to read it can tell whether its program and its secrets are there.
    pub fn resolve(&self, key: &str, folder: &Path) -> Result<Described, Problem> {
        let described = match self {
            Self::Command(command) => Described::Command(command.clone()),
            Self::Url(endpoint, pointer) => Described::Url {
                endpoint: Box::new(endpoint.resolve(key)?),
                pointer: pointer.clone(),
            },
        };
        described.problem(key, folder).map_or(Ok(described), Err)
    }
}
