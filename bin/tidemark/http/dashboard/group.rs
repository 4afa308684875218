//! One group: its state, its charts, its servers and its timeline.

use actix_web::web;
use maud::{Markup, html};
use serde::Deserialize;
use tidemark_engine::Group;
use tidemark_events::GroupName;
use tidemark_query::audit;
use tidemark_query::overview::Overview;
use tidemark_query::recorded;
use tidemark_query::timeline::Timeline;
use tidemark_store::Log;

use super::visitor::Visitor;
use super::{Answer, charts, frame, labels, servers};
use crate::html::Tile;
use crate::http::{Refusal, Shared};

const RANGES: [(&str, u32); 5] = [
    ("1h", 60),
    ("6h", 360),
    ("24h", 1440),
    ("7d", 10_080),
    ("14d", 20_160),
];
const USUAL_RANGE: (&str, u32) = RANGES[1];
const ENTRIES_SHOWN: usize = 100;

#[derive(Deserialize)]
pub struct Zoom {
    range: Option<String>,
}

pub async fn show(
    visitor: Visitor,
    admin: Shared,
    name: web::Path<GroupName>,
    zoom: web::Query<Zoom>,
) -> Answer {
    let (range, minutes) = RANGES
        .into_iter()
        .find(|it| Some(it.0) == zoom.range.as_deref())
        .unwrap_or(USUAL_RANGE);
    let (overview, group) = (
        admin.overview(&name)?,
        admin.commands.look(&name, Group::clone)?,
    );
    let until = admin.commands.now().minute();
    let from = until + 1 - minutes;
    let read = move |log: &dyn Log| {
        let chart_data = recorded::chart_data(log, &name, from, until)?;
        Ok::<_, Refusal>((
            chart_data,
            audit::timeline(log, &name, Some(from.start()), None).ok(),
        ))
    };
    let (chart_data, entries) = admin.scans.run(read).await?;
    let body = html! {
        div #state data-live { (state(&overview)) }
        section.card {
            div.row {
                p.soft { "Click a minute to see why it did or did not scale. Times are UTC." }
                nav.ranges aria-label="Period" {
                    @for (label, _) in RANGES { a href={ "?range=" (label) } aria-current=[(label == range).then_some("true")] { (label) } }
                }
            }
            div #charts data-live { @for chart in charts::of(&group, &chart_data) { (chart) } }
        }
        section.card #servers data-live { h2 { "Servers" } (servers::table(&overview.servers, until)) }
        section.card #timeline data-live { h2 { "Timeline" } @if let Some(entries) = &entries { (timeline(entries)) } }
    };
    Ok(frame::group_page(visitor, &overview, "Overview", body))
}

fn state(it: &Overview) -> Markup {
    let decision = it.last_decision.as_deref();
    let decided = decision.map_or("none yet".into(), |it| {
        format!("{} UTC", labels::when(it.minute))
    });
    let leaving = it
        .servers
        .iter()
        .filter(|server| server.phase == tidemark_engine::Phase::Leaving)
        .count();
    html! {
        (labels::notices(it))
        div.tiles {
            (Tile::new("Size", it.size, format!("{} counted, {leaving} leaving", it.counted)))
            (Tile::new("Floor", it.floor, format!("max {}", it.settings["max"])))
            (Tile::new("Cost this month", labels::cost(it), "managed servers"))
            (Tile::new("Last decision", decision.map_or("-".into(), brief), decided))
        }
        p.soft { (it.summary) }
    }
}

fn brief(decision: &tidemark_events::Decision) -> String {
    let would = if decision.mode == tidemark_events::Mode::Observe {
        "would "
    } else {
        ""
    };
    match (decision.granted, decision.removed.len()) {
        (0, 0) => "no change".into(),
        (0, removed) => format!("{would}remove {removed}"),
        (added, _) => format!("{would}add {added}"),
    }
}

fn timeline(it: &Timeline) -> Markup {
    html! {
        @if it.entries.is_empty() { p.soft { "Nothing happened in this period." } } @else {
            ol.timeline.scroll.long #entries tabindex="0" {
                @for entry in it.entries.iter().rev().take(ENTRIES_SHOWN) {
                    li.trouble[entry.trouble] {
                        a href=(labels::explain_link(&it.group, entry.at.minute())) { (labels::when(entry.at.minute())) }
                        span { (entry.sentence()) }
                    }
                }
            }
        }
        @if it.entries.len() > ENTRIES_SHOWN {
            p.detail { "The newest " (ENTRIES_SHOWN) " of " (it.entries.len()) ". For all of them, run " code { "tidemark timeline " (it.group) } "." }
        }
    }
}
