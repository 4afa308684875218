//! Asks the user's own programs what the daemon would ask them.

use tidemark_actors::inspector::Inspector;
use tidemark_engine::Group;
use tidemark_query::words::work;

use super::findings::{Findings, Outcome};

pub(super) async fn check(found: &mut Findings, group: &Group, inspector: &Inspector) {
    let has_no_server = group.loaded_servers().is_empty();
    for (name, query) in &group.settings().queries {
        let (outcome, text) = match inspector.metric(group, name, query).await {
            Ok(count) if query.counter => (Outcome::Passed, format!("{name} has counted {count}")),
            Ok(value) => (Outcome::Passed, format!("{name} is {value}")),
            Err(why) if query.per_server && has_no_server => (
                Outcome::Warned,
                format!("{name}, with no server yet: {why}"),
            ),
            Err(why) => (Outcome::Failed, format!("{name}: {why}")),
        };
        found.add(group.name(), "query", outcome, text);
    }
    if group.settings().ready.is_some() {
        let (outcome, text) = ready(group, inspector).await;
        found.add(group.name(), "ready", outcome, text);
    }
    if group.settings().busy.is_some() {
        let (outcome, text) = busy(group, inspector).await;
        found.add(group.name(), "busy", outcome, text);
    }
}

/// Only a warning, since `check` may run where the servers cannot be reached.
async fn ready(group: &Group, inspector: &Inspector) -> (Outcome, String) {
    let Some(server) = group.loaded_servers().into_iter().next() else {
        return (
            Outcome::Warned,
            "could not be tried on a server, as the group has none".into(),
        );
    };
    match inspector.why_not_ready(group, &server).await {
        None => (Outcome::Passed, format!("{} passes the probe", server.name)),
        Some(why) => (
            Outcome::Warned,
            format!(
                "{}: {why}; if the probe fails from the daemon's host too, new servers would never pass `ready`",
                server.name
            ),
        ),
    }
}

async fn busy(group: &Group, inspector: &Inspector) -> (Outcome, String) {
    let readings = match inspector.busy(group).await {
        Ok(readings) => readings,
        Err(why) => return (Outcome::Failed, why),
    };
    let Some(shown) = readings
        .iter()
        .find(|it| it.jobs.is_none())
        .or(readings.first())
    else {
        return (
            Outcome::Warned,
            "could not be tried on a server, as the group has none".into(),
        );
    };
    let server = group
        .members()
        .iter()
        .find(|it| it.id() == Some(shown.server));
    let outcome = if shown.jobs.is_some() {
        Outcome::Passed
    } else {
        Outcome::Warned
    };
    (
        outcome,
        format!(
            "{} {}",
            server.map_or("a server", |it| &it.name),
            work(shown)
        ),
    )
}
