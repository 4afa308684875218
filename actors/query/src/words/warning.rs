//! Conditions that both an event and the overview tell of.

use std::fmt::Display;

use tidemark_engine::fleet::twin;
use tidemark_engine::load::polling::Intervals;
use tidemark_events::{ClockStep, FileConflict, Span, UnusablePlacement, Warning, WarningKind};

use super::{counted, list};

pub fn warning(warning: &Warning) -> String {
    match warning {
        Warning::ClockSkew { host_ahead_seconds } => {
            let side = if *host_ahead_seconds > 0 {
                "ahead of"
            } else {
                "behind"
            };
            format!(
                "the host's clock is {} {side} Hetzner's; Tidemark goes by Hetzner's",
                length(*host_ahead_seconds)
            )
        }
        Warning::BudgetSpent {
            remaining,
            limit,
            own_calls,
        } => {
            let cause = if *own_calls < limit.saturating_sub(*remaining) / 2 {
                "another tool is spending the project's API budget"
            } else {
                "the project's API budget is spent, mostly by Tidemark itself"
            };
            format!(
                "{cause}: {remaining} of {limit} calls are left, and Tidemark made {own_calls} of \
                 the spent calls. Metrics are not read on schedule until the budget refills"
            )
        }
        Warning::ReloadFailed { message } => {
            format!(
                "the configuration could not be reloaded, so the earlier one stays in force: \
                 {message}"
            )
        }
        Warning::AnotherController { reversals } => format!(
            "attaching or detaching was undone {reversals} times in {} minutes, so another \
             controller may be running on a copy of the data folder; nothing more is removed",
            twin::WITHIN_MINUTES
        ),
        Warning::BusyUnknown { servers, cause } => format!(
            "no job count is known for {}, which counts as busy{}: {cause}",
            list(servers, "or"),
            if servers.len() > 1 {
                "; the first error"
            } else {
                ""
            }
        ),
        Warning::MetricsLate { minutes } => format!(
            "Hetzner's metrics arrive {minutes} minutes late, so the group follows its load that much later"
        ),
        Warning::JobRunning { servers } => format!(
            "the removal of {} has waited for a job past drain_window, and is still waiting",
            list(servers, "and")
        ),
        Warning::WebhookFailing { names, cause } => {
            format!("calls to {} keep failing: {cause}", list(names, "and"))
        }
        Warning::FileDiffers { leader } => format!(
            "the leader at {leader} has an earlier file than the one in force, so the settings stay as they are; hooks, sources and webhooks come from the leader's file"
        ),
        Warning::ImageRolledBack { images } => {
            let each = images.iter().map(|it| {
                format!(
                    "the image {} failed to boot twice, so new servers use the earlier image {}",
                    it.failed, it.earlier
                )
            });
            list(each, "and")
        }
    }
}

pub(super) fn cleared(warning: WarningKind) -> &'static str {
    match warning {
        WarningKind::ClockSkew => "the host's clock agrees with Hetzner's again",
        WarningKind::BudgetSpent => "the API budget covers every read again",
        WarningKind::ReloadFailed => "the configuration was read without fault",
        WarningKind::AnotherController => {
            "removals resume, since `adopt` declared the other controller gone"
        }
        WarningKind::ImageRolledBack => "new servers use the newest image again",
        WarningKind::FileDiffers => "the leader's file is the one in force",
        WarningKind::BusyUnknown => "every server says whether it is busy",
        WarningKind::MetricsLate => "Hetzner's metrics are no longer unusually late",
        WarningKind::JobRunning => "no removal waits for a job past drain_window",
        WarningKind::WebhookFailing => "no webhook keeps failing any more",
    }
}

pub(super) fn clock_step(step: ClockStep) -> String {
    let direction = if step.seconds() < 0 {
        "back"
    } else {
        "forward"
    };
    format!(
        "the clock stepped {direction} by {}, from {}; drains, holds and freezes keep their length",
        length(step.seconds()),
        step.from
    )
}

fn length(seconds: i64) -> Span {
    Span(u32::try_from(seconds.unsigned_abs()).unwrap_or(u32::MAX))
}

/// Follows "server metrics are read".
pub fn intervals(intervals: Intervals) -> String {
    let every = |minutes| counted(minutes, "minute");
    let mut parts = vec![format!("every {}", every(intervals.servers))];
    if intervals.balancer > 1 {
        parts.push(format!(
            "load balancer metrics every {}",
            every(intervals.balancer)
        ));
    }
    if intervals.unread_balancer > 1 {
        parts.push(format!(
            "load balancer metrics that no rule reads every {}",
            every(intervals.unread_balancer)
        ));
    }
    list(parts, "and")
}

pub fn unusable(it: &UnusablePlacement) -> String {
    format!(
        "{} in {} is passed over: {}",
        it.server_type, it.location, it.problem
    )
}

pub fn auto_deleted_ips(addresses: &[String]) -> String {
    format!(
        "template.primary_ips: Hetzner would delete {} with a server, so no server gets it; switch its auto_delete off",
        list(addresses, "or")
    )
}

pub fn file_conflict(conflict: &FileConflict) -> String {
    format!(
        "the file's latest edits conflict with changes made through `tidemark set`, so the \
         settings in force stay: {}",
        list(&conflict.problems, "and")
    )
}

pub fn above_max(servers: &[impl Display]) -> String {
    format!(
        "{} will be removed, one a minute, to come down to the size that is allowed",
        list(servers, "and")
    )
}

pub fn firewalls_restored(server: &str, firewalls: &[u64]) -> String {
    format!(
        "someone detached {} from {server}, and Tidemark put it back",
        super::firewalls(firewalls)
    )
}
