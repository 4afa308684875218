//! A preview on the load in the log, and before that on what a report has fetched.

use tidemark_actors::kept_history;
use tidemark_backtest::outlook::{PREVIEW_DAYS, Preview};
use tidemark_engine::Group;
use tidemark_events::{PastLoad, Settings};
use tidemark_query::audit::Unanswered;
use tidemark_query::recorded;
use tidemark_store::Log;

pub fn of(
    log: &dyn Log,
    data_dir: Option<&std::path::Path>,
    group: &Group,
    proposed: Settings,
) -> Result<Preview, Unanswered> {
    let (name, until) = (group.name(), group.at.minute());
    let from = until + 1 - PREVIEW_DAYS * 1440;
    let fetched = match data_dir {
        Some(folder) => kept_history(group, folder, from, until),
        None => PastLoad::blank(from, until),
    };
    let past = recorded::load(log, name, fetched)?.trimmed();
    let none = || {
        Unanswered::NotInLog(format!(
            "the log has no load of {name} yet; `tidemark report {name}` fetches Hetzner's"
        ))
    };
    Ok(Preview::of(group, proposed, &past.ok_or_else(none)?))
}
