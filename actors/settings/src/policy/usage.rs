//! The `usage` preset: one target that serves both directions.

use std::ops::RangeInclusive;

use strum::{EnumString, VariantNames};
use tidemark_events::{Amount, Metric, Rule, Settings, Span};

use super::{LARGEST, LONGEST_WINDOW, Rules, check_available};
use crate::Table;

const ANY_AMOUNT: RangeInclusive<Amount> = Amount(1)..=LARGEST;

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

pub(super) fn rules(table: &Table<'_>, settings: &Settings) -> Rules {
    let rules = |targets: &[(Metric, Amount)], seconds: u32| {
        let rule = |(metric, threshold): &(Metric, Amount)| Rule {
            metric: metric.clone(),
            threshold: *threshold,
            minutes: Span(seconds).whole_minutes(),
            smoothed: matches!(metric, Metric::Cpu | Metric::Network),
        };
        targets.iter().map(rule).collect()
    };
    let (targets, (out_seconds, in_seconds)) =
        match table.table("usage", "{ metric = \"cpu\", target = 60 }") {
            Some(fields) => (targets(&fields, settings), seconds(&fields)),
            None => (
                vec![(Metric::Cpu, Amount::whole(60))],
                Behavior::Balanced.seconds(),
            ),
        };
    (rules(&targets, out_seconds), rules(&targets, in_seconds))
}

fn targets(fields: &Table<'_>, settings: &Settings) -> Vec<(Metric, Amount)> {
    let percent = |key, default| {
        fields
            .amount(key, Amount::whole(10)..=Amount::whole(99))
            .unwrap_or(Amount::whole(default))
    };
    let megabytes = || {
        fields
            .amount("target", ANY_AMOUNT)
            .unwrap_or(Amount::whole(10))
    };
    let usage = fields.choice("metric").unwrap_or(Usage::Cpu);
    if fields.has("memory_target") && !matches!(usage, Usage::CpuAndMemory) {
        fields.refuse(
            "memory_target",
            "applies only with metric = \"cpu+memory\"; use target",
        );
    }
    let targets = match usage {
        Usage::Cpu => vec![(Metric::Cpu, percent("target", 60))],
        Usage::Memory => vec![(Metric::Memory, percent("target", 60))],
        Usage::CpuAndMemory => {
            vec![
                (Metric::Cpu, percent("target", 60)),
                (Metric::Memory, percent("memory_target", 70)),
            ]
        }
        Usage::Network => vec![(Metric::Network, megabytes())],
        Usage::Bandwidth => vec![(Metric::Bandwidth, megabytes())],
    };
    for (metric, _) in &targets {
        check_available(fields, metric, settings);
    }
    targets
}

fn seconds(fields: &Table<'_>) -> (u32, u32) {
    const PAIR: [&str; 2] = ["scale_out_seconds", "scale_in_seconds"];
    let usual = fields
        .choice("behavior")
        .unwrap_or(Behavior::Balanced)
        .seconds();
    if fields.has(PAIR[0]) | fields.has(PAIR[1]) {
        fields.require(&PAIR, "{ scale_out_seconds = 90, scale_in_seconds = 400 }");
        if fields.has("behavior") {
            fields.refuse(
                "behavior",
                "cannot be combined with your own seconds; keep one or the other",
            );
        }
    }
    let seconds = |key, least| fields.count(key, least..=LONGEST_WINDOW.0);
    (
        seconds(PAIR[0], 1).unwrap_or(usual.0),
        seconds(PAIR[1], 120).unwrap_or(usual.1),
    )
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
