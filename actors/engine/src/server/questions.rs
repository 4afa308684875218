//! What the rest of the engine asks of a server, beside [`Member::is_capacity`].

use super::ownership;
use super::routing::Route;
use super::state::{Member, Setup};

/// Whether a share of the group's traffic or jobs falls on it.
pub fn bears_load(setup: &Setup, member: &Member) -> bool {
    member.seen().is_some_and(|it| Route::reaches(setup, it))
}

/// Whether it is leaving, and could serve again.
pub fn may_come_back(setup: &Setup, member: &Member) -> bool {
    member.leaving().is_some_and(|leaving| {
        leaving.cause.is_surplus()
            && !leaving.is_past_return()
            && member.is_running()
            && ownership::owns(setup, member)
    })
}
