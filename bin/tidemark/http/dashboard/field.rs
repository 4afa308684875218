//! A form's inputs.

use maud::{Markup, Render, html};

use super::prose::prose;

/// One input with its label. A problem marks it.
#[derive(Default)]
pub struct Field<'a> {
    /// The name, unless several forms of a page have that.
    pub id: Option<String>,
    pub name: &'a str,
    pub label: &'a str,
    pub hint: &'a str,
    pub value: &'a str,
    pub placeholder: &'a str,
    pub choices: &'a [&'a str],
    pub is_long: bool,
    pub problem: Option<String>,
}

impl Render for Field<'_> {
    fn render(&self) -> Markup {
        let Self {
            name,
            label,
            value,
            placeholder,
            ..
        } = *self;
        let id = self.id.as_deref().unwrap_or(name);
        let invalid = self.problem.as_ref().map(|_| "true");
        let described =
            (self.problem.is_some() || !self.hint.is_empty()).then(|| format!("{id}-about"));
        html! { div.field {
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
            @if let Some(problem) = &self.problem { p.problem id=[&described] role="alert" { (prose(problem, "")) } }
            @else if !self.hint.is_empty() { p.detail id=[&described] { (self.hint) } }
        } }
    }
}
