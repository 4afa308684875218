//! What the dashboard and the reports share. `maud` escapes every text that is put into a page.

pub mod chart;
pub mod report;

use maud::{DOCTYPE, Markup, html};

use crate::comparison::Comparison;

pub const STYLE: &str = include_str!("style.css");

pub fn page(title: &str, head: Markup, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Tidemark" }
                (head)
            }
            body { (body) }
        }
    }
}

/// A headline figure.
pub fn tile(label: &str, value: &str, detail: &str) -> Markup {
    html! { div.tile { div.label { (label) } div.value { (value) } div.detail { (detail) } } }
}

pub fn comparison(it: &Comparison) -> Markup {
    html! {
        div.scroll tabindex="0" {
            table.figures {
                thead { tr { td {} @for column in &it.columns { th scope="col" { (column) } } } }
                tbody {
                    @for (label, cells) in &it.rows {
                        tr { th scope="row" { (label) } @for cell in cells { td { (cell) } } }
                    }
                }
            }
        }
    }
}

pub fn notes(notes: &[String]) -> Markup {
    html! { ul.notes { @for note in notes { li { (note) } } } }
}
