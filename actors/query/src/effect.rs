//! What a change of settings changes, and what it does to today's servers.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};
use tidemark_engine::fleet::removal;
use tidemark_engine::{Group, count};
use tidemark_events::{Keys, Mode, ServerName, Settings, SettingsChange};

use crate::overview::settings_in_force;
use crate::words::{self, counted};

#[derive(Clone, Debug, Serialize)]
pub struct Effect {
    pub changes: Vec<KeyChange>,
    /// The servers that go because of it.
    pub removes: Vec<ServerName>,
    /// What happens as soon as it is saved, in sentences.
    pub today: Vec<String>,
}

/// A default counts as a value. Null stands for none.
#[derive(Clone, Debug, Serialize)]
pub struct KeyChange {
    pub key: String,
    pub old: Value,
    pub new: Value,
}

/// The group under other settings, before anything has followed from them.
pub fn with_settings(group: &Group, settings: Settings, keys: Keys) -> Group {
    let config = SettingsChange {
        settings,
        keys,
        removes: Vec::new(),
        ..group.config().clone()
    };
    let mut changed = group.clone();
    changed.servers.setup.config = Arc::new(config);
    changed
}

impl Effect {
    pub fn between(before: &Group, after: &Group) -> Self {
        let removes = match after.settings().mode {
            Mode::Live => {
                removal::above_max(&after.servers, &after.fleet, after.settings().max, after.at)
            }
            _ => Vec::new(),
        };
        let removes: Vec<ServerName> = removes.iter().map(|it| it.name.clone()).collect();
        Self {
            changes: changes(before, after),
            today: today(before, after, &removes),
            removes,
        }
    }
}

impl KeyChange {
    pub fn sentence(&self) -> String {
        format!(
            "{} from {} to {}",
            self.key,
            shown(&self.old),
            shown(&self.new)
        )
    }
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) => words::list(items.iter().map(shown), "and"),
        Value::Object(fields) => {
            let each = fields
                .iter()
                .map(|(key, value)| format!("{key} {}", shown(value)));
            format!("({})", each.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// Of the keys that the user wrote. What follows from a preset is left out, unless nothing else changes.
fn changes(before: &Group, after: &Group) -> Vec<KeyChange> {
    let [old, new] = [before, after].map(|it| dotted(&settings_in_force(it)));
    let written = differences(
        &dotted(&before.config().keys.0),
        &dotted(&after.config().keys.0),
    );

    let with_defaults = |it: KeyChange| KeyChange {
        old: old.get(&it.key).cloned().unwrap_or(it.old),
        new: new.get(&it.key).cloned().unwrap_or(it.new),
        key: it.key,
    };
    let mut changes: Vec<KeyChange> = written.into_iter().map(with_defaults).collect();
    changes.retain(|it| it.old != it.new);
    if changes.is_empty() {
        differences(&old, &new)
    } else {
        changes
    }
}

fn differences(old: &Map<String, Value>, new: &Map<String, Value>) -> Vec<KeyChange> {
    let keys = new
        .keys()
        .chain(old.keys().filter(|key| !new.contains_key(*key)));
    let change = |key: &String| {
        let [old, new] = [old, new].map(|it| it.get(key).cloned().unwrap_or_default());
        KeyChange {
            key: key.clone(),
            old,
            new,
        }
    };
    keys.map(change).filter(|it| it.old != it.new).collect()
}

fn dotted(keys: &Map<String, Value>) -> Map<String, Value> {
    let mut flat = Map::new();
    for (key, value) in keys {
        match value {
            Value::Object(inner) => flat.extend(
                dotted(inner)
                    .into_iter()
                    .map(|(rest, it)| (format!("{key}.{rest}"), it)),
            ),
            _ => _ = flat.insert(key.clone(), value.clone()),
        }
    }
    flat
}

fn today(before: &Group, after: &Group, removes: &[ServerName]) -> Vec<String> {
    let (old, new) = (before.settings(), after.settings());
    let mut sentences = Vec::new();
    if old.mode != new.mode {
        sentences.push(match new.mode {
            Mode::Live => "The group begins to create and delete servers.".into(),
            Mode::Observe | Mode::Paused => "The group stops creating and deleting servers.".into(),
        });
    }
    if new.mode == Mode::Live {
        sentences.extend(of_the_size(after, removes));
    }
    if old.template != new.template && after.managed().next().is_some() {
        let name = after.name();
        sentences.push(format!("Only new servers follow the new template. To renew today's, run `tidemark replace {name}`."));
    }
    if sentences.is_empty() {
        sentences.push("No server is added or removed at once.".into());
    }
    sentences
}

fn of_the_size(group: &Group, removes: &[ServerName]) -> Vec<String> {
    let (minute, size, max) = (group.at.minute(), group.size(), group.settings().max);
    let mut sentences = Vec::new();
    if !removes.is_empty() {
        let wait = if group.fleet.is_frozen(group.at) {
            ", once the freeze ends"
        } else {
            ""
        };
        sentences.push(format!("{}{wait}.", words::above_max(removes)));
    }
    let staying = size.saturating_sub(max + count(removes.iter()));
    if staying > 0 {
        sentences.push(format!(
            "The group stays {} above max, since no other can be removed now.",
            counted(staying, "server")
        ));
    }
    if let Some(hold) = group.sizing.hold_in(minute).filter(|hold| hold.size > max) {
        sentences.push(format!(
            "This overrides the order that holds the size at {} until {}.",
            hold.size,
            hold.until.minute()
        ));
    }
    let floor = group.bounds(minute).floor.min(max);
    if floor > size {
        sentences.push(format!(
            "The group asks for {} to reach its floor of {floor}.",
            counted(floor - size, "more server")
        ));
    }
    sentences
}
