//! Badges, times and sums, shown the same way on every page.

use maud::{Markup, html};
use tidemark_events::{Minute, Mode};
use tidemark_query::overview::Overview;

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

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

/// A message that the command line shares, with what it puts in backticks set as code.
pub fn prose(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub fn notices(group: &Overview) -> Markup {
    notice_list(group.notices())
}

pub fn notice_list(notices: Vec<(&'static str, String)>) -> Markup {
    let tone = |label| match label {
        "Warning" | "Stale" => "bad",
        "Held back" | "Blocked" | "Advice" => "warn",
        _ => "other",
    };
    html! { ul.notices { @for (label, text) in notices { li { span.badge.(tone(label)) { (label) } span { (prose(&text)) } } } } }
}
