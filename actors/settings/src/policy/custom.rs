//! The `custom` preset: the user's own rules.

use tidemark_events::{Amount, Metric, Rule, Settings, Span};

use super::{LARGEST, LONGEST_WINDOW, Rules, metric};
use crate::Table;
use crate::table::text;

pub(super) fn rules(table: &Table<'_>, settings: &Settings) -> Rules {
    const OUT: &str = "{ metric = \"cpu\", above = 75, window = \"3m\" }";
    const IN: &str = "{ metric = \"cpu\", below = 35, window = \"10m\" }";
    if table
        .value("scale_out")
        .is_none_or(|rules| rules.as_array().is_some_and(Vec::is_empty))
    {
        table.refuse(
            "scale_out",
            format!("the custom preset needs at least one rule, such as [{OUT}]"),
        );
    }
    let growing: Vec<_> = table
        .tables("scale_out", OUT, 20)
        .iter()
        .map(|it| rule(it, "above", OUT, settings))
        .collect();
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

fn rule(
    fields: &Table<'_>,
    bound: &'static str,
    example: &str,
    settings: &Settings,
) -> Option<Rule> {
    fields.require(&["metric", bound, "window"], example);
    let metric = metric(fields, settings);
    let highest = if metric.as_ref().is_some_and(Metric::is_percentage) {
        Amount(99_999)
    } else {
        LARGEST
    };
    let threshold = fields.amount(bound, Amount(1)..=highest);
    let whole = format!("whole minutes from 1m to {LONGEST_WINDOW}, such as \"3m\"");
    let window = fields.get("window", &whole, |value| {
        Span::parse(&text(value)?)
            .filter(|span| span.0 % 60 == 0 && (Span(60)..=LONGEST_WINDOW).contains(span))
    });
    Some(Rule {
        metric: metric?,
        threshold: threshold?,
        minutes: window?.whole_minutes(),
        smoothed: false,
    })
}

/// Without a higher and quicker scale-out rule, a group would flap or could never grow back.
fn check_order(fields: &Table<'_>, shrinking: &Rule, scale_out: &[Rule]) {
    let twins = || {
        scale_out
            .iter()
            .filter(|rule| rule.metric == shrinking.metric)
    };
    if twins().any(|rule| rule.threshold > shrinking.threshold && rule.minutes < shrinking.minutes)
    {
        return;
    }
    let Some(twin) = twins().max_by_key(|rule| rule.threshold) else {
        return fields.refuse(
            "metric",
            format!(
                "{} has no scale_out rule; add one with a higher threshold and a shorter window",
                shrinking.metric
            ),
        );
    };
    if twin.threshold <= shrinking.threshold {
        fields.refuse(
            "below",
            format!(
                "must be under the scale_out threshold of {}",
                twin.threshold
            ),
        );
    }
    if twin.minutes >= shrinking.minutes {
        fields.refuse(
            "window",
            format!(
                "must be longer than the scale_out window of {}",
                Span::minutes(twin.minutes)
            ),
        );
    }
}
