//! A group's timeline, with a filter and pages.

use maud::{Markup, html};
use serde::Deserialize;
use tidemark_events::Seq;
use tidemark_query::timeline::{Entry, Timeline};

use super::field::Field;
use super::prose::prose;
use super::{labels, query};

const ENTRIES_SHOWN: usize = 100;
const CHOICES: [&str; 3] = ["everything", "decisions", "warnings"];

/// The overview's address.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct View {
    pub range: String,
    show: String,
    find: String,
    /// Only entries before this event.
    before: Option<Seq>,
}

impl View {
    pub fn link(&self, range: &str, before: Option<Seq>) -> String {
        let before = before.map(|it| it.to_string()).unwrap_or_default();
        let pairs = [
            ("range", range),
            ("show", &self.show),
            ("find", &self.find),
            ("before", &before),
        ];
        format!(
            "?{}",
            query(pairs.into_iter().filter(|it| !it.1.is_empty()))
        )
    }

    fn admits(&self, entry: &Entry) -> bool {
        let is_of_its_kind = match &*self.show {
            "decisions" => matches!(
                entry.kind,
                "decided" | "queue_decided" | "order_given" | "settings_changed"
            ),
            "warnings" => entry.trouble || entry.next_step.is_some(),
            _ => true,
        };
        let line = format!("{} {}", labels::when(entry.at.minute()), entry.sentence());
        is_of_its_kind && mentions(&line.to_lowercase(), &self.find.trim().to_lowercase())
    }
}

/// A number must match whole: `web-4` is not `web-41`, nor `2 dec` `22 dec`.
fn mentions(line: &str, wanted: &str) -> bool {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let joins = |left: &str, right: &str| left.ends_with(is_digit) && right.starts_with(is_digit);
    line.match_indices(wanted)
        .any(|(at, _)| !joins(&line[..at], wanted) && !joins(wanted, &line[at + wanted.len()..]))
}

pub fn filter(view: &View, range: &str) -> Markup {
    html! { form.inline action="#timeline" {
        input type="hidden" name="range" value=(range);
        (Field { name: "show", label: "Show", value: &view.show, choices: &CHOICES, ..Field::default() })
        (Field { name: "find", label: "Containing", value: &view.find, placeholder: "a server, or 22 Dec", ..Field::default() })
        button { "Filter" }
    } }
}

pub fn entries(timeline: &Timeline, view: &View, range: &str) -> Markup {
    let all: Vec<&Entry> = timeline
        .entries
        .iter()
        .rev()
        .filter(|it| view.admits(it))
        .collect();
    let newer = match view.before {
        Some(before) => all
            .iter()
            .rposition(|it| it.seq >= Some(before))
            .map_or(0, |last| last + 1),
        None => 0,
    };
    let shown = &all[newer..all.len().min(newer + ENTRIES_SHOWN)];
    let oldest = shown
        .iter()
        .rev()
        .find_map(|it| it.seq)
        .filter(|_| newer + shown.len() < all.len());
    html! {
        @if shown.is_empty() { p.soft { "Nothing of that kind happened in this period. To look further back, choose a longer one above the charts." } } @else {
            ol.timeline.scroll.long #entries tabindex="0" { @for it in shown { (entry(it, &timeline.group)) } }
        }
        @if shown.len() < all.len() {
            p.buttons {
                span.detail { (newer + 1) " to " (newer + shown.len()) " of " (all.len()) ", newest first" }
                @if newer > 0 { a href={ (view.link(range, None)) "#timeline" } { "Newest" } }
                @if oldest.is_some() { a rel="next" href={ (view.link(range, oldest)) "#timeline" } { "Older" } }
            }
        }
    }
}

/// A server's coming and going leads to the decision behind it, and its failure to its own minute.
fn entry(it: &Entry, group: &str) -> Markup {
    let minute = it.at.minute();
    html! { li.trouble[it.trouble] {
        a href=(labels::explain_link(group, it.decided_in.filter(|_| !it.trouble).unwrap_or(minute))) { (labels::when(minute)) }
        span { (prose(&it.sentence(), group)) }
    } }
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn a_filter_matches_whole_numbers() {
        let line = "22 dec 10:00 web-209f-41 has failed";
        for wanted in ["", "22 dec", "web-209f-41", "web-209f", "fail"] {
            assert!(mentions(line, wanted), "{wanted}");
        }
        for wanted in ["2 dec", "web-209f-4"] {
            assert!(!mentions(line, wanted), "{wanted}");
        }
    }
}
