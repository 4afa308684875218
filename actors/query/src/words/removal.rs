//! Why a server is removed.

use tidemark_events::{Removal, RemoveCause};

use super::counted;

pub(super) fn cause(cause: RemoveCause) -> &'static str {
    match cause {
        RemoveCause::ScaleIn => "the load no longer needs it",
        RemoveCause::AboveMax => "the group is above its max",
        RemoveCause::Ordered => "a smaller size was ordered",
        RemoveCause::Failed => "it stayed unhealthy",
        RemoveCause::NotReady => "it did not become healthy in time",
        RemoveCause::StartFailed => "it did not start",
        RemoveCause::Renewed => "its replacement is serving",
        RemoveCause::Exchanged => "a cheaper server serves in its place",
        RemoveCause::Drilled => "its drill is over",
        RemoveCause::Retired => "the group is being retired",
        RemoveCause::OffHours => "the group is in its off hours",
        RemoveCause::Finished => "it has finished, and switched itself off",
    }
}

/// Why this server, and not another.
/// `among_the_idle` where `busy` spared the others.
pub fn removal(removal: &Removal, among_the_idle: bool) -> String {
    let idle = if among_the_idle { "idle " } else { "" };
    if let Some((own, cheapest)) = removal.dearest.filter(|_| !removal.outdated) {
        return format!(
            "{}: {}; chosen as the dearest: it would cost {own} until the month ends, and the cheapest {cheapest}",
            removal.server,
            cause(removal.cause)
        );
    }
    let was_chosen = removal.cause.is_surplus() && removal.cause != RemoveCause::Exchanged;
    let choice = match (removal.paid_until.filter(|_| was_chosen), &removal.fullest) {
        (None, _) => String::new(),
        (Some(_), _) if removal.outdated => "; chosen because it is outdated".to_owned(),
        (Some(_), _) if removal.is_old => {
            "; chosen as the youngest that may go, since the oldest stay for the monthly price"
                .to_owned()
        }
        (Some(end), Some(location)) => format!(
            "; chosen because {location} has more servers than another location, and its paid \
             hour ends soonest there (paid until {})",
            end.minute().clock()
        ),
        (Some(end), None) => format!(
            "; chosen because, of the {idle}managed servers with time left to drain, its paid hour ends \
             soonest (paid until {})",
            end.minute().clock()
        ),
    };
    let spared = match removal.spared {
        0 => String::new(),
        _ if removal.is_old || removal.outdated => String::new(),
        servers => format!(
            ", sparing the oldest {} for the monthly price",
            counted(servers, "server")
        ),
    };
    format!(
        "{}: {}{}{choice}{spared}",
        removal.server,
        cause(removal.cause),
        waited_for(removal)
    )
}

pub(super) fn waited_for(removal: &Removal) -> String {
    removal
        .waited_for
        .as_ref()
        .map(|answer| format!(" ({answer})"))
        .unwrap_or_default()
}
