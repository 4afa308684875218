//! Merge patches of a group's keys.

use serde_json::{Map, Value};
use tidemark_events::Keys;

use super::policy::OWN_KEYS;

/// Setting one key of a pair takes the other away.
const EXCLUSIVE_KEYS: [(&str, &str); 6] = [
    ("location", "locations"),
    ("user_data_file", "user_data_template"),
    ("load_balancer", "members"),
    ("image", "image_selector"),
    ("behavior", "scale_out_seconds"),
    ("behavior", "scale_in_seconds"),
];

const BUSY_PROBE: &[&str] = &["port", "path"];
const BUSY_QUERY: &[&str] = &["prometheus", "query", "label"];

pub fn patched(keys: &Keys, patch: &Keys) -> Keys {
    without_other_presets(merged(keys, &patch.0), Some(patch))
}

/// The top-level keys whose values differ.
pub fn differing_keys(one: &Keys, other: &Keys) -> Vec<String> {
    difference(&one.0, &other.0)
        .into_iter()
        .map(|(key, _)| key)
        .collect()
}

/// The merge patch that turns `old` into `new`.
pub(super) fn difference(old: &Map<String, Value>, new: &Map<String, Value>) -> Map<String, Value> {
    let removed = old
        .keys()
        .filter(|key| !new.contains_key(*key))
        .map(|key| (key.clone(), Value::Null));
    let changed = new
        .iter()
        .filter(|(key, value)| old.get(*key) != Some(value))
        .map(|(key, value)| {
            let patch = match (old.get(key), value) {
                (Some(Value::Object(old)), Value::Object(new)) => difference(old, new).into(),
                _ => value.clone(),
            };
            (key.clone(), patch)
        });
    changed.chain(removed).collect()
}

pub(super) fn merged(keys: &Keys, patch: &Map<String, Value>) -> Keys {
    let mut keys = keys.clone();
    merge(&mut keys.0, patch);
    keys
}

fn merge(table: &mut Map<String, Value>, patch: &Map<String, Value>) {
    for (set, other_key) in EXCLUSIVE_KEYS
        .into_iter()
        .flat_map(|(one, other)| [(one, other), (other, one)])
    {
        if patch.get(set).is_some_and(|value| !value.is_null()) {
            table.shift_remove(other_key);
        }
    }
    for (one, other) in [(BUSY_PROBE, BUSY_QUERY), (BUSY_QUERY, BUSY_PROBE)] {
        let sets_it = patch
            .get("busy")
            .is_some_and(|busy| one.iter().any(|key| !busy[key].is_null()));
        if let (true, Some(Value::Object(busy))) = (sets_it, table.get_mut("busy")) {
            busy.retain(|key, _| !other.contains(&key.as_str()));
        }
    }
    for (key, value) in patch {
        match value {
            Value::Null => _ = table.shift_remove(key),
            Value::Object(fields) => {
                let mut inner = table
                    .get(key)
                    .and_then(Value::as_object)
                    .cloned()
                    .unwrap_or_default();
                merge(&mut inner, fields);
                table.insert(key.clone(), inner.into());
            }
            value => _ = table.insert(key.clone(), value.clone()),
        }
    }
}

/// A change of preset leaves the old one's keys behind. Those that `patch` names stay, to be
/// refused.
pub(super) fn without_other_presets(mut keys: Keys, patch: Option<&Keys>) -> Keys {
    let preset = keys
        .0
        .get("preset")
        .and_then(Value::as_str)
        .unwrap_or_default()
        .trim()
        .to_lowercase();
    for (key, owner) in OWN_KEYS {
        if owner.to_string() != preset && patch.is_none_or(|patch| !patch.0.contains_key(key)) {
            keys.0.shift_remove(key);
        }
    }
    keys
}
