//! Why a group did, or did not, scale in one minute.

use actix_web::web;
use maud::{Markup, html};
use serde::Deserialize;
use tidemark_events::{GroupName, Minute};
use tidemark_query::audit::{self, Moment};
use tidemark_query::explain::{Explanation, Side};
use tidemark_query::recorded;
use tidemark_store::Log;

use super::field::Field;
use super::visitor::Visitor;
use super::{Answer, charts, frame, labels, see, servers};
use crate::html::chart::{Chart, Key};
use crate::http::{Refusal, Shared};

const MINUTES_AROUND: u32 = 30;

#[derive(Deserialize)]
pub struct Which {
    #[serde(default)]
    at: String,
    seq: Option<u64>,
}

pub async fn show(
    visitor: Visitor,
    admin: Shared,
    name: web::Path<GroupName>,
    which: web::Query<Which>,
) -> Answer {
    let overview = admin.overview(&name)?;
    let at = admin.time(
        "at",
        Some(&*which.at).filter(|typed| !typed.trim().is_empty()),
    );
    let otherwise = which.seq.map_or(Moment::Latest, Moment::Seq);
    let page = async {
        let moment = at?.map_or(otherwise, Moment::At);
        let group = overview.name.clone();
        let minute = admin
            .scans
            .run(move |log| audit::minute_of(log, &group, moment))
            .await?;
        // "2h ago" would mean another minute to whoever is sent the address.
        if which.at != minute.start().to_string() {
            return Ok(see(&labels::explain_link(&name, minute)).finish());
        }
        let body = admin
            .scans
            .run(move |log| explained(log, &name, minute))
            .await?;
        Ok::<_, Refusal>(frame::group_page(visitor, &overview, "Why", body))
    };
    Ok(page.await.unwrap_or_else(|refusal| {
        let body = html! { section.card { (chooser(&which.at, Some(refusal.to_string()))) } };
        frame::group_page(visitor, &overview, "Why", body)
    }))
}

fn explained(log: &dyn Log, name: &GroupName, minute: Minute) -> Result<Markup, Refusal> {
    let it = audit::explain(log, name, Moment::At(minute.start()))?;
    let chart_data =
        recorded::chart_data(log, name, minute - MINUTES_AROUND, minute + MINUTES_AROUND)?;
    let mut charts = charts::of(&it.before, &chart_data);
    let this = MINUTES_AROUND as usize..MINUTES_AROUND as usize + 1;
    charts.iter_mut().for_each(|chart| {
        chart
            .bands
            .push((Key("This minute".into(), "chosen"), vec![this.clone()]))
    });
    Ok(reasons(&it, &charts))
}

fn chooser(typed: &str, problem: Option<String>) -> Markup {
    let field = Field {
        id: "at",
        name: "at",
        label: "Minute, in UTC",
        value: typed,
        placeholder: "03:12, or 2h ago",
        problem,
        ..Field::default()
    };
    html! { form.inline { (field) button { "Explain" } } }
}

fn reasons(it: &Explanation, charts: &[Chart]) -> Markup {
    let section = |title: &str, lines: &[String]| {
        html! {
            @if !lines.is_empty() {
                section.card { h2 { (title) } ul.reasons.scroll.long tabindex="0" { @for line in lines { li { (line) } } } }
            }
        }
    };
    let aftermath: Vec<String> = it
        .aftermath
        .iter()
        .map(|it| format!("{} {}", it.at.minute().clock(), it.text))
        .collect();
    html! {
        section.card {
            div.row {
                h2 { (it.minute) " UTC" @if let Some(seq) = it.seq { span.soft { " · event " (seq) } } }
                nav.ranges aria-label="Other minutes" {
                    a rel="prev" href=(labels::explain_link(&it.group, it.minute - 1)) { "← Earlier" }
                    a rel="next" href=(labels::explain_link(&it.group, it.minute + 1)) { "Later →" }
                }
            }
            p.lead #outcome { (labels::capitalised(&it.outcome)) "." }
            @if it.unchecked { p.soft { "Another revision of the engine made this decision." } }
            (chooser(&it.minute.to_string(), None))
        }
        (section("Forecast", &it.forecast))
        @if it.decision.is_some() { div.columns { (side("Scale-out", &it.scale_out)) (side("Scale-in", &it.scale_in)) } }
        (section("Removed", &it.chosen))
        (section("Leaving", &it.leaving))
        (section("In this minute, and what became of its servers", &aftermath))
        section.card {
            p.detail { "The charts include readings that arrived later. The figures above are those that the decision had." }
            @for chart in charts { (chart) }
        }
        section.card { h2 { "Servers and policy before the decision" } p.soft { (it.policy) } (servers::table(&it.servers, it.minute)) }
    }
}

fn side(title: &str, side: &Side) -> Markup {
    html! {
        section.card {
            h2 { (title) }
            ul.reasons {
                @for rule in &side.rules { li { (rule.text) div.detail.readings { (rule.figures_in_words()) } } }
                @for guard in &side.guards { li { (guard) } }
                @for why in &side.stopped_by { li { span.badge.warn { "stopped" } " " (why) } }
            }
        }
    }
}
