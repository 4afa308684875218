//! Reads keys that users wrote, and collects every problem instead of stopping at the first.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::str::FromStr;
use tidemark_events::Quantity;

use serde_json::{Map, Value};
use strum::VariantNames;
use tidemark_events::{Amount, Problem, Span};
use url::Url;

use crate::suggest::nearest;

/// Keys that are often written under the wrong heading.
const HOMES: [(&str, &[&str]); 8] = [
    (
        "under [store]",
        &[
            "postgres_url_env",
            "postgres_url_file",
            "lease",
            "advertise",
        ],
    ),
    (
        "under [projects.NAME] for Hetzner, or under [prometheus.NAME]",
        &["token_env", "token_file"],
    ),
    (
        "under [prometheus.NAME]",
        &[
            "username",
            "password_env",
            "password_file",
            "headers",
            "ca_file",
        ],
    ),
    (
        "under [groups.NAME.hooks]",
        &[
            "before_create",
            "before_serve",
            "before_remove",
            "after_delete",
        ],
    ),
    (
        "at the top of the file, before any heading",
        &[
            "data_dir",
            "listen",
            "file_only",
            "heartbeat_url",
            "heartbeat_url_env",
        ],
    ),
    (
        "under [projects.NAME]",
        &["endpoint", "reserve", "max_servers"],
    ),
    (
        "directly under [groups.NAME]",
        &[
            "mode",
            "load_balancer",
            "min",
            "max",
            "preset",
            "schedules",
            "scale_in_step",
        ],
    ),
    (
        "under [groups.NAME.template]",
        &[
            "image",
            "image_selector",
            "server_type",
            "location",
            "locations",
            "user_data_file",
            "user_data_template",
        ],
    ),
];

/// One table of keys. When it is dropped, the keys that nobody asked for are reported as unknown.
pub struct Table<'a> {
    path: String,
    entries: &'a Map<String, Value>,
    known: RefCell<Vec<&'a str>>,
    problems: &'a RefCell<Vec<Problem>>,
}

/// Runs `read` over the keys. The result stands only if nothing was wrong with any of them.
pub fn read_keys<T>(
    keys: &Map<String, Value>,
    read: impl FnOnce(&Table<'_>) -> T,
) -> Result<T, Vec<Problem>> {
    let problems = RefCell::default();
    let value = read(&Table {
        path: String::new(),
        entries: keys,
        known: RefCell::default(),
        problems: &problems,
    });
    let problems = problems.into_inner();
    if problems.is_empty() {
        Ok(value)
    } else {
        Err(problems)
    }
}

impl<'a> Table<'a> {
    pub fn refuse(&self, key: &str, message: impl Into<String>) {
        self.problems
            .borrow_mut()
            .push(Problem::new(format!("{}{key}", self.path), message));
    }

    pub fn value(&self, key: &'a str) -> Option<&'a Value> {
        self.known.borrow_mut().push(key);
        self.entries.get(key)
    }

    pub fn has(&self, key: &'a str) -> bool {
        self.value(key).is_some()
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.entries.keys().map(String::as_str)
    }

    /// Refuses each of `keys` that is absent, with an example of the whole table.
    pub fn require(&self, keys: &[&'a str], example: &str) {
        for key in keys.iter().filter(|key| !self.has(key)) {
            self.refuse(key, format!("is missing; write it as in {example}"));
        }
    }

    pub fn get<T>(
        &self,
        key: &'a str,
        valid: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Option<T> {
        let value = self.value(key)?;
        read(value).or_else(|| {
            let shown: String = value.to_string().chars().take(60).collect();
            self.refuse(key, format!("{shown} is not valid; use {valid}"));
            None
        })
    }

    /// For values that may hold a secret, and so are never quoted back.
    pub fn get_quietly<T>(
        &self,
        key: &'a str,
        valid: &str,
        read: impl FnOnce(&'a str) -> Option<T>,
    ) -> Option<T> {
        self.value(key)?.as_str().and_then(read).or_else(|| {
            self.refuse(key, format!("is not valid; use {valid}"));
            None
        })
    }

    pub fn text(&self, key: &'a str) -> Option<String> {
        self.get(key, "a text in quotes", text)
    }

    pub fn texts(&self, key: &'a str) -> Option<Vec<String>> {
        self.get(
            key,
            "a list of names or ids, such as [\"web\"]",
            |value| match value {
                Value::Array(items) => items.iter().map(text).collect(),
                single => text(single).map(|one| vec![one]),
            },
        )
    }

    pub fn flag(&self, key: &'a str) -> Option<bool> {
        self.get(key, "true or false", |value| {
            value
                .as_bool()
                .or_else(|| value.as_str()?.to_lowercase().parse().ok())
        })
    }

    pub fn count(&self, key: &'a str, range: RangeInclusive<u32>) -> Option<u32> {
        let valid = format!("a whole number from {} to {}", range.start(), range.end());
        let bounds = f64::from(*range.start())..=f64::from(*range.end());
        self.get(key, &valid, |value| {
            number(value)
                .filter(|it| it.fract() == 0.0 && bounds.contains(it))
                .map(|it| it as u32)
        })
    }

    pub fn quantity(&self, key: &'a str) -> Option<Quantity> {
        self.get(key, Quantity::VALID, Quantity::from_json)
    }

    pub fn port(&self, key: &'a str) -> Option<u16> {
        self.count(key, 1..=u16::MAX.into())
            .and_then(|port| port.try_into().ok())
    }

    pub fn amount(&self, key: &'a str, range: RangeInclusive<Amount>) -> Option<Amount> {
        let valid = format!(
            "a number from {} to {}, with at most three decimals",
            range.start(),
            range.end()
        );
        self.get(key, &valid, |value| {
            let number = number(value)?;
            Amount::from_f64(number)
                .filter(|amount| range.contains(amount) && amount.to_f64() == number)
        })
    }

    pub fn span(&self, key: &'a str, range: RangeInclusive<Span>) -> Option<Span> {
        let valid = format!(
            "a duration with its unit, such as \"5m\", from {} to {}",
            range.start(),
            range.end()
        );
        self.get(key, &valid, |value| {
            Span::parse(&text(value)?).filter(|span| range.contains(span))
        })
    }

    pub fn choice<T: FromStr + VariantNames>(&self, key: &'a str) -> Option<T> {
        let valid = format!("one of {}", T::VARIANTS.join(", "));
        self.get(key, &valid, |value| {
            value
                .as_str()?
                .trim()
                .to_lowercase()
                .replace('-', "_")
                .parse()
                .ok()
        })
    }

    /// Whether the key is set to `"off"` or `false`.
    pub fn is_off(&self, key: &'a str) -> bool {
        self.value(key).is_some_and(|value| {
            *value == false
                || value
                    .as_str()
                    .is_some_and(|it| it.eq_ignore_ascii_case("off"))
        })
    }

    pub fn table(&self, key: &'a str, example: &str) -> Option<Table<'a>> {
        let entries = self.get(key, &format!("a table such as {example}"), Value::as_object)?;
        Some(self.nested(format!("{key}."), entries))
    }

    /// For a table whose mistyped form may hold a secret.
    pub fn quiet_table(&self, key: &'a str, example: &str) -> Option<Table<'a>> {
        if !self.value(key)?.is_object() {
            self.refuse(key, format!("is not valid; use a table such as {example}"));
            return None;
        }
        self.table(key, example)
    }

    pub fn tables(&self, key: &'a str, example: &str, most: usize) -> Vec<Table<'a>> {
        let read = |value: &'a Value| {
            value
                .as_array()
                .filter(|it| it.len() <= most)?
                .iter()
                .map(Value::as_object)
                .collect()
        };
        let items: Vec<_> = self
            .get(
                key,
                &format!("a list of at most {most} tables, such as [{example}]"),
                read,
            )
            .unwrap_or_default();
        items
            .into_iter()
            .enumerate()
            .map(|(index, entries)| self.nested(format!("{key}[{index}]."), entries))
            .collect()
    }

    fn nested(&self, path: String, entries: &'a Map<String, Value>) -> Table<'a> {
        Table {
            path: format!("{}{path}", self.path),
            entries,
            known: RefCell::default(),
            problems: self.problems,
        }
    }
}

impl Drop for Table<'_> {
    fn drop(&mut self) {
        let known = self.known.take();
        for key in self.keys().filter(|key| !known.contains(key)) {
            let hint = nearest(key, known.iter().copied())
                .map(|it| format!("; the nearest known key is `{it}`"));
            let home = HOMES
                .iter()
                .find(|(_, keys)| keys.contains(&key))
                .map(|(home, _)| format!("; it belongs {home}"));
            self.refuse(
                key,
                format!("unknown key{}", home.or(hint).unwrap_or_default()),
            );
        }
    }
}

/// Ids are written with or without quotes.
pub(super) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => {
            Some(text.trim().to_owned()).filter(|text| !text.is_empty() && text.len() <= 4096)
        }
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

pub(super) fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())
}

/// An HTTP or HTTPS address with no credentials or query in it, and no slash at its end.
pub fn plain_address(text: &str) -> Option<String> {
    let url = Url::parse(text.trim()).ok()?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
    (is_plain && matches!(url.scheme(), "http" | "https"))
        .then(|| url.as_str().trim_end_matches('/').to_owned())
}
