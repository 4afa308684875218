use anyhow::Result;
use clap::Args;
use tidemark_backtest::outlook;
use tidemark_query::effect::with_settings;
use tidemark_query::replay;
use tidemark_settings::change::{self, Request};

use super::assignment::{self, Assignment};
use super::page::PageFlag;
use super::source::{self, Source, asked};
use super::{Common, output};
use crate::html::Tile;
use crate::html::report::{Charted, Document};
use crate::reports::comparison::{Comparison, money, range};
use crate::reports::{dearer, preview};

/// Compare a change of settings with the saved ones, on up to 14 days of recorded load
#[derive(Args)]
#[command(after_help = "Example: tidemark preview web --set preset=auto --set max=10")]
pub struct Preview {
    group: String,
    /// A change to try. Nothing is saved
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<Assignment>,
    #[command(flatten)]
    page: PageFlag,
}

impl Preview {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        super::page::spare(&common.config, &[self.page.path()])?;
        let place = super::place::Place::of(common)?;
        let log = Source::at(&place)?.log;
        let data_dir = place.config().map(|it| &*it.data_dir);
        let state = replay::state(&*log, None)?;
        let group = source::group(&state, &self.group)?;
        let request = Request::Patch(assignment::patch(&self.settings));
        let (settings, keys) = change::propose(group, &request).map_err(assignment::refusal)?;
        let changed = with_settings(group, settings, keys);
        let preview = asked(preview::of(&*log, data_dir, group, &changed))?;
        self.page.write(|| document(&preview))?;
        Ok(common.print(&preview, text)?)
    }
}

fn text(it: &outlook::Preview) -> String {
    let headline = preview::headline(it);
    format!(
        "{}{}\n{}",
        output::headline(&headline),
        output::labelled("At once", &it.effect.today),
        output::compared(
            &Comparison::of_preview(it),
            &headline.other_notes(&it.notes)
        )
    )
}

fn document(it: &outlook::Preview) -> Document<'_> {
    let (currency, before, after) = (it.currency.as_deref(), &it.saved, &it.proposed);
    let now = |figure: String| format!("with the current settings: {figure}");
    let costs = format!(
        "{} in place of {}",
        money(after.cost, currency, false),
        money(before.cost, currency, false)
    );
    let currency_of_charts = currency.filter(|_| before.cost.and(after.cost).is_some());
    let has_prices = currency_of_charts.is_some();
    let document = Document {
        title: format!("A change of settings for {}", it.group),
        headline: preview::headline(it),
        tiles: vec![
            Tile::new("Cost", dearer(it.cost_change, currency), costs),
            Tile::new(
                "Overloaded minutes",
                range(after.overloaded_minutes),
                now(range(before.overloaded_minutes)),
            ),
            Tile::new(
                "Servers at the peak",
                range(after.peak_size),
                now(range(before.peak_size)),
            ),
        ],
        run: Charted::whole("Proposed", &after.run, has_prices),
        others: vec![Charted::whole("Current", &before.run, has_prices)],
        currency: currency_of_charts,
        figures: Comparison::of_preview(it),
        info: vec![("At once", it.effect.today.join(" "))],
        notes: &it.notes,
    };
    match it.is_blind {
        true => Document {
            tiles: Vec::new(),
            run: Charted::whole("Current", &before.run, has_prices),
            others: Vec::new(),
            ..document
        },
        false => document,
    }
}
