//! `KEY=VALUE` on the command line, with the file's keys and its syntax for values.

use serde_json::{Map, Value};
use tidemark_events::{Keys, Problem};

use crate::Misuse;
use crate::config::to_json;

const DEEPEST: usize = 8;

#[derive(Clone, Debug)]
pub struct Assignment {
    path: Vec<String>,
    value: Value,
}

impl std::str::FromStr for Assignment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text
            .split_once('=')
            .ok_or("write it as KEY=VALUE, such as max=10")?;
        let path: Vec<String> = key.trim().split('.').map(str::to_owned).collect();
        if path.iter().any(String::is_empty) || path.len() > DEEPEST {
            return Err(format!(
                "{key:?} is not a key; use one such as max or target.value"
            ));
        }
        Ok(Self {
            path,
            value: value_of(value),
        })
    }
}

impl Assignment {
    pub fn new(key: &str, value: Value) -> Self {
        Self {
            path: key.split('.').map(str::to_owned).collect(),
            value,
        }
    }

    pub fn key(&self) -> String {
        self.path.join(".")
    }
}

/// What is not TOML or JSON is a text, so that `5m` needs no quotes. No value removes the key.
pub fn value_of(typed: &str) -> Value {
    match typed.trim() {
        "" => Value::Null,
        value => value
            .parse()
            .map(to_json)
            .or_else(|_| serde_json::from_str(value))
            .unwrap_or(value.into()),
    }
}

/// The assignments as one merge patch.
pub fn patch(assignments: &[Assignment]) -> Keys {
    let mut root = Value::Object(Map::new());
    for Assignment { path, value } in assignments {
        let slot = path.iter().fold(&mut root, |table, key| {
            if !table.is_object() {
                *table = Map::new().into();
            }
            &mut table[key]
        });
        *slot = value.clone();
    }
    root.into()
}

pub fn refusal(problems: Vec<Problem>) -> Misuse {
    Misuse(Problem::lines(&problems))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_typed_as_in_the_file_and_dotted_keys_nest() {
        let typed = [
            "max=10",
            "cooldown=5m",
            "target.value=60.5",
            "target.metric=cpu",
            "ready={port=80}",
            "seed=",
        ];
        let expected = json!({
            "max": 10, "cooldown": "5m", "target": { "value": 60.5, "metric": "cpu" }, "ready": { "port": 80 }, "seed": null,
        });
        assert_eq!(
            Value::from(patch(&typed.map(|text| text.parse().unwrap())).0),
            expected
        );
    }
}
