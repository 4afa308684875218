use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use tidemark_query::cost::{self, By, Cost, Month, Question, Row};
use tidemark_query::words::counted;

use super::output::table;
use super::source::{Source, asked};
use super::{Common, page};

/// Show what a month's managed servers cost, and why
#[derive(Args)]
#[command(after_help = "Example: tidemark cost web --month 2026-11 --by cause")]
pub struct CostArgs {
    /// Only this group
    group: Option<String>,
    /// A calendar month, in UTC [default: that of the newest event]
    #[arg(long, value_name = "YYYY-MM")]
    month: Option<Month>,
    /// What each row stands for [default: cause for one group, and else group]
    #[arg(long, value_name = "group|day|type|cause", value_parser = by)]
    by: Option<By>,
    /// Also write the rows for a spreadsheet
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

fn by(typed: &str) -> Result<By, &'static str> {
    typed
        .trim()
        .parse()
        .map_err(|_| "use group, day, type or cause")
}

impl CostArgs {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        page::spare(&common.config, &[self.csv.as_deref()])?;
        let question = Question {
            group: self.group.as_deref().map(Into::into),
            month: self.month,
            by: self.by,
        };
        let cost = asked(cost::of(&*Source::open(common)?.log, &question))?;
        if let Some(path) = &self.csv {
            page::write(path, crate::reports::cost_csv::of(&cost)?)?;
        }
        Ok(common.print(&cost, text)?)
    }
}

fn sum(cost: Option<f64>) -> String {
    cost.map_or("unknown".into(), |it| format!("{it:.2}"))
}

fn text(it: &Cost) -> String {
    let heading = format!("{}, {}", it.month, it.period());
    if it.rows.is_empty() {
        return format!("{heading}: no managed server ran, so there is nothing to pay for.");
    }
    let currency = it.currency.as_deref().unwrap_or("in an unknown currency");
    let total = match it.total {
        Some(total) => format!("{total:.2} {currency}"),
        None => format!(
            "an unknown sum, since Hetzner did not give every price (at least {:.2})",
            it.known_total
        ),
    };
    let note = it.comparison_note.as_ref().filter(|_| it.by != By::Day);
    let note = note.map(|it| format!("{it}\n")).unwrap_or_default();
    format!(
        "{heading}: managed servers cost {total}, at net list prices.\n\n{}\n{}\
         Of {} paid for, {:.1} did not serve, and {} were free under the monthly price.\n\
         A constant fleet of {}, the month's peak, would have cost {}.",
        rows(it),
        note,
        counted(it.hours, "hour"),
        it.unserved_hours,
        it.free_hours,
        it.constant_fleet.in_words(),
        sum(it.constant_fleet.cost),
    )
}

fn rows(bill: &Cost) -> String {
    let has_before = bill.rows.iter().any(|it| it.month_before.is_some());
    let mut header = vec![
        bill.by.to_string(),
        "cost".into(),
        "hours".into(),
        "not serving".into(),
    ];
    if has_before {
        header.extend(bill.same_days.iter().map(|it| it.in_month(bill.month)));
        header.extend([bill.compared_with(), "change".into()]);
    }
    let row = |it: &Row| {
        let mut cells = vec![
            it.name.clone(),
            sum(it.cost),
            it.hours.to_string(),
            format!("{:.1}", it.unserved_hours),
        ];
        if has_before {
            let compared = if bill.same_days.is_some() {
                it.same_days
            } else {
                it.cost
            };
            let change = compared
                .zip(it.month_before)
                .map(|(now, before)| format!("{:+.2}", now - before));
            cells.extend(bill.same_days.iter().map(|_| sum(compared)));
            cells.extend([sum(it.month_before), change.unwrap_or_default()]);
        }
        cells
    };
    let header: Vec<String> = header.iter().map(|it| it.to_uppercase()).collect();
    let header: Vec<&str> = header.iter().map(String::as_str).collect();
    table(&header, bill.rows.iter().map(row))
}
