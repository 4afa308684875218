//! The table of a group's servers.

use std::collections::BTreeMap;

use maud::{Markup, html};
use tidemark_engine::Phase;
use tidemark_events::Minute;
use tidemark_query::overview::ServerView;
use tidemark_query::words::list;

use super::prose::prose;

pub fn table(servers: &[ServerView], now: Minute) -> Markup {
    html! { @if servers.is_empty() { p.soft { "The group has no server." } } @else {
        p.detail { (summary(servers)) }
        div.scroll.long #server-list tabindex="0" { table {
            thead { tr { th { "Server" } th { "Phase" } th { "Paid hour, UTC" } th.wide { "Type" } th.wide { "Location" } th.wide { "Address" } } }
            tbody { @for server in servers { (row(server, now)) } }
        } }
    } }
}

fn summary(servers: &[ServerView]) -> String {
    let mut locations = BTreeMap::<&str, u32>::new();
    for location in servers.iter().filter_map(|it| it.location.as_deref()) {
        *locations.entry(location).or_default() += 1;
    }
    let spread = list(
        locations
            .iter()
            .map(|(location, servers)| format!("{servers} in {location}")),
        "and",
    );
    let with = |busy| servers.iter().filter(|it| it.busy == Some(busy)).count();
    match (with(true), with(false)) {
        (0, 0) => spread,
        (busy, idle) => format!("{spread}; {busy} busy and {idle} idle"),
    }
}

fn row(server: &ServerView, now: Minute) -> Markup {
    let tone = match server.phase {
        Phase::Serving => "good",
        Phase::OnItsWay | Phase::Warming => "load",
        Phase::Unhealthy | Phase::Failed => "bad",
        Phase::Leaving => "other",
    };
    html! { tr {
        td { (server.name) @if let Some(release) = &server.release { div.detail { (release) } } }
        td {
            span.badge.(tone) { (server.standing()) }
            @if let Some(cause) = &server.waiting_for { div.detail { "Waiting: " (prose(cause, "")) } }
        }
        td { @match server.paid_until.map(|until| until.minute()) {
            Some(until) => { meter.wide max="60" value=(60 - (until.0 - now.0)) aria-hidden="true" {} "until " (until.clock()) },
            None if server.managed => {},
            None => span.soft { "your own" },
        } }
        td.wide { (server.server_type.as_deref().unwrap_or_default()) }
        td.wide { (server.location.as_deref().unwrap_or_default()) }
        td.wide { @if let Some(address) = server.address() { (address) } }
    } }
}
