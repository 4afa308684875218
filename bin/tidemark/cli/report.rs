use anyhow::{Context, Result};
use clap::Args;
use tidemark_backtest::outlook::Range;
use tidemark_backtest::report::{PerServer, Report, Scenario};
use tidemark_query::words::{counted, list, rounded};

use super::page::PageFlag;
use super::{Common, history, output};
use crate::html::Tile;
use crate::html::report::{Charted, Document};
use crate::reports::comparison::{self, Column, Comparison, money, range};
use crate::reports::{Headline, dearer};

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
    let headline = headline(it);
    format!(
        "{}\n{lines}\n{}",
        output::headline(&headline),
        output::compared(&figures(it), &headline.other_notes(&it.notes))
    )
}

fn headline(it: &Report) -> Headline {
    let outcome = |scenario: &Scenario| {
        let overloaded = counted(
            range(scenario.outlook.overloaded_minutes),
            "overloaded minute",
        );
        format!(
            "would have cost {}, with {overloaded}",
            dearer(scenario.cost_change, it.currency.as_deref())
        )
    };
    let handed_over = it.handed_over.as_ref().map(|it| {
        format!(
            " Had only {} been your own, it {}.",
            counted(it.own_servers, "server"),
            outcome(it)
        )
    });
    Headline {
        compared: format!(
            "The group {} as it was, with at most {}, against the same load under Tidemark: {}.",
            it.group,
            counted(it.as_it_was.peak_size, "server"),
            comparison::period(it.from, it.minutes)
        ),
        outcome: format!(
            "With Tidemark it {} in place of {}.{}{}",
            outcome(&it.with_tidemark),
            it.as_it_was.overloaded_minutes,
            handed_over.unwrap_or_default(),
            constant_fleet(it),
        ),
        warnings: it.warnings.clone(),
    }
}

fn constant_fleet(it: &Report) -> String {
    let (Some(fleet), Some(currency)) = (it.constant_fleet, &it.currency) else {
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
        days @ 6.. => format!("Saturated on {}", counted(days, "day")),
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
    let cost = |cost| money(cost, it.currency.as_deref(), false);
    let at_first = format!(
        "{} with the first choice",
        cost(it.with_tidemark.outlook.cost)
    );
    let prices = match &it.at_the_dearest {
        Some(dearest) => format!(
            "{at_first}, and {} had only {} been in stock",
            cost(Some(dearest.cost)),
            dearest.server_type
        ),
        None => format!("{at_first}; no fallback costs more"),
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
        ("Prices", prices),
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
            money(before.cost.map(Range::exactly), currency, false),
        ),
        (
            "Minutes over the threshold",
            before.minutes_over_threshold.to_string(),
        ),
        ("Overloaded minutes", before.overloaded_minutes.to_string()),
        (
            "Servers short in the worst minute",
            before.servers_short.to_string(),
        ),
    ];
    let column = |it: &Scenario| -> Column {
        let own = [("Your own servers", it.own_servers.to_string())];
        let change = [
            ("More servers at the peak", range(it.capacity_shortfall)),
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
    let currency_of_charts = currency.filter(|_| after.cost_change.is_some());
    let charted = |label, run| Charted::whole(label, run, currency_of_charts.is_some());
    let cost = |label: &str, it: &Scenario| {
        let detail = format!(
            "from {}, with {} of your own",
            money(before.cost.map(Range::exactly), currency, false),
            counted(it.own_servers, "server")
        );
        Tile::new(label, dearer(it.cost_change, currency), detail)
    };
    let was = |figure: u32| format!("as it was: {figure}");
    let mut tiles = vec![
        cost("Cost", after),
        Tile::new(
            "Overloaded minutes",
            range(after.outlook.overloaded_minutes),
            was(before.overloaded_minutes),
        ),
        Tile::new(
            "Servers at the peak",
            range(after.outlook.peak_size),
            was(before.peak_size),
        ),
    ];
    let mut others = vec![charted("As it was", &before.run)];
    if let Some(handed_over) = &it.handed_over {
        tiles.push(cost("Cost with fewer of your own", handed_over));
        others.push(charted("Fewer of your own", &handed_over.outlook.run));
    }
    Document {
        title: format!("What autoscaling would have done for {}", it.group),
        headline: headline(it),
        tiles,
        run: charted("With Tidemark", &after.outlook.run),
        others,
        currency: currency_of_charts,
        figures: figures(it),
        info: lines(it),
        notes: &it.notes,
    }
}
