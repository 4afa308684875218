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

/// Likewise for the kinds of source, in a metric or in `busy`.
const KINDS_OF_SOURCE: [&[&str]; 4] = [
    &["port", "path"],
    &["prometheus", "query", "label"],
    &["command"],
    &["url"],
];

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
    merge(&mut keys.0, patch, false);
    keys
}

fn drop_other_kinds_of_source(source: &mut Map<String, Value>, patch: &Map<String, Value>) {
    let is_set = |kind: &[&str]| {
        kind.iter()
            .any(|key| patch.get(*key).is_some_and(|it| !it.is_null()))
    };
    if KINDS_OF_SOURCE.into_iter().any(is_set) {
        for kind in KINDS_OF_SOURCE.into_iter().filter(|kind| !is_set(kind)) {
            source.retain(|key, _| !kind.contains(&key.as_str()));
        }
    }
}

fn merge(table: &mut Map<String, Value>, patch: &Map<String, Value>, is_in_metrics: bool) {
    for (set, other_key) in EXCLUSIVE_KEYS
        .into_iter()
        .flat_map(|(one, other)| [(one, other), (other, one)])
    {
        if patch.get(set).is_some_and(|value| !value.is_null()) {
            table.shift_remove(other_key);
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
                if is_in_metrics || key == "busy" {
                    drop_other_kinds_of_source(&mut inner, fields);
                }
                merge(&mut inner, fields, key == "metrics");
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
