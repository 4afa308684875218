//! The groups of the file against those in force.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidemark_events::{GroupName, Keys};
use tidemark_settings::change::differing_keys;
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Differences {
    pub differences: Vec<Difference>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Difference {
    pub group: String,
    /// Null where only one side has the group.
    pub key: Option<String>,
    /// Null where that side leaves it out.
    pub in_file: Value,
    pub in_force: Value,
}

type Groups = BTreeMap<GroupName, Keys>;

impl Differences {
    pub fn between(file: &Groups, in_force: &Groups) -> Self {
        let mut differences = Vec::new();
        for name in BTreeSet::from_iter(file.keys().chain(in_force.keys())) {
            let sides = (file.get(name), in_force.get(name));
            let keys = match sides {
                (Some(file), Some(in_force)) => differing_keys(in_force, file)
                    .into_iter()
                    .map(Some)
                    .collect(),
                _ => vec![None],
            };
            differences.extend(keys.into_iter().map(|key| Difference {
                group: name.to_string(),
                in_file: value(sides.0, key.as_deref()),
                in_force: value(sides.1, key.as_deref()),
                key,
            }));
        }
        Self { differences }
    }
}

fn value(keys: Option<&Keys>, key: Option<&str>) -> Value {
    match (keys, key) {
        (Some(keys), Some(key)) => keys.0.get(key).cloned().unwrap_or_default(),
        (Some(keys), None) => keys.0.clone().into(),
        (None, _) => Value::Null,
    }
}
