//! One file that opens offline, for `--html`.

use maud::{Markup, PreEscaped, html};
use tidemark_backtest::{Row, Run};
use tidemark_events::Minute;

use super::Tile;
use super::chart::{Chart, Key, Line, stretches};
use crate::reports::Headline;
use crate::reports::comparison::Comparison;

pub struct Document<'a> {
    pub title: String,
    pub headline: Headline,
    pub tiles: Vec<Tile>,
    /// What the charts are about.
    pub run: Charted<'a>,
    /// What it is compared with.
    pub others: Vec<Charted<'a>>,
    /// Without one, cost is in hours' worth.
    pub currency: Option<&'a str>,
    pub figures: Comparison,
    pub info: Vec<(&'static str, String)>,
    pub notes: &'a [String],
}

/// The minutes of a run that its figures are of.
pub struct Charted<'a> {
    label: &'a str,
    start: Minute,
    rows: &'a [Row],
    cost: f64,
}

impl<'a> Charted<'a> {
    pub fn whole(label: &'a str, run: &'a Run, has_prices: bool) -> Self {
        let in_hours = || run.score(0..run.rows.len()).bill;
        let cost = run.cost.filter(|_| has_prices).unwrap_or_else(in_hours);
        Self::last(label, run, run.rows.len(), cost)
    }

    pub fn last(label: &'a str, run: &'a Run, minutes: usize, cost: f64) -> Self {
        let skipped = run.rows.len().saturating_sub(minutes);
        Self {
            label,
            start: run.start + skipped as u32,
            rows: &run.rows[skipped..],
            cost,
        }
    }

    /// The whole cost, spread over the hours that were started.
    fn running_cost(&self) -> Vec<Option<f64>> {
        let hours: u32 = self.rows.iter().map(|row| row.hours_started).sum();
        let per_hour = self.cost / f64::from(hours.max(1));
        let sums = self.rows.iter().scan(0, |sum, row| {
            *sum += row.hours_started;
            Some(Some(f64::from(*sum) * per_hour))
        });
        sums.collect()
    }
}

impl Document<'_> {
    pub fn render(&self) -> Markup {
        let head = html! { link rel="icon" href="data:,"; style { (PreEscaped(super::STYLE)) } };
        let body = html! { main {
            h1 { (self.title) }
            div #headline { (self.headline) }
            div.tiles { @for tile in &self.tiles { (tile) } }
            section.card {
                p.detail { "Times are UTC. Where a figure has a range, the charts show the slow boot." }
                @for chart in self.charts() { (chart) }
            }
            section.card { h2 { "Figures" } (super::comparison(&self.figures)) }
            section.card {
                h2 { "How to read this" }
                @for (label, text) in &self.info { p { b { (label) ". " } (text) } }
                (super::notes(&self.headline.other_notes(self.notes)))
            }
        } };
        super::page(&self.title, head, body)
    }

    fn charts(&self) -> [Chart; 3] {
        let runs = || {
            self.others
                .iter()
                .zip(["other dashed", "good dotted"])
                .chain([(&self.run, "size")])
        };
        let chart = |title: String, lines| Chart {
            title,
            start: self.run.start,
            lines,
            ..Chart::default()
        };
        let sizes = |of: fn(&Row) -> u32| {
            runs().map(move |(run, tone)| {
                Line::new(
                    run.label,
                    tone,
                    run.rows.iter().map(|row| Some(of(row).into())),
                )
            })
        };
        let load = Line::new("Load", "load", self.run.rows.iter().map(|row| row.demand));
        let overloaded = (
            Key(format!("Overloaded: {}", self.run.label), "bad brief"),
            stretches(self.run.rows.iter().map(Row::is_overloaded)),
        );
        let costs = runs().map(|(run, tone)| Line::new(run.label, tone, run.running_cost()));
        [
            Chart {
                bands: vec![overloaded],
                clips_spikes: true,
                ..chart(
                    "Load against capacity, in servers".into(),
                    [load].into_iter().chain(sizes(|row| row.serving)).collect(),
                )
            },
            chart(
                "Servers paid for, booting and draining ones too".into(),
                sizes(|row| row.existing).collect(),
            ),
            chart(
                format!(
                    "Cost so far, in {}",
                    self.currency.unwrap_or("hours' worth")
                ),
                costs.collect(),
            ),
        ]
    }
}
