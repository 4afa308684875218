//! What the dashboard and the reports share. `maud` escapes every text that is put into a page.

pub mod chart;
pub mod report;

use maud::{DOCTYPE, Markup, Render, html};

use crate::reports::Headline;
use crate::reports::comparison::Comparison;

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
pub struct Tile {
    label: String,
    value: String,
    detail: String,
}

impl Tile {
    pub fn new(label: impl ToString, value: impl ToString, detail: impl ToString) -> Self {
        Self {
            label: label.to_string(),
            value: value.to_string(),
            detail: detail.to_string(),
        }
    }
}

impl Render for Tile {
    fn render(&self) -> Markup {
        html! { div.tile { div.label { (self.label) } div.value { (self.value) } div.detail { (self.detail) } } }
    }
}

impl Render for Headline {
    fn render(&self) -> Markup {
        html! {
            p.soft { (self.compared) }
            p.lead { b { (self.outcome) } }
            @for warning in &self.warnings { p.callout.bad role="note" { b { "Warning. " } (warning) } }
        }
    }
}

pub fn comparison(it: &Comparison) -> Markup {
    html! {
        div.scroll tabindex="0" {
            table.figures {
                thead { tr { td {} @for column in &it.columns { th scope="col" { (column) } } } }
                tbody {
                    @for (label, cells) in &it.rows {
                        tr { th scope="row" { (label) } @for (cell, column) in cells.iter().zip(&it.columns) { td data-column=(column) { (cell) } } }
                    }
                }
            }
        }
    }
}

pub fn notes(notes: &[String]) -> Markup {
    html! { ul.notes { @for note in notes { li { (note) } } } }
}
