//! The known name that a mistyped one is nearest to.

/// Of 2. Below it, names share little but their length.
const LEAST_LIKENESS: f64 = 1.1;

pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.to_lowercase().chars().take(100).collect();
    let likeness = |name: &&str| {
        let name = name.to_lowercase();
        strsim::jaro_winkler(&typed, &name) + strsim::normalized_damerau_levenshtein(&typed, &name)
    };
    let is_near = |name: &&str| {
        let name = name.to_lowercase();
        likeness(&&*name) >= LEAST_LIKENESS || name.contains(&typed) || typed.contains(&name)
    };
    known
        .into_iter()
        .filter(is_near)
        .max_by(|one, other| likeness(one).total_cmp(&likeness(other)))
}

/// The end of a message about a name that is not known.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, known)
        .map(|name| format!("; did you mean \"{name}\"?"))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn only_a_name_that_is_near_is_suggested() {
        let known = ["labels", "image", "location", "server_type"];
        assert_eq!(nearest("lables", known), Some("labels"));
        assert_eq!(nearest("type", known), Some("server_type"));
        assert_eq!(nearest("volumes", known), None);
    }
}
