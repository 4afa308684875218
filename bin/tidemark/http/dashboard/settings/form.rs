//! The form as text, and the patch that its edits stand for.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use tidemark_events::{Problem, SettingsChange};

use super::fields::{self, List, MORE};
use crate::config::assignment::{Assignment, value_of};

/// What a browser sent, by field name.
pub(super) type Sent = BTreeMap<String, String>;
/// A text for each of a list's columns.
pub(super) type Row = Vec<String>;

#[derive(Clone, PartialEq)]
pub(super) enum Typed {
    Text(String),
    Rows(Vec<Row>),
}

#[derive(Clone)]
pub(super) struct Form {
    values: BTreeMap<&'static str, Typed>,
    pub more: String,
}

fn find<'a>(keys: &'a Map<String, Value>, path: &str) -> Option<&'a Value> {
    match path.split_once('.') {
        Some((key, inner)) => keys.get(key)?.get(inner),
        None => keys.get(path),
    }
}

/// A key's value as one would type it.
pub(super) fn shown(keys: &Map<String, Value>, path: &str) -> String {
    match find(keys, path) {
        Some(Value::String(text)) => text.clone(),
        Some(value) => toml::Value::try_from(value)
            .map(|it| it.to_string())
            .unwrap_or_default(),
        None => String::new(),
    }
}

impl Form {
    /// A key that the user never set is empty.
    pub fn of(config: &SettingsChange) -> Self {
        let keys = &config.keys.0;
        let mut values: BTreeMap<_, _> = fields::keys()
            .map(|key| (key, Typed::Text(shown(keys, key))))
            .collect();
        values.insert("mode", Typed::Text(config.settings.mode.to_string()));
        values.insert("preset", Typed::Text(config.settings.preset.to_string()));
        for list in fields::lists() {
            let tables = find(keys, list.key)
                .and_then(Value::as_array)
                .into_iter()
                .flatten();
            let row = |table| {
                list.columns
                    .iter()
                    .map(|(column, _)| shown(table, column))
                    .collect()
            };
            values.insert(
                list.key,
                Typed::Rows(tables.filter_map(Value::as_object).map(row).collect()),
            );
        }
        Self {
            values,
            more: String::new(),
        }
    }

    /// What was not sent stays as it is.
    pub fn filled_in(&self, sent: &Sent) -> Self {
        let mut form = self.clone();
        for key in fields::keys() {
            if let Some(text) = sent.get(key) {
                form.values.insert(key, Typed::Text(text.trim().into()));
            }
        }
        for list in fields::lists().filter(|list| sent.contains_key(list.key)) {
            form.values
                .insert(list.key, Typed::Rows(sent_rows(list, sent)));
        }
        form.more = sent.get(MORE).cloned().unwrap_or_default();
        form
    }

    pub fn text(&self, key: &str) -> &str {
        match self.values.get(key) {
            Some(Typed::Text(text)) => text,
            _ => "",
        }
    }

    pub fn rows(&self, list: &List) -> &[Row] {
        match self.values.get(list.key) {
            Some(Typed::Rows(rows)) => rows,
            _ => &[],
        }
    }

    pub fn is_shown(&self, key: &str) -> bool {
        fields::preset_of(key).is_none_or(|preset| preset == self.text("preset"))
    }

    /// The keys in which it differs from `other`.
    pub fn edits(&self, other: &Self) -> Vec<&'static str> {
        let differing = self
            .values
            .iter()
            .filter(|(key, value)| other.values.get(*key) != Some(value));
        differing.map(|(key, _)| *key).collect()
    }

    /// Takes in what someone else has saved since the form showed `opened`. Returns the keys that both
    /// have changed, in which this form's value stays.
    pub fn merge(&mut self, opened: &Self, saved: &Self) -> Vec<&'static str> {
        let (own_edits, mut conflicts) = (self.edits(opened), Vec::new());
        for key in saved.edits(opened) {
            if !own_edits.contains(&key) {
                self.values.insert(key, saved.values[key].clone());
            } else if self.values[key] != saved.values[key] {
                conflicts.push(key);
            }
        }
        conflicts
    }

    /// The lines of the other keys that cannot be read are problems.
    pub fn assignments(&self, saved: &Self, problems: &mut Vec<Problem>) -> Vec<Assignment> {
        let mut all = Vec::new();
        for key in self
            .edits(saved)
            .into_iter()
            .filter(|key| self.is_shown(key))
        {
            let value = match fields::lists().find(|list| list.key == key) {
                Some(list) => tables(list, self.rows(list)),
                None => value_of(self.text(key)),
            };
            all.push(Assignment::new(key, value));
        }
        for line in self.other_keys() {
            match line {
                Ok(assignment) => all.push(assignment),
                Err(why) => problems.push(Problem::new(MORE, why)),
            }
        }
        all
    }

    pub fn other_keys(&self) -> impl Iterator<Item = Result<Assignment, String>> {
        self.more
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(str::parse)
    }
}

/// After the buttons that add and remove one. Other empty rows are dropped.
fn sent_rows(list: &List, sent: &Sent) -> Vec<Row> {
    let is_pressed = |button: &str, value: &str| sent.get(button).is_some_and(|it| it == value);
    let mut rows = Vec::new();
    for index in 0.. {
        let texts: Vec<_> = list
            .columns
            .iter()
            .map(|(column, _)| sent.get(&list.field(index, column)))
            .collect();
        if texts.iter().all(Option::is_none) {
            break;
        }
        let row: Row = texts
            .into_iter()
            .map(|it| it.map_or("", |it| it.trim()).into())
            .collect();
        if row.iter().any(|text| !text.is_empty()) && !is_pressed("remove", &list.field(index, ""))
        {
            rows.push(row);
        }
    }
    if is_pressed("add", list.key) {
        rows.push(vec![String::new(); list.columns.len()]);
    }
    rows
}

fn tables(list: &List, rows: &[Row]) -> Value {
    let table = |row: &Row| {
        let filled = list
            .columns
            .iter()
            .zip(row)
            .filter(|(_, text)| !text.is_empty());
        let entry = |((column, _), text): (&(&str, &str), &String)| {
            let value = text
                .parse::<u32>()
                .map_or(text.as_str().into(), Value::from);
            ((*column).to_owned(), value)
        };
        Value::Object(filled.map(entry).collect())
    };
    if rows.is_empty() {
        Value::Null
    } else {
        rows.iter().map(table).collect()
    }
}
