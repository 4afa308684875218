//! A group's metrics against their thresholds, and its size.

use tidemark_engine::Group;
use tidemark_events::{Metric, Rule};
use tidemark_query::chart_data::{ChartData, MinuteSummary};
use tidemark_query::words;

use crate::html::chart::{Chart, Key, Line, stretches};

/// Thresholds are those in force now.
pub(super) fn of(group: &Group, chart_data: &ChartData) -> Vec<Chart> {
    let chart = |title: String, lines, marks| {
        let band = |label: &str, tone, is_so: fn(&MinuteSummary) -> bool| {
            (
                Key(label.into(), tone),
                stretches(chart_data.minutes.iter().map(is_so)),
            )
        };
        let bands = vec![
            band("Held back", "warn", |it| it.is_held_back),
            band("Stale, or read late", "bad", |it| it.is_stale),
            (Key("No decision".into(), "other"), undecided(chart_data)),
        ];
        Chart {
            title,
            start: chart_data.load.from,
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
        let values =
            (0..chart_data.minutes.len()).map(|index| chart_data.load.per_server(metric, index));
        let mark = |label: &str, tone, rule: &Rule| {
            (rule.metric == *metric).then(|| {
                (
                    Key(
                        format!("{label} {}", words::figure(metric, rule.threshold)),
                        tone,
                    ),
                    rule.threshold.to_f64(),
                )
            })
        };
        let above = if group.settings().auto.is_some() {
            "Limit"
        } else {
            "Adds above"
        };
        let out = group
            .scale_out_rules()
            .filter_map(|rule| mark(above, "bad", rule));
        let marks = out
            .chain(
                group
                    .scale_in_rules()
                    .filter_map(|rule| mark("Removes below", "good", rule)),
            )
            .collect();
        chart(
            format!("{metric} per server"),
            vec![Line::new("Reading", "load", values)],
            marks,
        )
    };
    let sizes = |label, tone, of: fn(&MinuteSummary) -> Option<u32>| {
        Line::new(
            label,
            tone,
            chart_data.minutes.iter().map(|it| of(it).map(f64::from)),
        )
    };
    let size = chart(
        "Servers".into(),
        vec![
            sizes("Counted", "other", |it| it.counted),
            sizes("Size", "size", |it| it.size),
        ],
        Vec::new(),
    );
    metrics.into_iter().map(of_metric).chain([size]).collect()
}

/// Between the first decision and the last.
fn undecided(chart_data: &ChartData) -> Vec<std::ops::Range<usize>> {
    let all = stretches(chart_data.minutes.iter().map(|it| it.size.is_none()));
    all.into_iter()
        .filter(|it| it.start > 0 && it.end < chart_data.minutes.len())
        .collect()
}
