//! Hetzner's label selectors, and its rules for labels.

use tidemark_events::Labels;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector(Vec<(String, Test)>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Test {
    Present,
    Absent,
    OneOf(Vec<String>),
    /// Unlike `NoneOf`, this does not match a server that lacks the label. Hetzner does the same.
    Other(String),
    NoneOf(Vec<String>),
}

impl Selector {
    pub fn parse(text: &str) -> Option<Self> {
        let mut in_list = false;
        let ends_term = |letter| {
            in_list = (in_list || letter == '(') && letter != ')';
            letter == ',' && !in_list
        };
        text.split(ends_term)
            .map(term)
            .collect::<Option<_>>()
            .map(Self)
    }

    /// The keys that a server must have to be matched.
    pub fn needed_keys(&self) -> impl Iterator<Item = &String> {
        let needed = self
            .0
            .iter()
            .filter(|(_, test)| !matches!(test, Test::Absent | Test::NoneOf(_)));
        needed.map(|(key, _)| key)
    }

    /// The smallest set of labels that the selector matches.
    pub fn least_match(&self) -> Labels {
        let label = |(key, test): &(String, Test)| match test {
            Test::OneOf(values) => Some((key.clone(), values.first()?.clone())),
            Test::Present | Test::Other(_) => Some((key.clone(), String::new())),
            Test::Absent | Test::NoneOf(_) => None,
        };
        self.0.iter().filter_map(label).collect()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0
            .iter()
            .all(|(key, test)| match (test, labels.get(key)) {
                (Test::Present, value) => value.is_some(),
                (Test::Absent, value) => value.is_none(),
                (Test::OneOf(values), value) => value.is_some_and(|value| values.contains(value)),
                (Test::Other(other), value) => value.is_some_and(|value| value != other),
                (Test::NoneOf(values), value) => value.is_none_or(|value| !values.contains(value)),
            })
    }
}

/// A selector that cannot be parsed matches nothing.
pub fn selects(selector: &str, labels: &Labels) -> bool {
    Selector::parse(selector).is_some_and(|it| it.matches(labels))
}

fn term(text: &str) -> Option<(String, Test)> {
    let text = text.trim();
    let value = |text: &str| is_label_word(text.trim()).then(|| text.trim().to_owned());
    let list = |text: &str| {
        text.trim()
            .strip_prefix('(')?
            .strip_suffix(')')?
            .split(',')
            .map(value)
            .collect::<Option<_>>()
    };
    let (key, test) = if let Some((key, values)) = text.split_once(" notin") {
        (key, Test::NoneOf(list(values)?))
    } else if let Some((key, other)) = text.split_once("!=") {
        (key, Test::Other(value(other)?))
    } else if let Some((key, wanted)) = text.split_once("==").or_else(|| text.split_once('=')) {
        (key, Test::OneOf(vec![value(wanted)?]))
    } else if let Some((key, values)) = text.split_once(" in") {
        (key, Test::OneOf(list(values)?))
    } else {
        text.strip_prefix('!')
            .map_or((text, Test::Present), |key| (key, Test::Absent))
    };
    is_label_key(key.trim()).then(|| (key.trim().to_owned(), test))
}

pub fn is_label_word(text: &str) -> bool {
    text.len() <= 63 && is_word(text, "-_.")
}

pub fn is_label_key(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, name)) => prefix.len() <= 253 && is_word(prefix, "-.") && is_label_word(name),
        None => is_label_word(key),
    }
}

/// Letters and digits, with `inner` characters allowed anywhere but at the ends.
pub fn is_word(text: &str, inner: &str) -> bool {
    let plain = |letter: char| letter.is_ascii_alphanumeric();
    text.starts_with(plain)
        && text.ends_with(plain)
        && text.chars().all(|it| plain(it) || inner.contains(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_matches_as_hetzner_documents() {
        let labels = Labels::from([("role".to_owned(), "web".to_owned())]);
        let matches = |text| Selector::parse(text).unwrap().matches(&labels);
        for text in [
            "role=web",
            "role == web",
            "role",
            "!env",
            "role in (db, web),!env",
            "env notin (a)",
            "role!=db",
        ] {
            assert!(matches(text), "{text}");
        }
        for text in [
            "role=db",
            "env",
            "!role",
            "role=web,env",
            "env!=prod",
            "role notin (web)",
        ] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn bad_syntax_is_refused() {
        for text in ["", "role=", "role=web,", "a b", "role in web", "role:web"] {
            assert_eq!(Selector::parse(text), None, "{text}");
        }
    }
}
