//! What is read from the user's own programs: node_exporter, PromQL queries, and `busy`.

use super::probe_of;
use crate::suggest::suggestion;
use std::collections::BTreeMap;
use tidemark_events::{Busy, Problem, Settings};

use tidemark_events::{Metric, Query, QueryName};

use super::{Table, is_valid_name, plain_address};

const MOST_QUERIES: usize = 20;
const EXAMPLE: &str = "{ prometheus = \"http://prometheus:9090\", query = \"sum(jobs_waiting)\" }";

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
                "has {} queries; at most {MOST_QUERIES} are allowed",
                queries.len()
            ),
        );
    }
    (memory, queries)
}

fn query<'a>(metrics: &Table<'a>, name: &'a str) -> Option<Query> {
    let fields = metrics.table(name, EXAMPLE)?;
    if !is_valid_name(name) || !matches!(Metric::from(name), Metric::Query(_)) {
        metrics.refuse(
            name,
            "needs a name of its own, of up to 40 letters, digits, - and _",
        );
    }
    fields.require(&["prometheus", "query"], EXAMPLE);
    Some(Query {
        prometheus: source(&fields),
        query: fields.text("query").unwrap_or_default(),
        per_server: fields.flag("per_server").unwrap_or(false),
    })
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
    let fields = table.table("busy", &format!("{PROBE} or {QUERY}"))?;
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
