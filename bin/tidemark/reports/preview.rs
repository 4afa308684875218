//! A preview on the load in the log, and before that on what a report has fetched.

use tidemark_actors::kept_history;
use tidemark_backtest::outlook::{PREVIEW_DAYS, Preview};
use tidemark_engine::Group;
use tidemark_events::PastLoad;
use tidemark_query::audit::Unanswered;
use tidemark_query::recorded;
use tidemark_query::words::list;
use tidemark_store::Log;

use super::comparison::{period, range};
use super::{Headline, dearer};

pub fn of(
    log: &dyn Log,
    data_dir: Option<&std::path::Path>,
    group: &Group,
    changed: &Group,
) -> Result<Preview, Unanswered> {
    let (name, until) = (group.name(), group.at.minute());
    let from = until + 1 - PREVIEW_DAYS * 1440;
    let fetched = match data_dir {
        Some(folder) => kept_history(group, folder, from, until),
        None => PastLoad::blank(from, until),
    };
    let past = recorded::load(log, name, fetched)?
        .load
        .trimmed(group.settings());
    let none = || {
        Unanswered::NotInLog(format!(
            "the log has no load of {name} yet; `tidemark report {name}` fetches Hetzner's"
        ))
    };
    Ok(Preview::of(group, changed, &past.ok_or_else(none)?))
}

pub fn headline(it: &Preview) -> Headline {
    let changes = match &*it.effect.changes {
        [] => "the same again".into(),
        changes => list(changes.iter().map(|it| it.sentence()), "and"),
    };
    Headline {
        compared: format!(
            "The current settings of {} against a change: {changes}. Both ran on its load of {}.",
            it.group,
            period(it.from, it.minutes)
        ),
        outcome: outcome(it),
        warnings: it.warnings.clone(),
    }
}

fn outcome(it: &Preview) -> String {
    if it.is_blind {
        return format!(
            "The simulation cannot see what the change of {} would do, so it has no figures for it.",
            list(&it.unseen, "and")
        );
    }
    if it.proposed.cost.is_none() && it.saved.cost.is_some() {
        return "The servers that the change asks for have no price, so it has no cost to compare. \
                Its other figures hold only if such servers can be created."
            .into();
    }
    format!(
        "The change would have cost {}. Overloaded minutes: {} with it, {} without.",
        dearer(it.cost_change, it.currency.as_deref()),
        range(it.proposed.overloaded_minutes),
        range(it.saved.overloaded_minutes),
    )
}
