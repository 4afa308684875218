//! What the rest of the engine asks of a server, beside [`Member::is_capacity`].

use tidemark_events::{Health, Hook};

use super::ownership;
use super::routing::Route;
use super::state::{Member, Setup, StageName};

/// Whether the server takes a share of the group's traffic or jobs, even if it does not count
/// toward the group's size.
pub fn bears_load(setup: &Setup, member: &Member) -> bool {
    let Some(seen) = member.seen().filter(|_| Route::reaches(setup, member)) else {
        return false;
    };
    member.leaving().is_none_or(|leaving| {
        // With no route to take the server off, it fetches work until it is asked to stop.
        let takes_work = Route::exists(setup) || leaving.jobs.is_none();
        takes_work && seen.health == Health::Healthy && !leaving.cause.is_failure()
    })
}

/// Whether the server is leaving and could be taken back. A server that was asked to stop cannot
/// be, unless a `before_serve` hook can undo its `before_remove`.
pub fn may_come_back(setup: &Setup, member: &Member) -> bool {
    member.leaving().is_some_and(|leaving| {
        leaving.cause.is_surplus()
            && !leaving.is_past_return()
            && (!leaving.told.by_hook || setup.hooks.contains(&Hook::BeforeServe))
            && member.is_running()
            && ownership::owns(setup, member)
    })
}

/// Whether the server has passed its hooks and its `ready` probe. With no route, only its health
/// shows that.
pub fn has_got_ready(setup: &Setup, member: &Member) -> bool {
    let has_joined = member.stage_name() == Some(StageName::Joining) && Route::exists(setup);
    member.is_own() || !member.is_on_its_way() || has_joined
}
