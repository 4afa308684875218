//! The `metrics` table: node_exporter's port, and the user's PromQL queries.

use std::collections::BTreeMap;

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
    // Settings are stored in the log and shown to every reader, so they must hold no credentials.
    let prometheus = fields.get_quietly(
        "prometheus",
        "an http or https address without user, password or query",
        plain_address,
    );
    Some(Query {
        prometheus: prometheus.unwrap_or_default(),
        query: fields.text("query").unwrap_or_default(),
        per_server: fields.flag("per_server").unwrap_or(false),
    })
}
