use anyhow::Result;
use clap::Args;
use tidemark_backtest::outlook;
use tidemark_query::replay;
use tidemark_settings::change::{self, Request};

use super::assignment::{self, Assignment};
use super::page::PageFlag;
use super::source::{self, Source, asked};
use super::{Common, output};
use crate::comparison::{self, Comparison};
use crate::html::Tile;
use crate::html::report::Document;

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
        let (proposed, _) = change::propose(group, &request).map_err(assignment::refusal)?;
        let preview = asked(crate::preview::of(&*log, data_dir, group, proposed))?;
        self.page.write(|| document(&preview))?;
        let period = comparison::period(preview.from, preview.minutes);
        Ok(common.print(&preview, |it| {
            format!(
                "{}: {period}\n\n{}",
                it.group,
                output::compared(&Comparison::of_preview(it), &it.notes)
            )
        })?)
    }
}

fn document(it: &outlook::Preview) -> Document<'_> {
    let figures = Comparison::of_preview(it);
    Document {
        title: format!("A change of settings for {}", it.group),
        period: comparison::period(it.from, it.minutes),
        lead: "The saved and the proposed settings on the load that was recorded. The charts show \
             the slow boot."
            .into(),
        tiles: Tile::of_rows(&figures, [0, 2, 3, 5]),
        run: ("Proposed", &it.proposed.run),
        others: vec![("Saved", &it.saved.run)],
        currency: it.currency.as_deref(),
        figures,
        info: Vec::new(),
        notes: &it.notes,
    }
}
