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

    /// Takes in what someone else has saved since the form showed `opened`. Returns the keys in
    /// which both have changed the same thing: there this form's text stays, or both rows do.
    pub fn merge(&mut self, opened: &Self, saved: &Self) -> Vec<&'static str> {
        let mut conflicts = Vec::new();
        for key in saved.edits(opened) {
            let [own, old, theirs] = [&*self, opened, saved].map(|it| &it.values[key]);
            let (merged, is_conflict) = match (own, old, theirs) {
                _ if own == old || own == theirs => (theirs.clone(), false),
                (Typed::Rows(own), Typed::Rows(old), Typed::Rows(theirs)) => {
                    let (rows, is_conflict) = merged_rows(own, old, theirs);
                    (Typed::Rows(rows), is_conflict)
                }
                _ => (own.clone(), true),
            };
            self.values.insert(key, merged);
            conflicts.extend(is_conflict.then_some(key));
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

/// The own rows, without those that the other has removed and with those that the other has added.
/// An edit is both, so two edits of one row leave two rows, which is a conflict.
fn merged_rows(own: &[Row], old: &[Row], theirs: &[Row]) -> (Vec<Row>, bool) {
    let mut rows = own.to_vec();
    rows.retain(|row| theirs.contains(row) || !old.contains(row));
    let mut has_taken_one = false;
    for (index, row) in theirs.iter().enumerate() {
        if !old.contains(row) && !rows.contains(row) {
            rows.insert(index.min(rows.len()), row.clone());
            has_taken_one = true;
        }
    }
    let is_changed_by_both = |row: &Row| !own.contains(row) && !theirs.contains(row);
    (rows, has_taken_one && old.iter().any(is_changed_by_both))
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
