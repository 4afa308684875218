//! The rules for labels, label selectors and server names.

use std::collections::BTreeMap;

use super::api::answer::ApiError;

pub type Labels = BTreeMap<String, String>;

fn is_word(word: &str, inner: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    word.len() <= 63
        && word.starts_with(alphanumeric)
        && word.ends_with(alphanumeric)
        && word.chars().all(|c| alphanumeric(c) || inner.contains(c))
}

pub(crate) fn is_hostname(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(|part| is_word(part, "-"))
}

fn is_key(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, name)) => is_hostname(prefix) && is_word(name, "-_."),
        None => is_word(key, "-_."),
    }
}

pub(crate) fn validate(labels: &Labels) -> Result<(), ApiError> {
    let valid = labels.iter().all(|(key, value)| {
        is_key(key)
            && !key.starts_with("hetzner.cloud/")
            && (value.is_empty() || is_word(value, "-_."))
    });
    if valid {
        Ok(())
    } else {
        Err(ApiError::invalid("labels", "invalid label"))
    }
}

#[derive(Clone)]
enum Test {
    Present,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    /// Unlike `NotIn`, this needs the key to be there.
    Differs(String),
}

#[derive(Clone)]
pub(crate) struct Selector(Vec<(String, Test)>);

impl Selector {
    pub fn parse(text: &str) -> Result<Self, ApiError> {
        if text.is_empty() {
            return Ok(Self(Vec::new()));
        }
        let mut in_list = false;
        text.split(|c| {
            in_list = c == '(' || (in_list && c != ')');
            c == ',' && !in_list
        })
        .map(|term| parse_term(term.trim()))
        .collect::<Option<_>>()
        .map(Self)
        .ok_or_else(|| ApiError::invalid("label_selector", "invalid label selector"))
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = labels.get(key);
            match test {
                Test::Present => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(values) => value.is_some_and(|value| values.contains(value)),
                Test::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
                Test::Differs(other) => value.is_some_and(|value| value != other),
            }
        })
    }
}

fn parse_term(term: &str) -> Option<(String, Test)> {
    let word = |text: &str| is_word(text.trim(), "-_.").then(|| text.trim().to_owned());
    let list = |text: &str| -> Option<Vec<String>> {
        text.trim()
            .strip_prefix('(')?
            .strip_suffix(')')?
            .split(',')
            .map(word)
            .collect()
    };
    let (key, test) = if let Some((key, values)) = term.split_once(" notin ") {
        (key, Test::NotIn(list(values)?))
    } else if let Some((key, values)) = term.split_once(" in ") {
        (key, Test::In(list(values)?))
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, Test::Differs(word(value)?))
    } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
        (key, Test::In(vec![word(value)?]))
    } else if let Some(key) = term.strip_prefix('!') {
        (key, Test::Absent)
    } else {
        (term, Test::Present)
    };
    is_key(key.trim()).then(|| (key.trim().to_owned(), test))
}
