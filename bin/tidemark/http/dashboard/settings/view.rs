//! The form, its preview, and the settings in force.

use maud::{Markup, html};
use strum::VariantNames;
use tidemark_events::{Mode, Preset};
use tidemark_query::overview::{Overview, settings_without};

use super::fields::{self, List, MORE, SECTIONS};
use super::form::shown;
use super::{Page, Previewed, REFRESH_PRESET, RESET};
use crate::http::dashboard::changes;
use crate::http::dashboard::field::Field;
use crate::http::dashboard::prose::prose;
use crate::reports::comparison::Comparison;
use crate::reports::preview::headline;

/// Without it the address keeps the `#schedules` of an added row, and the preview is out of view.
const WHOLE_PAGE: &str = "settings";

pub(super) fn page(it: &Page, group: &Overview) -> Markup {
    let more = Field {
        name: MORE,
        label: "Other keys, one KEY=VALUE a line",
        value: &it.form.more,
        placeholder: "heal_after=5m",
        is_long: true,
        problem: it.problem(MORE),
        ..Field::default()
    };
    html! {
        @if it.is_file_only {
            p.callout.warn { "The file sets " code { "file_only" } ", so settings can change only in the file. Here you can only preview a change." }
        }
        @if it.is_saved { p.callout.good #notice role="status" { "This was saved. The form shows the settings in force." } }
        @if let Some(notice) = &it.notice { p.callout.warn #notice role="alert" { (notice) } }
        @if let Some(problem) = it.problem("") { p.callout.bad role="alert" { (prose(&problem, "")) } }
        form.columns #settings {
            section.card {
                // Enter presses a form's first button.
                button hidden name="preview" value="" formaction=(WHOLE_PAGE) {}
                input type="hidden" name="basis" value=(it.group.settings_seq);
                p.detail { "An empty field takes its default, which is shown in grey." }
                @for section in &SECTIONS { fieldset {
                    legend { (section.title) }
                    div.fields { @for (key, hint) in section.keys { (it.field(key, hint)) } }
                    @if let Some(list) = section.list { (it.list(list)) }
                } }
                (more)
                p.buttons {
                    button.primary[it.previewed.is_none()] name="preview" value="" formaction=(WHOLE_PAGE) { "Preview" }
                    @if !group.differs_from_file.is_empty() { button #reset name="preview" value=(RESET) formaction=(WHOLE_PAGE) { "Return to the file" } }
                    @if group.advice.iter().any(|it| it.code == "preset_changed") {
                        button #refresh-preset name="preview" value=(REFRESH_PRESET) formaction=(WHOLE_PAGE) { "Take the new preset" }
                    }
                }
            }
            section.card #preview tabindex=[it.previewed.as_ref().map(|_| -1)] {
                h2 { "Preview" }
                @match &it.previewed {
                    Some(previewed) => (preview(previewed, &group.name, !it.is_file_only || previewed.button == RESET)),
                    None => p.soft { "A change is first tried on today's servers, and on up to 14 days of this group's load. You can then save it." },
                }
            }
        }
        (in_force(group))
    }
}

impl Page {
    fn problem(&self, field: &str) -> Option<String> {
        let messages = self
            .problems
            .iter()
            .filter(|it| it.field == field)
            .map(|it| it.message.clone());
        messages.reduce(|one, other| format!("{one}; {other}"))
    }

    fn field(&self, key: &str, hint: &str) -> Markup {
        let choices = match key {
            "mode" => Mode::VARIANTS,
            "preset" => Preset::VARIANTS,
            _ => &[],
        };
        let group = self
            .previewed
            .as_ref()
            .map_or(&self.group, |it| &it.changed);
        let mut placeholder = shown(&settings_without(group, key), key);
        // The settings in force leave out a switch that is off.
        if placeholder.is_empty()
            && matches!(key, "ephemeral" | "reuse" | "template.keep_fallbacks")
        {
            placeholder = "false".into();
        }
        let field = Field {
            name: key,
            label: key,
            hint,
            value: self.form.text(key),
            placeholder: &placeholder,
            choices,
            problem: self.problem(key),
            ..Field::default()
        };
        let is_wide = matches!(key, "rate_cap" | "cost_guard" | "metrics" | "busy")
            || key.starts_with("template.");
        html! { div.whole[is_wide] data-preset=[fields::preset_of(key)] { (field) } }
    }

    fn list(&self, list: &List) -> Markup {
        let stay_here = format!("#{}", list.key);
        html! { div id=(list.key) tabindex="-1" {
            input type="hidden" name=(list.key) value="";
            p.detail { (list.about) }
            @for (index, row) in self.form.rows(list).iter().enumerate() {
                div.entry role="group" aria-label={ (list.noun) " " (index + 1) } {
                    div.fields { @for ((column, example), value) in list.columns.iter().zip(row) {
                        @let name = list.field(index, column);
                        (Field { name: &name, label: column, value, placeholder: example, problem: self.problem(&name), ..Field::default() })
                    } }
                    button name="remove" value=(list.field(index, "")) formaction=(stay_here) { "Remove this " (list.noun) }
                }
            }
            @if let Some(problem) = self.problem(list.key) { p.problem role="alert" { (prose(&problem, "")) } }
            button name="add" value=(list.key) formaction=(stay_here) { "Add a " (list.noun) }
        } }
    }
}

fn preview(it: &Previewed, group: &str, can_be_saved: bool) -> Markup {
    let deletes = !it.effect.removes.is_empty();
    html! { @if it.effect.changes.is_empty() { p { "Nothing is changed." } } @else {
        (changes::list(&it.effect))
        h3 { "Today's servers" }
        div #today .callout.(if deletes { "bad" } else { "other" }) { @for sentence in &it.effect.today { p { (prose(sentence, group)) } } }
        h3 { "On its past load" }
        @match &it.preview {
            Ok(preview) => {
                @let headline = headline(preview);
                (headline)
                (crate::html::comparison(&Comparison::of_preview(preview)))
                (crate::html::notes(&headline.other_notes(&preview.notes)))
            },
            Err(why) => p.soft { "There is no simulation: " (prose(&why.to_string(), group)) "." },
        }
        @if can_be_saved {
            input type="hidden" name="previewed" value=(changes::terms(&it.effect));
            p.buttons {
                button.primary.danger[deletes] name="save" value=(it.button) formmethod="post" { "Save" }
                span.badge.warn { "Not saved yet" }
            }
        }
    } }
}

pub(super) fn in_force(group: &Overview) -> Markup {
    html! { section.card #in-force data-live {
        h2 { "In force" }
        table { tbody { @for key in group.settings.keys() { tr {
            th scope="row" { (key) }
            td {
                code { (shown(&group.settings, key)) }
                @if group.differs_from_file.contains(key) { " " span.badge.other { "differs from the file" } }
            }
        } } } }
    } }
}
