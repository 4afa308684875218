//! A preview on the load in the log, for the command, the route and the dashboard.

use tidemark_actors::audit::Unanswered;
use tidemark_engine::Group;
use tidemark_engine::past::Past;
use tidemark_events::Settings;
use tidemark_sim::model::outlook::{PREVIEW_DAYS, Preview};
use tidemark_store::Log;

pub fn of(log: &dyn Log, group: &Group, proposed: Settings) -> Result<Preview, Unanswered> {
    let (name, until) = (group.name(), group.at.minute());
    let past =
        tidemark_actors::recorded::load(log, name, Past::blank(until + 1 - PREVIEW_DAYS * 1440, until))?.trimmed();
    let none = || {
        Unanswered::NotInLog(format!(
            "the log has no load of {name} yet; `tidemark report {name}` uses Hetzner's history"
        ))
    };
    Ok(Preview::of(group, proposed, &past.ok_or_else(none)?))
}
