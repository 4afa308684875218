//! What is read from the user's own programs: node_exporter, their own metrics, and `busy`.

use super::probe_of;
use crate::suggest::suggestion;
use std::collections::BTreeMap;
use tidemark_events::{Busy, FileSource, Problem, Settings};

use tidemark_events::{Metric, Query, QueryName};

use super::{Table, is_valid_name, plain_address};

const MOST_QUERIES: usize = 20;
/// What a group's keys hold in place of a `command` or a `url`, which never reach the log.
pub const IN_THE_FILE: &str = "in the file";
/// They go with a `url`, and stay in the file with it.
pub const KEYS_OF_A_URL: [&str; 8] = [
    "pointer",
    "token_env",
    "token_file",
    "username",
    "password_env",
    "password_file",
    "headers",
    "ca_file",
];
const FILE_ALONE: &str = "names a program or a host, so only the configuration file can set it; edit the file, and run `tidemark reload`";
const EXAMPLE: &str = "{ command = [\"redis-cli\", \"llen\", \"jobs\"] }, { url = \"http://app/jobs\" } or { prometheus = \"http://prometheus:9090\", query = \"sum(jobs_waiting)\" }";

pub(super) fn read(table: &Table<'_>) -> (Option<u16>, BTreeMap<QueryName, Query>) {
    let Some(metrics) = table.table("metrics", "{ memory = { port = 9100 } }") else {
        return Default::default();
    };
    let memory = metrics
        .table("memory", "{ port = 9100 }")
        .map(|fields| fields.port("port").unwrap_or(9100));
    let names = metrics.keys().filter(|name| *name != "memory");
    let queries: BTreeMap<_, _> = names
        .filter_map(|name| Some((name.into(), query(&metrics, name)?)))
        .collect();
    if queries.len() > MOST_QUERIES {
        table.refuse(
            "metrics",
            format!(
                "has {} entries; at most {MOST_QUERIES} are allowed",
                queries.len()
            ),
        );
    }
    (memory, queries)
}

fn query<'a>(metrics: &Table<'a>, name: &'a str) -> Option<Query> {
    let fields = metrics.quiet_table(name, EXAMPLE)?;
    if !is_valid_name(name) || !matches!(Metric::from(name), Metric::Query(_)) {
        metrics.refuse(
            name,
            "needs a name of its own, of up to 40 letters, digits, - and _",
        );
    }
    let mut query = Query {
        per_server: fields.flag("per_server").unwrap_or(false),
        counter: fields.flag("counter").unwrap_or(false),
        in_the_file: file_source(&fields, &["prometheus", "query"]),
        ..Query::default()
    };
    if query.in_the_file.is_none() {
        fields.require(&["prometheus", "query"], EXAMPLE);
        query.prometheus = source(&fields);
        query.query = fields.text("query").unwrap_or_default();
    }
    Some(query)
}

/// `others` are the keys of the other kinds of source.
fn file_source(fields: &Table<'_>, others: &[&'static str]) -> Option<FileSource> {
    let mut found = None;
    for (key, kind) in [("command", FileSource::Command), ("url", FileSource::Url)] {
        match (fields.value(key), found) {
            (None, _) => continue,
            (Some(value), _) if value != IN_THE_FILE => fields.refuse(key, FILE_ALONE),
            (Some(_), Some(first)) => fields.refuse(
                key,
                format!("cannot be combined with {first}; keep one of them"),
            ),
            (Some(_), None) => {}
        }
        found = Some(kind);
    }
    for key in KEYS_OF_A_URL.into_iter().filter(|key| fields.has(key)) {
        fields.refuse(
            key,
            "goes with a url in the configuration file, or under [prometheus.NAME] there",
        );
    }
    let kind = found?;
    for key in others.iter().filter(|key| fields.has(key)) {
        fields.refuse(
            key,
            format!("cannot be combined with {kind}; keep one of them"),
        );
    }
    Some(kind)
}

/// The dotted key of each source that the configuration file must describe.
pub fn file_sources(settings: &Settings) -> Vec<(String, FileSource)> {
    let queries = settings.queries.iter();
    let mut sources: Vec<_> = queries
        .filter_map(|(name, it)| Some((format!("metrics.{name}"), it.in_the_file?)))
        .collect();
    if let Some(Busy::InTheFile(kind)) = settings.busy {
        sources.push(("busy".into(), kind));
    }
    sources
}

/// Settings are stored in the log and shown to every reader, so they must hold no credentials.
fn source(fields: &Table<'_>) -> String {
    let valid = "the name of a [prometheus.NAME], or an http or https address without user, password or query";
    let name = |text: &str| is_valid_name(text.trim()).then(|| text.trim().into());
    let source = fields.get_quietly("prometheus", valid, |text| {
        name(text).or_else(|| plain_address(text))
    });
    source.unwrap_or_default()
}

pub(super) fn busy(table: &Table<'_>) -> Option<Busy> {
    const PROBE: &str = "{ port = 8080, path = \"/jobs\" }";
    const QUERY: &str = "{ prometheus = \"main\", query = \"jobs_running\", label = \"instance\" }";
    if table.is_off("busy") {
        return None;
    }
    let fields = table.table(
        "busy",
        &format!("{PROBE}, {{ command = [\"./jobs\"] }} or {QUERY}"),
    )?;
    if let Some(kind) = file_source(&fields, &["port", "path", "prometheus", "query", "label"]) {
        return Some(Busy::InTheFile(kind));
    }
    let has_any = |keys: &[&'static str]| keys.iter().filter(|key| fields.has(key)).count() > 0;
    match (
        has_any(&["port", "path"]),
        has_any(&["prometheus", "query", "label"]),
    ) {
        (_, false) => probe_of(&fields, PROBE).map(Busy::Probe),
        (false, true) => {
            fields.require(&["prometheus", "query"], QUERY);
            Some(Busy::Query {
                prometheus: source(&fields),
                query: fields.text("query").unwrap_or_default(),
                label: fields.text("label").unwrap_or("instance".into()),
            })
        }
        (true, true) => {
            table.refuse(
                "busy",
                format!("is either a probe, {PROBE}, or a query, {QUERY}; keep one of them"),
            );
            None
        }
    }
}

/// The keys that name a source which is not among the `defined`.
pub fn undefined_sources(settings: &Settings, defined: &[&str]) -> Vec<Problem> {
    let queries = settings.queries.iter();
    let mut named: Vec<_> = queries
        .map(|(name, it)| (format!("metrics.{name}"), &it.prometheus))
        .collect();
    if let Some(Busy::Query { prometheus, .. }) = &settings.busy {
        named.push(("busy".into(), prometheus));
    }
    named.retain(|(_, source)| is_valid_name(source) && !defined.contains(&source.as_str()));
    let problem = |(key, source): (String, &String)| {
        let hint = suggestion(source, defined.iter().copied());
        let message = format!(
            "the file has no [prometheus.{source}]; define it there with a url, or give an address that starts with http{hint}"
        );
        Problem::new(format!("{key}.prometheus"), message)
    };
    named.into_iter().map(problem).collect()
}
