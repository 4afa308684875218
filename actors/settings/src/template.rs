//! The `template` table, as far as it can be checked without asking Hetzner.

use std::collections::BTreeMap;

use tidemark_engine::server::routing::selector::{is_label_key, is_label_word};
use tidemark_events::{Fallback, Owner, Template};

use super::{Table, selector};

const MOST_NETWORKS: usize = 3;
pub const MOST_FIREWALLS: usize = 5;
const LONGEST_LIST: usize = 100;

pub(super) fn read(group: &Table<'_>) -> Option<Template> {
    let table = group.table("template", "{ image = \"debian-13\" }")?;
    match (table.has("image"), table.has("image_selector")) {
        (false, false) => table.refuse(
            "image",
            "is missing; name an image, or set image_selector = \"app=web\" for the newest such \
             snapshot",
        ),
        (true, true) => table.refuse(
            "image_selector",
            "cannot be combined with image; keep one of them",
        ),
        _ => {}
    }
    for (key, other) in [
        ("locations", "location"),
        ("user_data_template", "user_data_file"),
    ] {
        if table.has(key) && table.has(other) {
            table.refuse(
                key,
                format!("cannot be combined with {other}; keep one of them"),
            );
        }
    }
    if table.has("primary_ips") && table.value("public_ipv4") == Some(&false.into()) {
        table.refuse("primary_ips", "gives each server a public IPv4 address; leave it out, or leave out public_ipv4 = false");
    }
    let mut placement_groups = distinct(&table, "placement_group").into_iter();
    Some(Template {
        image: table.text("image"),
        image_selector: selector(&table, "image_selector"),
        server_type: lower_case(&table, "server_type"),
        location: lower_case(&table, "location"),
        fallback: table
            .tables("fallback", "{ server_type = \"cpx22\" }", 20)
            .iter()
            .map(fallback)
            .collect(),
        networks: at_most(&table, "networks", MOST_NETWORKS),
        firewalls: at_most(&table, "firewalls", MOST_FIREWALLS),
        ssh_keys: at_most(&table, "ssh_keys", LONGEST_LIST).unwrap_or_default(),
        placement_group: placement_groups.next(),
        more_placement_groups: placement_groups.collect(),
        locations: locations(&table),
        labels: labels(&table),
        user_data_file: table.text("user_data_file"),
        public_ipv4: table.flag("public_ipv4"),
        public_ipv6: table.flag("public_ipv6"),
        user_data_template: table.text("user_data_template"),
        use_private_ip: table.flag("use_private_ip"),
        keep_fallbacks: table.flag("keep_fallbacks").unwrap_or(false),
        primary_ips: selector(&table, "primary_ips"),
    })
}

/// Hetzner's console shows types in capitals, and its API takes them in lower case.
fn lower_case(table: &Table<'_>, key: &'static str) -> Option<String> {
    table.text(key).map(|text| text.to_lowercase())
}

fn distinct(table: &Table<'_>, key: &'static str) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for name in at_most(table, key, LONGEST_LIST)
        .into_iter()
        .flatten()
        .take(LONGEST_LIST)
    {
        if !names
            .iter()
            .any(|earlier| earlier.eq_ignore_ascii_case(&name))
        {
            names.push(name);
        }
    }
    names
}

fn locations(table: &Table<'_>) -> Vec<String> {
    if table
        .value("locations")
        .is_some_and(|it| it.as_array().is_some_and(Vec::is_empty))
    {
        table.refuse(
            "locations",
            "is empty; name some, such as [\"fsn1\", \"nbg1\"], or leave it out",
        );
    }
    let names = distinct(table, "locations");
    names.iter().map(|name| name.to_lowercase()).collect()
}

fn fallback(fields: &Table<'_>) -> Fallback {
    if !fields.has("server_type") && !fields.has("location") {
        fields.refuse(
            "server_type",
            "is missing; a fallback names a server_type, a location or both",
        );
    }
    Fallback {
        server_type: lower_case(fields, "server_type"),
        location: lower_case(fields, "location"),
    }
}

fn at_most(table: &Table<'_>, key: &'static str, most: usize) -> Option<Vec<String>> {
    let names = table.texts(key)?;
    if names.len() > most {
        table.refuse(
            key,
            format!(
                "has {} entries; a server can have at most {most}",
                names.len()
            ),
        );
    }
    Some(names)
}

fn labels(template: &Table<'_>) -> BTreeMap<String, String> {
    const WORD: &str = "up to 63 letters, digits, -, _ and ., with a letter or digit at both ends";
    let Some(table) = template.table("labels", "{ team = \"shop\" }") else {
        return BTreeMap::new();
    };
    let label = |key| {
        if [Owner::GROUP_LABEL, Owner::LOG_LABEL].contains(&key)
            || key.starts_with("hetzner.cloud/")
        {
            table.refuse(key, "is reserved; choose another key");
        } else if !is_label_key(key) {
            table.refuse(
                key,
                format!("is not a key that Hetzner accepts; use {WORD}"),
            );
        }
        let value = table.get(key, &format!("{WORD}, or \"\""), |value| {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            (text.is_empty() || is_label_word(&text)).then_some(text)
        });
        Some((key.to_owned(), value?))
    };
    table.keys().filter_map(label).collect()
}
