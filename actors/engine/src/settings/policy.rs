//! Every policy resolves to the same two lists of rules.

use std::ops::RangeInclusive;

use strum::{EnumString, VariantNames};
use tidemark_events::{Amount, Metric, Preset, Rule, Settings, Source, Span};

use super::Table;
use super::table::text;

type Rules = (Vec<Rule>, Vec<Rule>);

const LONGEST_WINDOW: Span = Span::hours(4);
const LARGEST: Amount = Amount::whole(1_000_000_000_000);
const ANY_AMOUNT: RangeInclusive<Amount> = Amount(1)..=LARGEST;

/// The keys that only one preset reads.
pub(super) const OWN_KEYS: [(&str, Preset); 5] = [
    ("scale_out", Preset::Custom),
    ("scale_in", Preset::Custom),
    ("target", Preset::Target),
    ("usage", Preset::Usage),
    ("auto", Preset::Auto),
];

pub(super) fn requests_per_server(table: &Table<'_>) -> Amount {
    table.amount("requests_per_server", Amount(100)..=LARGEST).unwrap_or(Amount::whole(500))
}

pub(super) fn rules(table: &Table<'_>, settings: &Settings) -> Rules {
    let preset_is_valid = table
        .value("preset")
        .is_none_or(|it| it.as_str().is_some_and(|it| it.trim().eq_ignore_ascii_case(&settings.preset.to_string())));
    for (key, owner) in OWN_KEYS {
        if table.has(key) && owner != settings.preset && preset_is_valid {
            table.refuse(
                key,
                format!("has no effect under the {} preset; set preset = \"{owner}\" or remove it", settings.preset),
            );
        }
    }
    match settings.preset {
        Preset::Balanced | Preset::Conservative | Preset::Aggressive => ready_made(settings),
        Preset::Custom => custom(table, settings),
        Preset::Target => target(table, settings).unwrap_or_default(),
        Preset::Usage => usage(table, settings),
        Preset::Auto => (read_by_auto(settings), Vec::new()),
    }
}

pub(super) fn auto(table: &Table<'_>) -> tidemark_events::Auto {
    let fields = table.table("auto", "{ limit = 90, allowance = 0.1 }");
    let percent = |key, range| fields.as_ref()?.amount(key, range);
    tidemark_events::Auto {
        limit: percent("limit", Amount::whole(10)..=Amount::whole(100)).unwrap_or(Amount::whole(90)),
        allowance: percent("allowance", Amount(1)..=Amount::whole(10)).unwrap_or(Amount(100)),
    }
}

/// They never fire. They say what is read, what can go stale, and what must be measured for a removal.
fn read_by_auto(settings: &Settings) -> Vec<Rule> {
    of_cpu_and_requests(settings, settings.auto.map_or(Amount(0), |auto| auto.limit), 3)
}

fn of_cpu_and_requests(settings: &Settings, percent: Amount, minutes: u32) -> Vec<Rule> {
    [(Metric::Cpu, Amount::whole(100)), (Metric::Requests, settings.requests_per_server)]
        .map(|(metric, flat_out)| Rule {
            metric,
            threshold: Amount(flat_out.percent(percent.0 as u32).0 / 1000),
            minutes,
            smoothed: false,
        })
        .to_vec()
}

fn ready_made(settings: &Settings) -> Rules {
    let rules = |percent: u32, minutes| of_cpu_and_requests(settings, Amount::whole(percent.into()), minutes);
    let values = &settings.preset_values;
    (rules(values.out_percent, values.out_minutes), rules(values.in_percent, values.in_minutes))
}

fn custom(table: &Table<'_>, settings: &Settings) -> Rules {
    const OUT: &str = "{ metric = \"cpu\", above = 75, window = \"3m\" }";
    const IN: &str = "{ metric = \"cpu\", below = 35, window = \"10m\" }";
    if table.value("scale_out").is_none_or(|rules| rules.as_array().is_some_and(Vec::is_empty)) {
        table.refuse("scale_out", format!("the custom preset needs at least one rule, such as [{OUT}]"));
    }
    let growing: Vec<_> =
        table.tables("scale_out", OUT, 20).iter().map(|it| rule(it, "above", OUT, settings)).collect();
    let all_read = growing.iter().all(Option::is_some);
    let scale_out: Vec<Rule> = growing.into_iter().flatten().collect();
    let shrinking = table.tables("scale_in", IN, 20);
    let scale_in = shrinking.iter().filter_map(|fields| {
        let rule = rule(fields, "below", IN, settings)?;
        if all_read {
            check_order(fields, &rule, &scale_out);
        }
        Some(rule)
    });
    let scale_in = scale_in.collect();
    (scale_out, scale_in)
}

fn rule(fields: &Table<'_>, bound: &'static str, example: &str, settings: &Settings) -> Option<Rule> {
    fields.require(&["metric", bound, "window"], example);
    let metric = metric(fields, settings);
    let highest = if metric.as_ref().is_some_and(Metric::is_percentage) { Amount(99_999) } else { LARGEST };
    let threshold = fields.amount(bound, Amount(1)..=highest);
    let whole = format!("whole minutes from 1m to {LONGEST_WINDOW}, such as \"3m\"");
    let window = fields.get("window", &whole, |value| {
        Span::parse(&text(value)?).filter(|span| span.0 % 60 == 0 && (Span(60)..=LONGEST_WINDOW).contains(span))
    });
    Some(Rule { metric: metric?, threshold: threshold?, minutes: window?.whole_minutes(), smoothed: false })
}

/// Without a higher and quicker scale-out rule, a group would flap or could never grow back.
fn check_order(fields: &Table<'_>, shrinking: &Rule, scale_out: &[Rule]) {
    let twins = || scale_out.iter().filter(|rule| rule.metric == shrinking.metric);
    if twins().any(|rule| rule.threshold > shrinking.threshold && rule.minutes < shrinking.minutes) {
        return;
    }
    let Some(twin) = twins().max_by_key(|rule| rule.threshold) else {
        return fields.refuse(
            "metric",
            format!("{} has no scale_out rule; add one with a higher threshold and a shorter window", shrinking.metric),
        );
    };
    if twin.threshold <= shrinking.threshold {
        fields.refuse("below", format!("must be under the scale_out threshold of {}", twin.threshold));
    }
    if twin.minutes >= shrinking.minutes {
        fields.refuse("window", format!("must be longer than the scale_out window of {}", Span::minutes(twin.minutes)));
    }
}

fn metric(fields: &Table<'_>, settings: &Settings) -> Option<Metric> {
    let known = || Metric::BUILT_IN.into_iter().chain(settings.queries.keys().cloned().map(Metric::Query));
    let names: Vec<String> = known().map(String::from).collect();
    let valid = format!("one of {}, or a query defined under metrics", names.join(", "));
    let metric = fields
        .get("metric", &valid, |value| text(value).map(Metric::from).filter(|it| known().any(|known| known == *it)))?;
    check_available(fields, &metric, settings);
    Some(metric)
}

fn check_available(fields: &Table<'_>, metric: &Metric, settings: &Settings) {
    if metric.source() == Source::LoadBalancer && settings.members.is_some() {
        fields.refuse(
            "metric",
            format!(
                "{metric} is measured by a load balancer, and this group has none; use cpu, network, memory or a query"
            ),
        );
    }
    if *metric == Metric::Memory && settings.memory_port.is_none() {
        fields.refuse("metric", "Hetzner does not measure memory; run node_exporter on each server and set metrics.memory = { port = 9100 }");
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
    let rule = |threshold, minutes| vec![Rule { metric: metric.clone(), threshold, minutes, smoothed: false }];
    Some((rule(value, 3), rule(value.percent(90), 10)))
}

#[derive(Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
enum Usage {
    Cpu,
    Memory,
    #[strum(serialize = "cpu+memory")]
    CpuAndMemory,
    Network,
    Bandwidth,
}

#[derive(Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
enum Behavior {
    Responsive,
    Balanced,
    CostOptimized,
}

fn usage(table: &Table<'_>, settings: &Settings) -> Rules {
    let rules = |targets: &[(Metric, Amount)], seconds: u32| {
        let rule = |(metric, threshold): &(Metric, Amount)| Rule {
            metric: metric.clone(),
            threshold: *threshold,
            minutes: Span(seconds).whole_minutes(),
            smoothed: matches!(metric, Metric::Cpu | Metric::Network),
        };
        targets.iter().map(rule).collect()
    };
    let (targets, (out_seconds, in_seconds)) = match table.table("usage", "{ metric = \"cpu\", target = 60 }") {
        Some(fields) => (usage_targets(&fields, settings), usage_seconds(&fields)),
        None => (vec![(Metric::Cpu, Amount::whole(60))], Behavior::Balanced.seconds()),
    };
    (rules(&targets, out_seconds), rules(&targets, in_seconds))
}

fn usage_targets(fields: &Table<'_>, settings: &Settings) -> Vec<(Metric, Amount)> {
    let percent =
        |key, default| fields.amount(key, Amount::whole(10)..=Amount::whole(99)).unwrap_or(Amount::whole(default));
    let megabytes = || fields.amount("target", ANY_AMOUNT).unwrap_or(Amount::whole(10));
    let usage = fields.choice("metric").unwrap_or(Usage::Cpu);
    if fields.has("memory_target") && !matches!(usage, Usage::CpuAndMemory) {
        fields.refuse("memory_target", "applies only with metric = \"cpu+memory\"; use target");
    }
    let targets = match usage {
        Usage::Cpu => vec![(Metric::Cpu, percent("target", 60))],
        Usage::Memory => vec![(Metric::Memory, percent("target", 60))],
        Usage::CpuAndMemory => {
            vec![(Metric::Cpu, percent("target", 60)), (Metric::Memory, percent("memory_target", 70))]
        }
        Usage::Network => vec![(Metric::Network, megabytes())],
        Usage::Bandwidth => vec![(Metric::Bandwidth, megabytes())],
    };
    for (metric, _) in &targets {
        check_available(fields, metric, settings);
    }
    targets
}

fn usage_seconds(fields: &Table<'_>) -> (u32, u32) {
    const PAIR: [&str; 2] = ["scale_out_seconds", "scale_in_seconds"];
    let usual = fields.choice("behavior").unwrap_or(Behavior::Balanced).seconds();
    if fields.has(PAIR[0]) | fields.has(PAIR[1]) {
        fields.require(&PAIR, "{ scale_out_seconds = 90, scale_in_seconds = 400 }");
        if fields.has("behavior") {
            fields.refuse("behavior", "cannot be combined with your own seconds; keep one or the other");
        }
    }
    let seconds = |key, least| fields.count(key, least..=LONGEST_WINDOW.0);
    (seconds(PAIR[0], 1).unwrap_or(usual.0), seconds(PAIR[1], 120).unwrap_or(usual.1))
}

impl Behavior {
    /// How long usage must stay above, and below, the target.
    fn seconds(self) -> (u32, u32) {
        match self {
            Self::Responsive => (60, 300),
            Self::Balanced => (150, 600),
            Self::CostOptimized => (300, 1200),
        }
    }
}
