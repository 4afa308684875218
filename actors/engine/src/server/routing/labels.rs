//! Label targets: the labels by which a server joins the load balancer, and leaves it.

use tidemark_events::{Balancer, Labels, Owner};

use super::selector::{Selector, selects};

/// A selector that goes on matching when the template's labels are taken off.
#[derive(Debug, PartialEq, Eq)]
pub struct Unswitchable(pub String);

/// The subset of `labels` that the selectors need, counting only selectors that match `all`.
pub fn needed_by<'a>(
    selectors: impl IntoIterator<Item = &'a String>,
    labels: &Labels,
    all: &Labels,
) -> Labels {
    let mut needed = Labels::new();
    for selector in selectors.into_iter().filter_map(|it| Selector::parse(it)) {
        if selector.matches(all) {
            let found = selector
                .needed_keys()
                .filter_map(|key| labels.get_key_value(key));
            needed.extend(found.map(|(key, value)| (key.clone(), value.clone())));
        }
    }
    needed
}

/// The template's labels that are withheld until a server is ready. With none, the server is a
/// direct target.
pub fn joining(
    template: &Labels,
    owner: &Owner,
    balancer: &Balancer,
) -> Result<Labels, Unswitchable> {
    if balancer.selectors.is_empty() {
        return Ok(Labels::new());
    }
    let all = owner.added_to(template);
    let joining = needed_by(&balancer.selectors, template, &all);
    match first_match(balancer, &without(&all, &joining)) {
        Some(selector) => Err(Unswitchable(selector.clone())),
        None => Ok(joining),
    }
}

pub fn without(labels: &Labels, taken: &Labels) -> Labels {
    let mut rest = labels.clone();
    rest.retain(|key, _| !taken.contains_key(key));
    rest
}

pub fn with(labels: &Labels, added: &Labels) -> Labels {
    let mut all = labels.clone();
    all.extend(added.clone());
    all
}

pub fn has_all(labels: &Labels, wanted: &Labels) -> bool {
    wanted
        .iter()
        .all(|(key, value)| labels.get(key) == Some(value))
}

pub fn has_any(labels: &Labels, wanted: &Labels) -> bool {
    wanted.keys().any(|key| labels.contains_key(key))
}

pub(super) fn first_match<'a>(balancer: &'a Balancer, labels: &Labels) -> Option<&'a String> {
    balancer.selectors.iter().find(|it| selects(it, labels))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn withheld(selectors: &[&str]) -> Result<Vec<String>, Unswitchable> {
        let template = [("role", "web"), ("env", "prod"), ("team", "shop")];
        let template = template
            .map(|(key, value)| (key.into(), value.into()))
            .into();
        let owner = Owner {
            group: "web".into(),
            log: "1f".into(),
        };
        let balancer = Balancer {
            selectors: selectors.iter().map(|it| (*it).into()).collect(),
            ..Balancer::default()
        };
        Ok(joining(&template, &owner, &balancer)?.into_keys().collect())
    }

    #[test]
    fn only_what_a_matching_selector_needs_is_withheld() {
        assert_eq!(withheld(&["role=web,!canary"]).unwrap(), ["role"]);
        assert_eq!(
            withheld(&["role in (web,api)", "env!=test"]).unwrap(),
            ["env", "role"]
        );
        assert_eq!(
            withheld(&["role=web,tidemark-group=web"]).unwrap(),
            ["role"]
        );
        assert!(withheld(&["role=web,env=test"]).unwrap().is_empty());
    }

    #[test]
    fn a_selector_that_matches_without_those_labels_cannot_be_switched() {
        for selector in [
            "!draining",
            "role notin (db)",
            "tidemark-group=web",
            "!role",
        ] {
            assert_eq!(
                withheld(&["role=web", selector]),
                Err(Unswitchable(selector.into()))
            );
        }
    }
}
