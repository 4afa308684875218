//! Figures side by side, for a terminal and for a page alike.

use std::fmt::Display;

use tidemark_backtest::outlook::{Outlook, Preview, Range};
use tidemark_backtest::{Figures, Score};

pub struct Comparison {
    pub columns: Vec<String>,
    pub rows: Vec<(String, Vec<String>)>,
}

pub type Column = Vec<(&'static str, String)>;

pub fn range<T: Display>(range: Range<T>) -> String {
    let (low, high) = (range.low.to_string(), range.high.to_string());
    if low == high {
        low
    } else {
        format!("{low} to {high}")
    }
}

pub fn money(sums: Option<Range<f64>>, currency: Option<&str>, signed: bool) -> String {
    let (Some(sums), Some(currency)) = (sums, currency) else {
        return "unknown".into();
    };
    let sum = |sum: f64| {
        if signed {
            format!("{sum:+.2}")
        } else {
            format!("{sum:.2}")
        }
    };
    let both = range(Range {
        low: sum(sums.low),
        high: sum(sums.high),
    });
    format!("{both} {currency}")
}

pub fn outlook(it: &Outlook, currency: Option<&str>) -> Column {
    vec![
        ("Peak size", range(it.peak_size)),
        ("Usual size", range(it.usual_size)),
        ("Server hours", range(it.server_hours)),
        ("Cost", money(it.cost, currency, false)),
        (
            "Minutes over the threshold",
            range(it.minutes_over_threshold),
        ),
        ("Overloaded minutes", range(it.overloaded_minutes)),
        ("Servers short in the worst minute", range(it.servers_short)),
        ("Servers added", range(it.additions)),
        ("Servers removed", range(it.removals)),
    ]
}

pub fn overloaded(it: &Figures) -> String {
    format!(
        "{} ({:.2}%)",
        it.overloaded_minutes,
        it.overloaded_percent()
    )
}

pub fn figures(Score { figures: it, bill }: &Score) -> Column {
    vec![
        ("Minutes", it.minutes.to_string()),
        ("Billed hours", it.billed_hours.to_string()),
        ("Bill, in hours, at monthly prices", format!("{bill:.0}")),
        ("Overloaded minutes", overloaded(it)),
        ("Peak size", it.peak_size.to_string()),
        ("Usual size", it.usual_size.to_string()),
        ("Servers added", it.additions.to_string()),
        ("Servers removed", it.removals.to_string()),
    ]
}

impl Comparison {
    /// The last column names the rows. A figure that another lacks is left empty.
    pub fn of(columns: Vec<(&str, Column)>) -> Self {
        let cell = |column: &Column, label| {
            column
                .iter()
                .find(|it| it.0 == label)
                .map(|it| it.1.clone())
                .unwrap_or_default()
        };
        let labels = columns
            .last()
            .into_iter()
            .flat_map(|(_, column)| column)
            .map(|(label, _)| *label);
        let rows = labels
            .map(|label| {
                (
                    label.to_owned(),
                    columns.iter().map(|(_, it)| cell(it, label)).collect(),
                )
            })
            .collect();
        Self {
            columns: columns.iter().map(|(name, _)| (*name).to_owned()).collect(),
            rows,
        }
    }

    pub fn of_preview(it: &Preview) -> Self {
        let currency = it.currency.as_deref();
        let mut columns = vec![("Current", outlook(&it.saved, currency))];
        if !it.is_blind {
            columns.push(("Proposed", outlook(&it.proposed, currency)));
        }
        Self::of(columns)
    }
}

pub fn period(from: tidemark_events::Minute, minutes: usize) -> String {
    let length = match minutes {
        ..120 => tidemark_query::words::counted(minutes, "minute"),
        120..2880 => format!("{:.1} hours", minutes as f64 / 60.0),
        _ => format!("{:.1} days", minutes as f64 / 1440.0),
    };
    format!(
        "{length}, from {from} to {} UTC",
        from + minutes.saturating_sub(1) as u32
    )
}
