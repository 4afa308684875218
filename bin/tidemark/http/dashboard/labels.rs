//! Badges, times and sums, shown the same way on every page.

use maud::{Markup, html};
use tidemark_events::{Minute, Mode};
use tidemark_query::overview::Overview;

use super::prose::prose;

pub fn mode(mode: Mode) -> Markup {
    let tone = match mode {
        Mode::Live => "good",
        Mode::Observe => "other",
        Mode::Paused => "warn",
    };
    html! { span.badge.(tone) { (mode) } }
}

pub fn cost(group: &Overview) -> String {
    group
        .currency
        .as_ref()
        .map_or("not known yet".into(), |currency| {
            format!("{} {currency}", group.cost_this_month)
        })
}

pub fn when(minute: Minute) -> String {
    minute.start().utc().format("%-d %b %H:%M").to_string()
}

pub fn explain_link(group: &str, minute: Minute) -> String {
    format!("/groups/{group}/explain?at={}", minute.start())
}

/// For a sentence that begins with no name.
pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

pub fn notices(notices: &[(&str, String)], group: &str) -> Markup {
    let tone = |label: &str| match label {
        "Warning" => "bad",
        "Blocked" | "Advice" | "File" | "Above max" => "warn",
        _ => "other",
    };
    html! { ul.notices { @for (label, text) in notices {
        li { span.badge.(tone(label)) { (label) } span { (prose(text, group)) } }
    } } }
}

/// A link to that minute's explanation.
pub fn minute_link(group: &str, minute: Minute) -> Markup {
    html! { a href=(explain_link(group, minute)) { (when(minute)) " UTC" } }
}
