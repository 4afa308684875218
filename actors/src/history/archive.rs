//! A group's last 30 days, kept on disk, so that no minute is fetched twice.

use std::path::Path;

use serde::{Deserialize, Serialize};
use tidemark_engine::Group;
use tidemark_events::PastLoad;
use tidemark_events::{Minute, Series};
use tidemark_hetzner::calls::Measured;
use tidemark_hetzner::{Error, Handling};
use tidemark_store::{format, replace_file};

use super::Source;
use crate::budget::{Budget, Purpose};
use crate::stock;
use tidemark_backtest::report::Gathered;
use tidemark_hetzner::calls;

/// As long as Hetzner keeps metrics.
const KEPT_DAYS: u32 = 30;
const CALLS_PER_STEP: usize = 24;

/// The next piece of work. A run repeats steps until it is done, so that it can show progress.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub until: Minute,
    pub source: usize,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fetched {
    Partly {
        next: Step,
        percent: u32,
    },
    /// The same step is to be tried again after a pause.
    NoBudget,
    Failed {
        cause: String,
        may_pass: bool,
    },
    Whole(Box<Gathered>),
}

impl From<Error> for Fetched {
    fn from(error: Error) -> Self {
        match error.handling() {
            handling if handling == Handling::RateLimited || error == Error::NoBudget => {
                Self::NoBudget
            }
            handling => Self::Failed {
                cause: error.to_string(),
                may_pass: handling == Handling::Retry,
            },
        }
    }
}

pub(crate) async fn advance(
    budget: &Budget,
    group: &Group,
    data_dir: &Path,
    step: Step,
) -> Fetched {
    let (from, folder) = (step.until + 1 - KEPT_DAYS * 1440, folder(data_dir, group));
    let sources = Source::all(group, from);
    let Some((of, blank)) = sources.get(step.source) else {
        let stock = match budget.list(Purpose::History, calls::server_types()).await {
            Ok(offers) => stock::of(&offers, group, step.until.start()),
            Err(error) => return error.into(),
        };

        remove_others(&folder, &sources);
        let past = kept_history(group, data_dir, from, step.until);
        return Fetched::Whole(
            Gathered {
                past,
                servers: group.loaded_servers(),
                stock,
                logged: Vec::new(),
            }
            .into(),
        );
    };

    let mut source = kept(&folder, *of, blank);
    let outcome = source.extend(budget, *of, step.until, CALLS_PER_STEP).await;
    if let Err(error) =
        format::encode_cache(&source).and_then(|it| replace_file(&folder.join(file_name(*of)), &it))
    {
        return Fetched::Failed {
            cause: error.to_string(),
            may_pass: false,
        };
    }
    let share = (source.next.0 - from.0).clamp(0, (KEPT_DAYS * 1440).into()) as usize * 100
        / (KEPT_DAYS * 1440) as usize;
    let percent = ((step.source * 100 + share) / sources.len()) as u32;
    let next = Step {
        source: step.source + usize::from(source.next > step.until),
        ..step
    };
    outcome.map_or_else(Fetched::from, |()| Fetched::Partly { next, percent })
}

/// The history of these minutes that earlier runs have fetched. Makes no call.
pub fn kept_history(group: &Group, data_dir: &Path, from: Minute, until: Minute) -> PastLoad {
    let (folder, sources) = (folder(data_dir, group), Source::all(group, from));
    let series: Vec<Series> = sources
        .iter()
        .flat_map(|(of, blank)| kept(&folder, *of, blank).series)
        .collect();
    crate::history::past_load(&group.loaded_servers(), &series, from, until)
}

fn folder(data_dir: &Path, group: &Group) -> std::path::PathBuf {
    data_dir.join("history").join(&**group.name())
}

fn file_name(of: Measured) -> String {
    match of {
        Measured::Server(id) => format!("server-{id}"),
        Measured::LoadBalancer(id) => format!("load-balancer-{id}"),
    }
}

/// Reads a source's cache file. A file that is damaged, too old or for other metrics is ignored.
fn kept(folder: &Path, of: Measured, blank: &Source) -> Source {
    let stored = std::fs::read(folder.join(file_name(of)))
        .ok()
        .and_then(|it| format::decode_cache::<Source>(&it).ok());
    let metrics = |source: &Source| {
        source
            .series
            .iter()
            .map(|it| it.metric.clone())
            .collect::<Vec<_>>()
    };
    let mut source = stored
        .filter(|it| it.next >= blank.next && metrics(it) == metrics(blank))
        .unwrap_or(blank.clone());
    for series in &mut source.series {
        let expired = usize::try_from(blank.next.0 - series.from.0)
            .unwrap_or(0)
            .min(series.values.len());
        series.values.drain(..expired);
        series.from = series.from + expired as u32;
    }
    source
}

fn remove_others(folder: &Path, sources: &[(Measured, Source)]) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if sources
            .iter()
            .all(|(of, _)| entry.file_name() != *file_name(*of))
        {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
