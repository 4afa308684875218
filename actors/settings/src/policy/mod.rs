//! Every policy resolves to the same two lists of rules.

mod auto;
mod custom;
mod queue;
mod usage;

use tidemark_events::{Amount, Metric, Preset, Rule, Settings, Source, Span};

use super::Table;
use super::table::text;

type Rules = (Vec<Rule>, Vec<Rule>);

const LONGEST_WINDOW: Span = Span::hours(4);
pub(super) const LARGEST: Amount = Amount::whole(1_000_000_000_000);

/// The keys that only one preset reads.
pub(super) const OWN_KEYS: [(&str, Preset); 6] = [
    ("scale_out", Preset::Custom),
    ("scale_in", Preset::Custom),
    ("target", Preset::Target),
    ("usage", Preset::Usage),
    ("auto", Preset::Auto),
    ("queue", Preset::Queue),
];

pub(super) fn requests_per_server(table: &Table<'_>) -> Amount {
    table
        .amount("requests_per_server", Amount(100)..=LARGEST)
        .unwrap_or(Amount::whole(500))
}

/// Under `auto` and `queue` it also fills in that policy's own settings.
pub(super) fn rules(table: &Table<'_>, settings: &mut Settings) -> Rules {
    let preset_is_valid = table.value("preset").is_none_or(|it| {
        it.as_str()
            .is_some_and(|it| it.trim().eq_ignore_ascii_case(&settings.preset.to_string()))
    });
    for (key, owner) in OWN_KEYS {
        if table.has(key) && owner != settings.preset && preset_is_valid {
            table.refuse(
                key,
                format!(
                    "has no effect under the {} preset; set preset = \"{owner}\" or remove it",
                    settings.preset
                ),
            );
        }
    }
    match settings.preset {
        Preset::Balanced | Preset::Conservative | Preset::Aggressive => ready_made(settings),
        Preset::Custom => custom::rules(table, settings),
        Preset::Target => target(table, settings).unwrap_or_default(),
        Preset::Usage => usage::rules(table, settings),
        Preset::Queue => queue::rules(table, settings).unwrap_or_default(),
        Preset::Auto => (auto::read(table, settings), Vec::new()),
    }
}

fn of_cpu_and_requests(settings: &Settings, percent: Amount, minutes: u32) -> Vec<Rule> {
    [
        (Metric::Cpu, Amount::whole(100)),
        (Metric::Requests, settings.requests_per_server),
    ]
    .map(|(metric, flat_out)| Rule {
        metric,
        threshold: Amount(flat_out.percent(percent.0 as u32).0 / 1000),
        minutes,
        smoothed: false,
    })
    .to_vec()
}

fn ready_made(settings: &Settings) -> Rules {
    let rules = |percent: u32, minutes| {
        of_cpu_and_requests(settings, Amount::whole(percent.into()), minutes)
    };
    let values = &settings.preset_values;
    (
        rules(values.out_percent, values.out_minutes),
        rules(values.in_percent, values.in_minutes),
    )
}

fn metric(fields: &Table<'_>, settings: &Settings) -> Option<Metric> {
    let known = || {
        Metric::BUILT_IN
            .into_iter()
            .chain(settings.queries.keys().cloned().map(Metric::Query))
    };
    let names: Vec<String> = known().map(String::from).collect();
    let valid = format!("one of {}, or one defined under metrics", names.join(", "));
    let metric = fields.get("metric", &valid, |value| {
        text(value)
            .map(Metric::from)
            .filter(|it| known().any(|known| known == *it))
    })?;
    check_available(fields, &metric, settings);
    Some(metric)
}

fn check_available(fields: &Table<'_>, metric: &Metric, settings: &Settings) {
    if metric.source() == Source::LoadBalancer && settings.members.is_some() {
        fields.refuse(
            "metric",
            format!(
                "{metric} is measured by a load balancer, and this group has none; use cpu, \
                 network, memory or a query"
            ),
        );
    }
    if *metric == Metric::Memory && settings.memory_port.is_none() {
        fields.refuse(
            "metric",
            "Hetzner does not measure memory; run node_exporter on each server and set \
             metrics.memory = { port = 9100 }",
        );
    }
}

fn target(table: &Table<'_>, settings: &Settings) -> Option<Rules> {
    const EXAMPLE: &str = "{ metric = \"cpu\", value = 60 }";
    table.require(&["target"], &format!("target = {EXAMPLE}"));
    let fields = table.table("target", EXAMPLE)?;
    fields.require(&["metric", "value"], EXAMPLE);
    let metric = metric(&fields, settings);
    let range = match metric {
        Some(Metric::Cpu) => Amount::whole(10)..=Amount::whole(90),
        Some(Metric::Memory) => Amount::whole(1)..=Amount::whole(99),
        _ => Amount::whole(1)..=LARGEST,
    };
    let (value, metric) = (fields.amount("value", range)?, metric?);
    let rule = |threshold, minutes| {
        vec![Rule {
            metric: metric.clone(),
            threshold,
            minutes,
            smoothed: false,
        }]
    };
    Some((rule(value, 3), rule(value.percent(90), 10)))
}
