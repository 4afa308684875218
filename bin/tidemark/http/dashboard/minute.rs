//! Why a group did, or did not, scale in one minute.

use actix_web::web;
use maud::{Markup, html};
use serde::Deserialize;
use tidemark_events::{Decision, GroupName, Minute};
use tidemark_query::audit::{self, Moment};
use tidemark_query::explain::{Explanation, Side};
use tidemark_query::recorded;
use tidemark_store::Log;

use super::field::Field;
use super::frame::{self, Tab};
use super::prose::prose;
use super::visitor::Visitor;
use super::{Answer, charts, labels, see, servers};
use crate::html::Tile;
use crate::html::chart::Key;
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
    let page = |body| Ok(frame::group_page(&visitor, &overview, Tab::Why, body));
    let refused = |refusal: Refusal| {
        page(html! { section.card { (chooser(&which.at, Some(refusal.to_string()))) } })
    };
    let minute = match minute_of(&admin, &name, &which).await {
        Ok(minute) => minute,
        Err(refusal) => return refused(refusal),
    };
    // "2h ago" would mean another minute to whoever is sent the address.
    if which.at != minute.start().to_string() {
        return Ok(see(&labels::explain_link(&name, minute)).finish());
    }
    let (group, now) = (name.clone(), admin.commands.now().minute());
    let is_to_come = minute >= now
        && overview
            .last_decision
            .as_ref()
            .is_none_or(|it| it.minute < minute);
    let reasons = match is_to_come {
        true => {
            html! { p.lead #outcome { "This minute has not been decided yet. Its decision will appear here." } }
        }
        false => match admin
            .scans
            .run(move |log| explained(log, &group, minute, now))
            .await
        {
            Ok(reasons) => reasons,
            Err(refusal) => return refused(refusal),
        },
    };
    page(html! {
        section.card { div.row {
            (chooser(&minute.to_string(), None))
            nav.ranges aria-label="Other minutes" {
                a rel="prev" href=(labels::explain_link(&name, minute - 1)) { "← Earlier" }
                a rel="next" href=(labels::explain_link(&name, minute + 1)) { "Later →" }
            }
        } }
        div #reasons data-live { (reasons) }
    })
}

async fn minute_of(admin: &Shared, name: &GroupName, which: &Which) -> Result<Minute, Refusal> {
    let typed = Some(&*which.at).filter(|typed| !typed.trim().is_empty());
    if let Some(time) = admin.time("at", typed)? {
        return Ok(time.minute());
    }
    let (name, moment) = (name.clone(), which.seq.map_or(Moment::Latest, Moment::Seq));
    admin
        .scans
        .run(move |log| audit::minute_of(log, &name, moment))
        .await
}

fn chooser(typed: &str, problem: Option<String>) -> Markup {
    let field = Field {
        name: "at",
        label: "Minute, in UTC",
        value: typed,
        placeholder: "19 Dec 23:10, or 2h ago",
        problem,
        ..Field::default()
    };
    html! { form.inline { (field) button { "Explain" } } }
}

fn explained(
    log: &dyn Log,
    name: &GroupName,
    minute: Minute,
    now: Minute,
) -> Result<Markup, Refusal> {
    let it = audit::explain(log, name, Moment::At(minute.start()))?;
    let chart_data =
        recorded::chart_data(log, name, minute - MINUTES_AROUND, minute + MINUTES_AROUND)?;
    let mut charts = charts::of(&it.before, &chart_data);
    let this = MINUTES_AROUND as usize..MINUTES_AROUND as usize + 1;
    for chart in &mut charts {
        chart
            .bands
            .push((Key("This minute".into(), "chosen"), vec![this.clone()]));
    }
    let said = |text: &str| html! { (prose(text, name).with_minutes_linked(now)) };
    let section = |title: &str, lines: &[String]| {
        html! { @if !lines.is_empty() {
            section.card { h2 { (title) } ul.reasons.scroll.long tabindex="0" { @for line in lines { li { (said(line)) } } } }
        } }
    };
    let aftermath: Vec<String> = it
        .aftermath
        .iter()
        .map(|it| format!("{} {}", it.at.minute(), it.text))
        .collect();
    Ok(html! {
        section.card {
            h2 { (it.minute) " UTC" @if let Some(seq) = it.seq { span.soft { " · event " (seq) } } }
            p.lead #outcome { (said(&labels::capitalised(&it.outcome))) "." }
            @if it.unchecked { p.soft { "Another revision of the engine made this decision." } }
        }
        // The tiles are of the minute's own decision, whose need may be another.
        @if it.between_minutes.is_empty() { (sizes(&it)) } @else {
            (section("Decided as soon as the queue was read", &it.between_minutes))
            @if it.decision.is_some() { h2 { "The regular decision of this minute" } }
        }
        (section("Removed", &it.chosen))
        (section("Leaving", &it.leaving))
        (section("Forecast", &it.forecast))
        @if it.decision.is_some() { div.columns { (side("Scale-out", &it.scale_out, said)) (side("Scale-in", &it.scale_in, said)) } }
        (section("In this minute, and what became of its servers", &aftermath))
        section.card {
            p.detail { "The charts include readings that arrived later. The figures above are those that the decision had." }
            @for chart in &charts { (chart) }
        }
        section.card { h2 { "Servers and policy before the decision" } p.soft { (it.policy) } (servers::table(&it.servers, it.minute)) }
    })
}

fn sizes(it: &Explanation) -> Markup {
    html! { @if let Some(decision) = &it.decision { div.tiles {
        (Tile::new("The group needs", it.needs.map_or("not known".into(), |it| it.to_string()), what_for(it, decision)))
        (Tile::new("The floor keeps", decision.floor, "by min, a schedule or an order"))
        (Tile::new("The group has", decision.size, format!("{} counted", decision.counted)))
    } } }
}

fn what_for(it: &Explanation, decision: &Decision) -> String {
    let Some(needs) = it.needs else {
        return "the load has no figure".into();
    };
    let cause = match needs == decision.floor {
        true => "for the floor",
        false => "with those that replace others",
    };
    match it.load_needs {
        None => cause.into(),
        Some(load) if load == needs => "for the load".into(),
        Some(load) if load > needs => {
            format!("until a rule holds; the load would then take {load}")
        }
        Some(load) => format!("{cause}; the load alone would take {load}"),
    }
}

fn side(title: &str, side: &Side, said: impl Fn(&str) -> Markup) -> Markup {
    html! { section.card {
        h2 { (title) }
        ul.reasons {
            @for rule in &side.rules { li { (said(&rule.text)) div.detail.readings { (rule.figures_in_words()) } } }
            @for guard in &side.guards { li { (said(guard)) } }
            @for why in &side.stopped_by { li { span.badge.warn { "stopped" } " " (said(why)) } }
        }
    } }
}
