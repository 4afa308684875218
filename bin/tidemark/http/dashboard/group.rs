//! One group: its state, its charts, its servers and its timeline.

use actix_web::web;
use maud::{Markup, html};
use tidemark_engine::{Group, Phase};
use tidemark_events::GroupName;
use tidemark_query::overview::{DrillView, Overview};
use tidemark_query::{audit, recorded};
use tidemark_store::Log;

use super::frame::{self, Tab};
use super::prose::prose;
use super::timeline::{self, View};
use super::visitor::Visitor;
use super::{Answer, charts, labels, servers, troubles};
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

pub async fn show(
    visitor: Visitor,
    admin: Shared,
    name: web::Path<GroupName>,
    view: web::Query<View>,
) -> Answer {
    let (range, minutes) = RANGES
        .into_iter()
        .find(|it| it.0 == view.range)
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
                nav.ranges aria-label="Period" { @for (label, _) in RANGES {
                    a href=(view.link(label, None)) aria-current=[(label == range).then_some("true")] { (label) }
                } }
            }
            div #charts data-live { @for chart in charts::of(&group, &chart_data) { (chart) } }
        }
        section.card #servers data-live { h2 { "Servers" } (servers::table(&overview.servers, until)) }
        section.card #timeline {
            div.row { h2 { "Timeline " span.detail { "of the last " (range) ", in UTC" } } (timeline::filter(&view, range)) }
            div #timeline-entries data-live { @if let Some(it) = &entries { (timeline::entries(it, &view, range)) } }
        }
        div #drill data-live { @if let Some(it) = &overview.drill { (drill(it, &overview.name)) } }
    };
    Ok(frame::group_page(&visitor, &overview, Tab::Overview, body))
}

fn state(it: &Overview) -> Markup {
    let decision = it.last_decision.as_deref();
    let decided = decision.map_or("none yet".into(), |it| {
        format!("{} UTC", labels::when(it.minute))
    });
    let leaving = it
        .servers
        .iter()
        .filter(|server| server.phase == Phase::Leaving)
        .count();
    html! {
        (troubles::of_group(it, true))
        (troubles::notices(it))
        div.tiles {
            (Tile::new("Size", it.size, format!("{} counted, {leaving} leaving", it.counted)))
            (Tile::new("Floor", it.floor, format!("max {}", it.max)))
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
    match (
        tidemark_query::words::added(decision),
        decision.removed.len(),
    ) {
        (0, 0) => "no change".into(),
        (0, removed) => format!("{would}remove {removed}"),
        (added, _) => format!("{would}add {added}"),
    }
}

fn drill(it: &DrillView, group: &str) -> Markup {
    html! { section.card {
        h2 { "Last drill" }
        p { (it.server) ": " (prose(&it.text, group)) }
        div.scroll tabindex="0" { table {
            thead { tr { th { "Step" } th { "Took" } th { "Outcome" } } }
            tbody { @for step in &it.steps { tr {
                td { (step.name) }
                td { (step.seconds) " s" }
                td {
                    @if step.ok { span.badge.good { "passed" } } @else if step.stopped { span.badge.other { "stopped" } " " } @else { span.badge.bad { "failed" } " " }
                    (step.cause.as_deref().unwrap_or_default())
                    @if let Some(setting) = &step.setting { "; look at " (setting) }
                }
            } } }
        } }
    } }
}
