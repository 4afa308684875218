use anyhow::{Context, Result};
use clap::Args;
use tidemark_backtest::outlook::Range;
use tidemark_backtest::report::{PerServer, Report, Scenario};
use tidemark_query::words::{counted, list, rounded};

use super::page::PageFlag;
use super::{Common, history, output};
use crate::comparison::{self, Column, Comparison, money, range};
use crate::html::Tile;
use crate::html::report::Document;

/// Show what a group's policy would have done in the last 30 days. A read-only token is enough
#[derive(Args)]
#[command(after_help = "Example: tidemark report web --html report.html")]
pub struct ReportArgs {
    group: String,
    #[command(flatten)]
    page: PageFlag,
}

impl ReportArgs {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        super::page::spare(&common.config, &[self.page.path()])?;
        let (group, gathered) = history::gather(&self.group, common)?;
        let report = Report::of(&group, gathered)
            .context("Hetzner has no CPU readings of the group; does it have a running server?")?;
        self.page.write(|| document(&report))?;
        Ok(common.print(&report, text)?)
    }
}

fn text(it: &Report) -> String {
    let lines: String = lines(it)
        .into_iter()
        .map(|(label, text)| output::labelled(label, &[text]))
        .collect();
    let period = comparison::period(it.from, it.minutes);
    format!(
        "{}: {period}\n{}\n\n{lines}\n{}",
        it.group,
        lead(it),
        output::compared(&figures(it), &it.notes)
    )
}

fn lead(it: &Report) -> String {
    let (before, after) = (&it.as_it_was, &it.with_tidemark);
    let outcome = |scenario: &Scenario| {
        let (change, overloaded) = (
            dearer(scenario.cost_change, it.currency.as_deref()),
            range(scenario.outlook.overloaded_minutes),
        );
        format!(
            "would have cost {change}, with {}",
            counted(overloaded, "overloaded minute")
        )
    };
    let handed_over = it.handed_over.as_ref().map(|it| {
        format!(
            " Had only {} been your own, it {}.",
            counted(it.own_servers, "server"),
            outcome(it)
        )
    });
    format!(
        "The group had at most {}, and was past its scale-out threshold for {}. With Tidemark it \
         would have peaked at {}, and {}.{}{}",
        counted(before.peak_size, "server"),
        counted(before.minutes_over_threshold, "minute"),
        range(after.outlook.peak_size),
        outcome(after),
        handed_over.unwrap_or_default(),
        constant_fleet(it),
    )
}

fn constant_fleet(it: &Report) -> String {
    let (fleet, Some(currency)) = (it.constant_fleet, &it.currency) else {
        return String::new();
    };
    match fleet.is_cheaper {
        true => format!(
            " A constant fleet of {} would have been cheaper than that, at {:.2} {currency}, and no more often overloaded.",
            counted(fleet.servers, "server"),
            fleet.cost
        ),
        false => String::new(),
    }
}

fn dearer(change: Range<f64>, currency: Option<&str>) -> String {
    match (change.low, change.high) {
        (0.0, 0.0) => "the same".into(),
        (_, ..=0.0) => {
            format!(
                "{} less",
                money(
                    Range {
                        low: change.high.abs(),
                        high: change.low.abs()
                    },
                    currency,
                    false
                )
            )
        }
        (0.0.., _) => format!("{} more", money(change, currency, false)),
        _ => format!("about the same ({})", money(change, currency, true)),
    }
}

fn lines(it: &Report) -> Vec<(&'static str, String)> {
    let per_server = |it: &Option<PerServer>, unit: &str| {
        it.as_ref().map_or("Not measured".into(), |it| {
            format!(
                "Usually {}{unit} per server, at most {}",
                rounded(it.usual),
                rounded(it.highest)
            )
        })
    };
    let saturated = match it.saturated_days.len() {
        0 => "Never saturated".into(),
        days => format!(
            "Saturated on {}: {}",
            counted(days, "day"),
            list(&it.saturated_days, "and")
        ),
    };
    let stock = if it.stock.is_empty() {
        "no seed or template names a type".into()
    } else {
        list(it.stock.iter().map(|it| &it.text), "and")
    };
    vec![
        ("Policy", it.policy.clone()),
        ("CPU", saturated),
        ("Requests", per_server(&it.requests_per_server, " a second")),
        (
            "Connections",
            per_server(&it.connections_per_server, " open"),
        ),
        ("Stock", stock),
    ]
}

fn figures(it: &Report) -> Comparison {
    let (before, currency) = (&it.as_it_was, it.currency.as_deref());
    let as_it_was = vec![
        ("Your own servers", it.with_tidemark.own_servers.to_string()),
        ("Peak size", before.peak_size.to_string()),
        ("Usual size", before.usual_size.to_string()),
        ("Server hours", before.server_hours.to_string()),
        (
            "Cost",
            money(
                Range {
                    low: before.cost,
                    high: before.cost,
                },
                currency,
                false,
            ),
        ),
        (
            "Minutes over the threshold",
            before.minutes_over_threshold.to_string(),
        ),
    ];
    let column = |it: &Scenario| -> Column {
        let own = [("Your own servers", it.own_servers.to_string())];
        let change = [
            ("Servers short at the peak", range(it.capacity_shortfall)),
            ("Change in cost", money(it.cost_change, currency, true)),
        ];
        own.into_iter()
            .chain(comparison::outlook(&it.outlook, currency))
            .chain(change)
            .collect()
    };
    let columns = [
        ("As it was", as_it_was),
        ("With Tidemark", column(&it.with_tidemark)),
    ];
    Comparison::of(
        columns
            .into_iter()
            .chain(
                it.handed_over
                    .as_ref()
                    .map(|it| ("Fewer of your own", column(it))),
            )
            .collect(),
    )
}

fn document(it: &Report) -> Document<'_> {
    let (before, after, currency) = (&it.as_it_was, &it.with_tidemark, it.currency.as_deref());
    let handed_over = it
        .handed_over
        .as_ref()
        .map(|it| ("Fewer of your own", &it.outlook.run));
    let cost = |label: &str, it: &Scenario| {
        let detail = format!(
            "from {:.2}, with {} of your own",
            before.cost,
            counted(it.own_servers, "server")
        );
        Tile::new(label, dearer(it.cost_change, currency), detail)
    };
    let shortfall = format!(
        "it had {}, so {} short",
        before.peak_size,
        range(after.capacity_shortfall)
    );
    let saturated = format!("{} in all", counted(before.saturated_minutes, "minute"));
    let tiles = [
        Tile::new(
            "Fleet at the peak",
            format!("{} servers", range(after.outlook.peak_size)),
            shortfall,
        ),
        Tile::new("Days of saturated CPU", it.saturated_days.len(), saturated),
        cost("Cost", after),
    ];
    Document {
        title: format!("What autoscaling would have done for {}", it.group),
        period: comparison::period(it.from, it.minutes),
        lead: lead(it),
        tiles: tiles
            .into_iter()
            .chain(
                it.handed_over
                    .as_ref()
                    .map(|it| cost("Cost with fewer of your own", it)),
            )
            .collect(),
        run: ("With Tidemark", &after.outlook.run),
        others: [("As it was", &before.run)]
            .into_iter()
            .chain(handed_over)
            .collect(),
        currency,
        figures: figures(it),
        info: lines(it),
        notes: &it.notes,
    }
}
