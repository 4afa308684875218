//! The known name that a mistyped one is nearest to.

pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.to_lowercase().chars().take(100).collect();
    let likeness = |name: &&str| {
        let name = name.to_lowercase();
        strsim::jaro_winkler(&typed, &name) + strsim::normalized_damerau_levenshtein(&typed, &name)
    };
    known
        .into_iter()
        .max_by(|one, other| likeness(one).total_cmp(&likeness(other)))
}

/// The end of a message about a name that is not known.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, known)
        .map(|name| format!("; did you mean \"{name}\"?"))
        .unwrap_or_default()
}
