//! One group: its state, its charts, its servers and its timeline.

use actix_web::web;
use maud::{Markup, html};
use serde::Deserialize;
use tidemark_actors::{audit, recorded};
use tidemark_engine::Group;
use tidemark_engine::course::{Course, Standing};
use tidemark_engine::overview::Overview;
use tidemark_engine::timeline::Timeline;
use tidemark_engine::words;
use tidemark_events::{Amount, GroupName, Metric, Rule};

use super::visitor::Visitor;
use super::{Answer, parts};
use crate::admin::{Refusal, Shared};
use crate::html::chart::{Chart, Key, Line, stretches};
use crate::html::tile;

const RANGES: [(&str, u32); 5] = [("1h", 60), ("6h", 360), ("24h", 1440), ("7d", 10_080), ("14d", 20_160)];
const USUAL_RANGE: (&str, u32) = RANGES[1];
const ENTRIES_SHOWN: usize = 100;

#[derive(Deserialize)]
pub struct Zoom {
    range: Option<String>,
}

pub async fn show(visitor: Visitor, admin: Shared, name: web::Path<GroupName>, zoom: web::Query<Zoom>) -> Answer {
    let (range, minutes) = RANGES.into_iter().find(|it| Some(it.0) == zoom.range.as_deref()).unwrap_or(USUAL_RANGE);
    let (overview, group) = (admin.overview(&name)?, admin.desk.look(&name, Group::clone)?);
    let until = admin.desk.now().minute();
    let from = until + 1 - minutes;
    let read = move || {
        let course = recorded::course(&*admin.log, &name, from, until)?;
        Ok::<_, Refusal>((course, audit::timeline(&*admin.log, &name, Some(from.start()), None).ok()))
    };
    let (course, entries) = web::block(read).await??;
    let body = html! {
        div #state data-live { (state(&overview)) }
        section.card {
            div.row {
                p.soft { "Click a minute to see why it did or did not scale. Times are UTC." }
                nav.ranges aria-label="Period" {
                    @for (label, _) in RANGES { a href={ "?range=" (label) } aria-current=[(label == range).then_some("true")] { (label) } }
                }
            }
            div #charts data-live { @for chart in charts(&group, &course) { (chart) } }
        }
        section.card #servers data-live { h2 { "Servers" } (parts::servers(&overview.servers, until)) }
        section.card #timeline data-live { h2 { "Timeline" } @if let Some(entries) = &entries { (timeline(entries)) } }
    };
    Ok(parts::group_page(visitor, &overview, "Overview", body))
}

fn state(it: &Overview) -> Markup {
    let decision = it.last_decision.as_deref();
    let decided = decision.map_or("none yet".into(), |it| format!("{} UTC", parts::when(it.minute)));
    let leaving = it.servers.iter().filter(|server| server.phase == tidemark_engine::Phase::Leaving).count();
    html! {
        (parts::notices(it))
        div.tiles {
            (tile("Size", &it.size.to_string(), &format!("{} counted, {leaving} leaving", it.counted)))
            (tile("Floor", &it.floor.to_string(), &format!("max {}", it.settings["max"])))
            (tile("Cost this month", &parts::cost(it), "managed servers"))
            (tile("Last decision", &decision.map_or("-".into(), brief), &decided))
        }
        p.soft { (it.summary) }
    }
}

fn brief(decision: &tidemark_events::Decision) -> String {
    let would = if decision.mode == tidemark_events::Mode::Observe { "would " } else { "" };
    match (decision.granted, decision.removed.len()) {
        (0, 0) => "no change".into(),
        (0, removed) => format!("{would}remove {removed}"),
        (added, _) => format!("{would}add {added}"),
    }
}

/// Thresholds are those in force now.
pub(super) fn charts(group: &Group, course: &Course) -> Vec<Chart> {
    let chart = |title: String, lines, marks| {
        let band = |label: &str, tone, is_so: fn(&Standing) -> bool| {
            (Key(label.into(), tone), stretches(course.minutes.iter().map(is_so)))
        };
        let bands = vec![
            band("Held back", "warn", |it| it.is_held_back),
            band("Stale, or read late", "bad", |it| it.is_stale),
            (Key("No decision".into(), "other"), undecided(course)),
        ];
        Chart {
            title,
            start: course.from,
            lines,
            marks,
            bands,
            link: Some(format!("/groups/{}/explain", group.name())),
        }
    };
    let mut metrics: Vec<&Metric> = group.scale_out_rules().map(|rule| &rule.metric).collect();
    metrics.sort();
    metrics.dedup();
    let of_metric = |metric: &Metric| {
        let figures = course.figures.get(metric);
        let values = (0..course.minutes.len()).map(|index| figures?[index].map(Amount::to_f64));
        let mark = |label: &str, tone, rule: &Rule| {
            (rule.metric == *metric).then(|| {
                (Key(format!("{label} {}", words::figure(metric, rule.threshold)), tone), rule.threshold.to_f64())
            })
        };
        let above = if group.settings().auto.is_some() { "Limit" } else { "Adds above" };
        let out = group.scale_out_rules().filter_map(|rule| mark(above, "bad", rule));
        let marks = out.chain(group.scale_in_rules().filter_map(|rule| mark("Removes below", "good", rule))).collect();
        chart(format!("{metric} per server"), vec![Line::new("Reading", "load", values)], marks)
    };
    let sizes = |label, tone, of: fn(&Standing) -> Option<u32>| {
        Line::new(label, tone, course.minutes.iter().map(|it| of(it).map(f64::from)))
    };
    let size = chart(
        "Servers".into(),
        vec![sizes("Counted", "other", |it| it.counted), sizes("Size", "size", |it| it.size)],
        Vec::new(),
    );
    metrics.into_iter().map(of_metric).chain([size]).collect()
}

/// Between the first decision and the last.
fn undecided(course: &Course) -> Vec<std::ops::Range<usize>> {
    let all = stretches(course.minutes.iter().map(|it| it.size.is_none()));
    all.into_iter().filter(|it| it.start > 0 && it.end < course.minutes.len()).collect()
}

fn timeline(it: &Timeline) -> Markup {
    html! {
        @if it.entries.is_empty() { p.soft { "Nothing happened in this period." } } @else {
            ol.timeline.scroll.long #entries tabindex="0" {
                @for entry in it.entries.iter().rev().take(ENTRIES_SHOWN) {
                    li.trouble[entry.trouble] {
                        a href=(parts::explain_link(&it.group, entry.at.minute())) { (parts::when(entry.at.minute())) }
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
