//! One file that opens offline, for `--html`.

use maud::{Markup, PreEscaped, html};
use tidemark_backtest::Run;

use super::Tile;
use super::chart::{Chart, Key, Line, stretches};
use crate::comparison::Comparison;

pub struct Document<'a> {
    pub title: String,
    pub period: String,
    pub lead: String,
    pub tiles: Vec<Tile>,
    /// What the charts are about.
    pub run: (&'a str, &'a Run),
    /// What it is compared with.
    pub others: Vec<(&'a str, &'a Run)>,
    /// Without one, cost is drawn in billed hours.
    pub currency: Option<&'a str>,
    pub figures: Comparison,
    pub info: Vec<(&'static str, String)>,
    pub notes: &'a [String],
}

impl Document<'_> {
    pub fn render(&self) -> Markup {
        let head = html! { link rel="icon" href="data:,"; style { (PreEscaped(super::STYLE)) } };
        let body = html! {
            main {
                h1 { (self.title) }
                p.soft { (self.period) }
                p.lead { (self.lead) }
                div.tiles { @for tile in &self.tiles { (tile) } }
                section.card { @for chart in self.charts() { (chart) } }
                section.card { h2 { "Figures" } (super::comparison(&self.figures)) }
                section.card {
                    h2 { "How to read this" }
                    @for (label, text) in &self.info { p { b { (label) ". " } (text) } }
                    (super::notes(self.notes))
                }
            }
        };
        super::page(&self.title, head, body)
    }

    fn charts(&self) -> [Chart; 3] {
        let (label, run) = self.run;
        let runs = || {
            self.others
                .iter()
                .copied()
                .zip(["other", "good"])
                .chain([(self.run, "size")])
        };
        let chart = |title: String, lines| Chart {
            title,
            start: run.start,
            lines,
            ..Chart::default()
        };
        let sizes = |of: fn(&tidemark_backtest::Row) -> u32| {
            runs().map(move |((label, run), tone)| {
                Line::new(label, tone, run.rows.iter().map(|row| Some(of(row).into())))
            })
        };
        let load = Line::new("Load", "load", run.rows.iter().map(|row| row.demand));
        let overloaded = (
            Key(format!("Overloaded: {label}"), "bad brief"),
            stretches(run.rows.iter().map(|row| row.is_overloaded())),
        );
        let costs =
            runs().map(|((label, run), tone)| Line::new(label, tone, self.running_cost(run)));
        [
            Chart {
                bands: vec![overloaded],
                ..chart(
                    "Load against capacity, in servers".into(),
                    [load].into_iter().chain(sizes(|row| row.serving)).collect(),
                )
            },
            chart(
                "Servers paid for".into(),
                sizes(|row| row.existing).collect(),
            ),
            chart(
                format!(
                    "Cost so far, in {}",
                    self.currency.unwrap_or("billed hours")
                ),
                costs.collect(),
            ),
        ]
    }

    /// The whole cost, spread over the hours that were started.
    fn running_cost(&self, run: &Run) -> Vec<Option<f64>> {
        let hours: u32 = run.rows.iter().map(|row| row.hours_started).sum();
        let per_hour = self
            .currency
            .map_or(1.0, |_| run.cost / f64::from(hours.max(1)));
        let sums = run.rows.iter().scan(0, |sum, row| {
            *sum += row.hours_started;
            Some(Some(f64::from(*sum) * per_hour))
        });
        sums.collect()
    }
}
