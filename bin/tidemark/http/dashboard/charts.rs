//! A group's metrics against their thresholds, and its size.

use std::ops::Range;

use tidemark_engine::Group;
use tidemark_events::{Metric, Rule};
use tidemark_query::chart_data::{ChartData, MinuteSummary};
use tidemark_query::words;

use crate::html::chart::{Chart, Key, Line, stretches};

/// Thresholds are those in force now.
pub(super) fn of(group: &Group, data: &ChartData) -> Vec<Chart> {
    let mut metrics: Vec<&Metric> = group
        .setup()
        .scale_out_rules()
        .map(|rule| &rule.metric)
        .collect();
    metrics.sort();
    metrics.dedup();
    let of_metrics = metrics
        .into_iter()
        .map(|metric| of_metric(group, data, metric));
    of_metrics.chain([of_size(group, data)]).collect()
}

fn blank(group: &Group, data: &ChartData, title: String) -> Chart {
    let held_back = stretches(data.minutes.iter().map(|it| it.is_held_back));
    Chart {
        title,
        start: data.load.from,
        bands: vec![
            (Key("Held back".into(), "warn"), held_back),
            (
                Key("No decision".into(), "other"),
                gaps(data.minutes.iter().map(|it| it.size.is_none()).collect()),
            ),
        ],
        link: Some(format!("/groups/{}/explain", group.name())),
        clips_spikes: true,
        ..Chart::default()
    }
}

fn of_metric(group: &Group, data: &ChartData, metric: &Metric) -> Chart {
    let mut chart = blank(group, data, format!("{metric} per server{}", unit(metric)));
    let values: Vec<_> = (0..data.minutes.len())
        .map(|index| data.per_server(metric, index))
        .collect();
    let stale = stretches(data.minutes.iter().map(|it| it.stale.contains(metric)));
    chart.bands.push((Key("Stale".into(), "bad"), stale));
    chart.bands.push((
        Key("No reading".into(), "other brief"),
        gaps(values.iter().map(Option::is_none).collect()),
    ));
    let counts = values.iter().zip(&data.load.servers);
    chart.bands.push((
        Key("No server counted: the whole total".into(), "good"),
        stretches(counts.map(|(value, servers)| value.is_some() && *servers == 0)),
    ));
    chart.lines.push(Line::new("Reading", "load", values));

    let mark = |label: &str, tone, rule: &Rule| {
        let key = Key(
            format!("{label} {}", words::figure(metric, rule.threshold)),
            tone,
        );
        (key, rule.threshold.to_f64())
    };
    let goes_by_rules = group.settings().goes_by_rules();
    let above = if goes_by_rules { "Adds above" } else { "Limit" };
    let is_its = |rule: &&Rule| rule.metric == *metric;
    chart.marks.extend(
        group
            .setup()
            .scale_out_rules()
            .filter(is_its)
            .map(|rule| mark(above, "bad", rule)),
    );
    chart.marks.extend(
        group
            .setup()
            .scale_in_rules()
            .filter(|rule| goes_by_rules && is_its(rule))
            .map(|rule| mark("Removes below", "good", rule)),
    );
    chart
}

fn of_size(group: &Group, data: &ChartData) -> Chart {
    let line = |label, tone, of: fn(&MinuteSummary) -> Option<u32>| {
        Line::new(
            label,
            tone,
            data.minutes.iter().map(|it| of(it).map(f64::from)),
        )
    };
    Chart {
        lines: vec![
            line("Counted", "other", |it| it.counted),
            line("Size", "size", |it| it.size),
        ],
        ..blank(group, data, "Servers".into())
    }
}

fn unit(metric: &Metric) -> &'static str {
    match metric {
        Metric::Cpu | Metric::Memory => ", in percent",
        Metric::Requests => ", a second",
        Metric::Network | Metric::Bandwidth => ", in MB/s",
        Metric::Connections | Metric::Query(_) => "",
    }
}

/// Between the first minute that has something and the last.
fn gaps(is_missing: Vec<bool>) -> Vec<Range<usize>> {
    let minutes = is_missing.len();
    stretches(is_missing)
        .into_iter()
        .filter(|it| it.start > 0 && it.end < minutes)
        .collect()
}
