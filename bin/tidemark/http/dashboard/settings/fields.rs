//! The form's fields, and the patch that a filled-in form stands for.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use tidemark_actors::Declined;
use tidemark_events::{GroupName, Keys, Problem};

use crate::config::assignment::{self, Assignment};
use crate::http::Shared;

/// A dotted key belongs to the preset of its first part.
pub(super) const FIELDS: [&str; 19] = [
    "mode",
    "preset",
    "min",
    "max",
    "auto.metric",
    "auto.limit",
    "auto.allowance",
    "target.metric",
    "target.value",
    "usage.metric",
    "usage.target",
    "requests_per_server",
    "monthly_ceiling",
    "cooldown",
    "warm_up",
    "rate_cap",
    "scale_in_step",
    "cost_guard",
    "drain_window",
];

pub(super) const MORE: &str = "more";

pub(super) type Typed = BTreeMap<String, String>;

/// A key's value as one would type it.
pub(super) fn shown(keys: &Map<String, Value>, path: &str) -> String {
    let (key, inner) = path
        .split_once('.')
        .map_or((path, None), |(key, inner)| (key, Some(inner)));
    match keys
        .get(key)
        .and_then(|value| inner.map_or(Some(value), |inner| value.get(inner)))
    {
        Some(Value::String(text)) => text.clone(),
        value => value
            .and_then(|value| toml::Value::try_from(value).ok())
            .map(|value| value.to_string())
            .unwrap_or_default(),
    }
}

/// The form as it is first shown. A key that the user never set is empty.
pub(super) fn saved(admin: &Shared, name: &GroupName) -> Result<Typed, Declined> {
    admin.commands.look(name, |group| {
        let (settings, keys) = (group.settings(), &group.config.keys.0);
        let resolved = [
            ("mode", settings.mode.to_string()),
            ("preset", settings.preset.to_string()),
            ("basis", group.settings_seq.to_string()),
        ];
        FIELDS
            .map(|key| (key, shown(keys, key)))
            .into_iter()
            .chain(resolved)
            .map(|(key, value)| (key.into(), value))
            .collect()
    })
}

pub(super) fn patch(typed: &Typed, saved: &Typed) -> Result<Keys, Problem> {
    let applies = |key: &&str| {
        key.split_once('.')
            .is_none_or(|(preset, _)| typed.get("preset").is_some_and(|it| it == preset))
    };
    let changed = FIELDS.into_iter().filter(applies).filter_map(|key| {
        let value = typed.get(key)?.trim();
        (saved.get(key)? != value).then(|| format!("{key}={value}"))
    });
    let more = typed
        .get(MORE)
        .into_iter()
        .flat_map(|text| text.lines())
        .filter(|line| !line.trim().is_empty())
        .map(str::to_owned);
    let all: Result<Vec<Assignment>, String> =
        changed.chain(more).map(|text| text.parse()).collect();
    all.map(|all| assignment::patch(&all))
        .map_err(|why| Problem::new(MORE, why))
}

/// The field that a problem is marked on.
pub(super) fn home(problem: &Problem) -> &str {
    let is_its = |key: &&str| {
        problem.field == *key
            || problem.field.starts_with(&format!("{key}."))
            || key.starts_with(&format!("{}.", problem.field))
    };
    FIELDS
        .into_iter()
        .find(is_its)
        .unwrap_or(if problem.field.is_empty() { "" } else { MORE })
}
