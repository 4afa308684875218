//! A form's inputs.

use maud::{Markup, Render, html};

/// One input with its label. A problem marks it.
#[derive(Default)]
pub struct Field<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub label: &'a str,
    pub value: &'a str,
    pub placeholder: &'a str,
    pub choices: &'a [&'a str],
    pub is_long: bool,
    pub problem: Option<String>,
}

impl Render for Field<'_> {
    fn render(&self) -> Markup {
        let Self {
            id,
            name,
            label,
            value,
            placeholder,
            ..
        } = *self;
        let (invalid, described) = (
            self.problem.as_ref().map(|_| "true"),
            self.problem.as_ref().map(|_| format!("{id}-problem")),
        );
        html! {
            div.field.whole[self.is_long] {
                label for=(id) { (label) }
                @if self.is_long {
                    textarea id=(id) name=(name) rows="2" placeholder=(placeholder) spellcheck="false" aria-invalid=[invalid] aria-describedby=[&described] { (value) }
                } @else if self.choices.is_empty() {
                    input id=(id) name=(name) value=(value) placeholder=(placeholder) autocapitalize="off" aria-invalid=[invalid] aria-describedby=[&described];
                } @else {
                    select id=(id) name=(name) aria-invalid=[invalid] aria-describedby=[&described] {
                        @for choice in self.choices { option value=(choice) selected[*choice == value] { (choice) } }
                    }
                }
                @if let Some(problem) = &self.problem { p.problem id=[&described] role="alert" { (super::labels::prose(problem)) } }
            }
        }
    }
}
