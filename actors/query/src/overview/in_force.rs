//! Settings in the shape of the configuration file.

use serde_json::{Map, Value, json};
use tidemark_engine::Group;
use tidemark_events::Quantity;
use tidemark_events::{Keys, Rule, Span};
use tidemark_settings::change;

use crate::effect::with_settings;

/// The user's keys in the file's shape, with the defaults and the preset's numbers filled in.
pub fn settings_in_force(group: &Group) -> Map<String, Value> {
    let settings = group.settings();
    let or_off = |value: Value| if value.is_null() { "off".into() } else { value };
    let rules = |rules: &mut dyn Iterator<Item = &Rule>, side: &str| -> Value {
        rules
            .map(|rule| json!({ "metric": rule.metric, side: rule.threshold, "window": Span::minutes(rule.minutes) }))
            .collect()
    };
    let resolved = [
        ("project", json!(settings.project)),
        ("mode", json!(settings.mode)),
        ("min", json!(settings.min)),
        ("max", json!(settings.max)),
        ("preset", json!(settings.preset)),
        ("preset_date", json!(settings.preset_values.date)),
        ("requests_per_server", json!(settings.requests_per_server)),
        (
            "scale_out",
            rules(&mut group.setup().scale_out_rules(), "above"),
        ),
        (
            "scale_in",
            rules(&mut group.setup().scale_in_rules(), "below"),
        ),
        ("cooldown", json!(settings.cooldown)),
        ("warm_up", json!(settings.warm_up)),
        ("rate_cap", or_off(json!(settings.rate_cap))),
        ("cost_guard", or_off(json!(settings.cost_guard))),
        ("drain_window", json!(settings.drain_window)),
        ("readiness_deadline", json!(settings.readiness_deadline)),
        ("heal_after", json!(settings.heal_after)),
    ];
    let mut keys = group.config().keys.0.clone();
    keys.extend(resolved.map(|(key, value)| (key.to_owned(), value)));
    if let Some(auto) = settings.auto {
        keys.retain(|key, _| key != "scale_out" && key != "scale_in");
        let mut auto = json!(auto);
        auto["metric"] = json!(settings.auto_metric());
        keys.insert("auto".into(), auto);
    }
    if let Some(queue) = &settings.queue {
        keys.retain(|key, _| key != "scale_out" && key != "scale_in");
        keys.insert("queue".into(), json!(queue));
    }
    match (settings.scale_in_step, settings.goes_by_rules()) {
        (None, false) => {}
        (step, _) => _ = keys.insert("scale_in_step".into(), json!(step.unwrap_or(Quantity::ONE))),
    }
    if settings.min == 0 {
        keys.insert("wake_above".into(), json!(settings.wake_above));
    }
    keys.entry("monthly_ceiling").or_insert("off".into());
    keys
}

/// What would be in force if this dotted key alone were not set, since a default can depend on
/// other keys. Empty where the key is needed.
pub fn settings_without(group: &Group, key: &str) -> Map<String, Value> {
    let without = |keys: &[&str]| {
        let mut patch = Map::new();
        for key in keys {
            match key.split_once('.') {
                Some((table, inner)) => patch.insert(table.into(), json!({ inner: null })),
                None => patch.insert((*key).into(), Value::Null),
            };
        }
        change::propose(group, &change::Request::Patch(Keys(patch))).ok()
    };
    // The default of one end of the range may lie beyond the other end, or under a schedule.
    match without(&[key]).or_else(|| without(&[key, "min", "max", "schedules"])) {
        Some((settings, keys)) => settings_in_force(&with_settings(group, settings, keys)),
        None => Map::new(),
    }
}
