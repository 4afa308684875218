//! Everything that Tidemark says of its log in plain words, so that each thing is said one way.

mod caps;
mod decision;
pub mod drill;
mod event;
mod forecast;
mod guards;
mod hooks;
pub mod orders;
pub(crate) mod queue;
mod reason;
mod removal;
mod request;
mod stops;
mod summary;
mod warning;
mod weight;
mod workers;

use std::fmt::Display;

use tidemark_engine::UnknownBalancer;
use tidemark_engine::server::ownership::Obstacle;
use tidemark_events::{Amount, Event, GroupName, Metric, ServerName};

pub use caps::{cap_name, cap_test, hold_back};
pub use decision::{action, added, decision, decision_in_brief, headroom_test, skip};
pub(crate) use decision::{rule_test, without_observed_pace};
pub(crate) use event::created_in_exchange;
pub use event::sentence;
pub(crate) use forecast::forecast;
pub(crate) use guards::growth_guards;
pub use guards::{shares, shrink_guards};
pub use hooks::{hook_exit, hook_wait, route_failure};
pub use reason::{failed_deploy, reason};
pub use removal::removal;
pub use stops::stops;
pub(crate) use stops::unmeasured;
pub use summary::{allowance, summary};
pub use tidemark_settings::suggest::suggestion;
pub use warning::{
    above_max, auto_deleted_ips, file_conflict, firewalls_restored, intervals, unusable, warning,
};
pub use weight::{is_noteworthy, is_trouble};
pub use workers::{off_hours, what_wakes, work, work_of};

/// "1 server", "2 servers".
pub fn counted(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    let ending = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// "a", "a and b", "a, b and c".
pub fn list(items: impl IntoIterator<Item = impl Display>, joint: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {joint} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// The items, or their count where a list would be too long to read.
pub fn list_or_count(items: &[impl Display], noun: &str) -> String {
    match items.len() {
        0..=5 => list(items, "and"),
        many => counted(many, noun),
    }
}

/// "2 servers (a and b)".
pub fn servers_by_name(names: &[ServerName]) -> String {
    format!(
        "{} ({})",
        counted(names.len(), "server"),
        list(names, "and")
    )
}

/// "the firewall 401", "the firewalls 401 and 402".
pub fn firewalls(ids: &[u64]) -> String {
    let ending = if ids.len() == 1 { "" } else { "s" };
    format!("the firewall{ending} {}", list(ids, "and"))
}

/// An amount with its metric's unit.
pub fn figure(metric: &Metric, amount: Amount) -> String {
    let amount = rounded(amount);
    match metric {
        Metric::Cpu | Metric::Memory => format!("{amount}%"),
        Metric::Requests => format!("{amount}/s"),
        Metric::Network | Metric::Bandwidth => format!("{amount} MB/s"),
        Metric::Connections | Metric::Query(_) => amount.to_string(),
    }
}

pub fn no_such_group<'a>(typed: &str, known: impl IntoIterator<Item = &'a GroupName>) -> String {
    format!(
        "there is no group {typed:?}{}",
        suggestion(typed, known.into_iter().map(|name| &**name))
    )
}

/// Two decimals, but for small amounts.
pub fn rounded(amount: Amount) -> Amount {
    if amount < Amount::whole(10) {
        amount
    } else {
        Amount(amount.0.saturating_add(5) / 10 * 10)
    }
}

pub fn event_type(typed: &str) -> Result<&'static str, String> {
    let kinds = || Event::kinds().iter().copied();
    let wanted = typed.trim().to_lowercase().replace('-', "_");
    kinds().find(|kind| *kind == wanted).ok_or_else(|| {
        format!(
            "no event has the type {typed:?}{}",
            suggestion(typed, kinds())
        )
    })
}

pub fn unknown_balancer(UnknownBalancer { wanted, known }: &UnknownBalancer) -> String {
    let hint = suggestion(wanted, known.iter().map(String::as_str));
    format!("the project has no load balancer \"{wanted}\"{hint}")
}

/// Follows the server's name in a sentence.
pub fn obstacle(obstacle: Obstacle) -> &'static str {
    match obstacle {
        Obstacle::Relabelled => {
            "has lost Tidemark's labels, so it is never removed; restore them or delete it yourself"
        }
        Obstacle::Protected => {
            "is protected from deletion, so it stays until the protection is lifted"
        }
        Obstacle::Selected => {
            "matches a selector of the load balancer by labels that are not its template's, so it cannot be drained and stays"
        }
    }
}
