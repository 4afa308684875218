//! The settings that a model leaves out. Equal figures say nothing of a change to one of them.

use tidemark_engine::size::scheduled;
use tidemark_events::Rule;

use crate::{Model, Workload};

/// Those of the changed `keys`, which may be dotted, whose effect the two models cannot show on this load.
pub fn keys<'a>(
    keys: impl IntoIterator<Item = &'a str>,
    before: &Model,
    after: &Model,
    workload: &Workload,
) -> Vec<String> {
    let is_unseen = |key: &&str| !is_seen(key, before, after, workload);
    keys.into_iter().filter(is_unseen).map(Into::into).collect()
}

/// A key that is not named here is unseen, so that a new setting is never called harmless by default.
fn is_seen(key: &str, before: &Model, after: &Model, workload: &Workload) -> bool {
    let (old, new) = (&before.settings, &after.settings);
    let is_repriced = before.prices.added != after.prices.added;
    match key.split_once('.').unwrap_or((key, "")) {
        ("min" | "max" | "cooldown" | "warm_up" | "rate_cap" | "cost_guard", _) => true,
        ("scale_in_step" | "wake_above", _) => true,
        ("preset" | "preset_date" | "requests_per_server", _)
        | ("scale_out" | "scale_in" | "target" | "usage" | "auto" | "queue", _) => {
            let is_changed = |rule: &&Rule| {
                let has = |all: &[Rule]| all.contains(rule);
                has(&old.scale_out) != has(&new.scale_out)
                    || has(&old.scale_in) != has(&new.scale_in)
            };
            let rules = [old, new]
                .into_iter()
                .flat_map(|it| it.scale_out.iter().chain(&it.scale_in));
            let changed: Vec<&Rule> = rules.filter(is_changed).collect();
            changed.is_empty() || changed.iter().any(|it| workload.has(&it.metric))
        }
        ("drain_window", _) => new.busy.is_none(),
        ("monthly_ceiling", _) => after.prices.added.is_some(),
        ("schedules", _) => {
            let mut minutes = (0..workload.demand.len() as u32).map(|it| workload.start + it);
            minutes.any(|minute| scheduled(old, minute) != scheduled(new, minute))
        }
        ("seed", _) | ("template", "server_type" | "location" | "locations" | "public_ipv4") => {
            is_repriced
        }
        _ => false,
    }
}
