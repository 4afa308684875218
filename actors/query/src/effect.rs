//! What a change of settings changes, and what it does to today's servers.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};
use tidemark_engine::size::off_hours;
use tidemark_engine::{Group, count};
use tidemark_events::{Keys, Mode, ServerName, Settings, SettingsChange, Template};
use tidemark_settings::newly_passed;

use crate::overview::settings_in_force;
use crate::words::{self, counted};

#[derive(Clone, Debug, Serialize)]
pub struct Effect {
    pub changes: Vec<KeyChange>,
    /// All else that it writes: values that follow from the changes, such as a preset's, and keys
    /// that are set or cleared while their value stays.
    pub also: Vec<KeyChange>,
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
        let removes = after.above_ceiling(after.settings(), after.at);
        let removes: Vec<ServerName> = removes.iter().map(|it| it.name.clone()).collect();
        let (changes, also) = changes(before, after);
        Self {
            changes,
            also,
            today: today(before, after, &removes),
            removes,
        }
    }
}

impl KeyChange {
    pub fn sentence(&self) -> String {
        if self.old == self.new {
            return format!("{} stays {}", self.key, shown(&self.new));
        }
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
        Value::Null => "unset".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) => words::list(items.iter().map(shown), "and"),
        Value::Object(fields) if !fields.is_empty() => {
            let each = fields
                .iter()
                .map(|(key, value)| format!("{key} {}", shown(value)));
            format!("({})", each.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// Whether one key is the other, or a part of it.
pub fn are_related(one: &str, other: &str) -> bool {
    let is_within = |inner: &str, outer: &str| {
        inner
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    is_within(one, other) || is_within(other, one)
}

/// Of the keys that the user wrote, and then of the others. With none of the first, as for a newer
/// preset, the others take their place.
fn changes(before: &Group, after: &Group) -> (Vec<KeyChange>, Vec<KeyChange>) {
    let in_force = differences("", &settings_in_force(before), &settings_in_force(after));
    let mut written = differences("", &before.config().keys.0, &after.config().keys.0);
    let is_among =
        |all: &[KeyChange], one: &KeyChange| all.iter().any(|it| are_related(&it.key, &one.key));
    let (mut changes, mut also): (Vec<_>, Vec<_>) =
        in_force.into_iter().partition(|it| is_among(&written, it));
    written.retain(|it| !is_among(&changes, it));
    if changes.is_empty() {
        changes = std::mem::take(&mut also);
    }
    for KeyChange { key, old, new } in written {
        let new = if new.is_null() { old } else { new };
        let old = new.clone();
        also.push(KeyChange { key, old, new });
    }
    (changes, also)
}

/// Each key that differs, with its old and its new value.
pub fn changed_keys(old: &Map<String, Value>, new: &Map<String, Value>) -> Vec<String> {
    let all = differences("", old, new);
    all.iter().map(KeyChange::sentence).collect()
}

/// Tables are compared key by key, under dotted names.
fn differences(path: &str, old: &Map<String, Value>, new: &Map<String, Value>) -> Vec<KeyChange> {
    let names = new
        .keys()
        .chain(old.keys().filter(|name| !new.contains_key(*name)));
    let as_table = |value: &Value| match value {
        Value::Null => Some(Map::new()),
        other => other.as_object().cloned(),
    };
    let mut found = Vec::new();
    for name in names {
        let key = format!("{path}{name}");
        let [old, new] = [old, new].map(|it| it.get(name).cloned().unwrap_or_default());
        let inner = as_table(&old)
            .zip(as_table(&new))
            .map(|(old, new)| differences(&format!("{key}."), &old, &new));
        match inner {
            // Within another table an empty one counts: `metrics.memory = {}` switches that on.
            Some(inner) if path.is_empty() || !inner.is_empty() => found.extend(inner),
            _ if old != new => found.push(KeyChange { key, old, new }),
            _ => {}
        }
    }
    found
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
        if old.queue != new.queue || old.auto.is_some() != new.auto.is_some() {
            sentences.push(
                "The new policy makes the next decision, and may add or remove servers at once."
                    .into(),
            );
        }
    }
    // This key changes nothing about a server.
    let of_servers = |it: &Settings| {
        let template = it.template.clone();
        template.map(|it| Template {
            keep_fallbacks: false,
            ..it
        })
    };
    if of_servers(old) != of_servers(new) && after.managed().next().is_some() {
        let name = after.name();
        sentences.push(format!("Only new servers follow the new template. To replace the existing servers, run `tidemark replace {name}`."));
    }
    if sentences.is_empty() {
        sentences.push("No server is added or removed at once.".into());
    }
    sentences.extend(
        without_effect(before, after)
            .iter()
            .map(|it| format!("{it}.")),
    );
    sentences
}

/// What the change asks for, and will not get.
fn without_effect(before: &Group, after: &Group) -> Vec<String> {
    let (old, new) = (before.setup(), after.setup());
    let passed = newly_passed(old.settings(), new.settings(), after.at.minute());
    let mut found: Vec<String> = passed.iter().map(ToString::to_string).collect();
    if new.blueprint != old.blueprint {
        let unusable = new.blueprint.iter().flat_map(|it| &it.unusable);
        found.extend(unusable.map(words::unusable));
    }
    if new.template_problems != old.template_problems {
        let problems = new.template_problems.iter();
        found.extend(problems.map(|it| format!("No server can be created yet: {it}")));
    }
    found
}

fn of_the_size(group: &Group, removes: &[ServerName]) -> Vec<String> {
    let (minute, size) = (group.at.minute(), group.size());
    let bounds = group.bounds(minute);
    let (floor, max) = (bounds.floor.min(bounds.max), bounds.max);
    let mut sentences = Vec::new();
    if let Some(run) = off_hours::in_force(group.settings(), minute).filter(|_| size > max) {
        sentences.push(format!(
            "Right now, {}.",
            words::off_hours(run.max, run.until)
        ));
    }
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
            "The group stays {} above the size that is allowed, since no more servers can be removed now.",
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
    let needed = group.decisions.last.as_ref().map_or(0, |it| it.needed);
    if floor > size {
        sentences.push(format!(
            "The group asks for {} to reach its floor of {floor}.",
            counted(floor - size, "more server")
        ));
    } else if needed.min(max) > size {
        sentences.push(format!(
            "The group has {} and last needed {needed}, so it grows as far as its caps allow.",
            counted(size, "server")
        ));
    }
    sentences
}
