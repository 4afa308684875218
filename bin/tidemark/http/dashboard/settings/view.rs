//! The form, its preview, and the settings in force.

use maud::{Markup, html};
use serde_json::Value;
use strum::VariantNames;
use tidemark_events::{Mode, Preset};
use tidemark_query::overview::Overview;

use super::Stage;
use super::fields::{FIELDS, MORE, Typed, home, shown};
use crate::comparison::{self, Comparison};
use crate::http::dashboard::field::Field;
use crate::http::dashboard::labels::prose;

pub(super) fn form(group: &Overview, typed: &Typed, stage: &Stage) -> Markup {
    let text = |key: &str| typed.get(key).map_or("", String::as_str);
    let problem = |key: &str| {
        let Stage::Refused(problems) = stage else {
            return None;
        };
        let each = problems.iter().filter(|it| home(it) == key).map(|it| {
            if it.field == key {
                it.message.clone()
            } else {
                it.to_string()
            }
        });
        each.reduce(|one, other| format!("{one}; {other}"))
    };
    let defaults = if let Stage::Previewed { then_in_force, .. } = stage {
        then_in_force
    } else {
        &group.settings
    };
    let is_previewed = matches!(stage, Stage::Previewed { .. });
    let choices = |key| match key {
        "mode" => Mode::VARIANTS,
        "preset" => Preset::VARIANTS,
        _ => &[],
    };
    html! {
        form.columns #settings method="post" {
            section.card {
                h2 { "Settings" }
                p.detail { "An empty field keeps its default, which is shown in grey. A cap can be " code { "off" } "." }
                @if let Some(problem) = problem("") { p.problem role="alert" { (problem) } }
                input type="hidden" name="basis" value=(text("basis"));
                div.fields {
                    @for key in FIELDS {
                        div.whole[key.ends_with("cap") || key.ends_with("guard")] data-preset=[key.split_once('.').map(|it| it.0)] {
                            (Field { id: key, name: key, label: key, value: text(key), placeholder: &shown(defaults, key), choices: choices(key), is_long: false, problem: problem(key) })
                        }
                    }
                    (Field { id: MORE, name: MORE, label: "Other keys, one KEY=VALUE a line", value: text(MORE), placeholder: "heal_after=5m", choices: &[], is_long: true, problem: problem(MORE) })
                }
                button.primary[!is_previewed] name="preview" { "Preview" }
            }
            section.card #preview tabindex=[is_previewed.then_some(-1)] { h2 { "Preview" } (preview(stage)) }
        }
        (in_force(group))
    }
}

fn preview(stage: &Stage) -> Markup {
    let Stage::Previewed { patch, preview, .. } = stage else {
        return html! { p.soft { "A change is first simulated on up to 14 days of this group's load. You can then save it." } };
    };
    let change = |(key, value): (&String, &Value)| {
        if value.is_null() {
            format!("{key} returns to its default")
        } else {
            format!("{key} = {}", shown(&patch.0, key))
        }
    };
    html! {
        @if patch.0.is_empty() { p { "Nothing is changed." } }
        ul.reasons { @for it in &patch.0 { li { code { (change(it)) } } } }
        @match preview {
            Ok(it) => { p.detail { (comparison::period(it.from, it.minutes)) } (crate::html::comparison(&Comparison::of_preview(it))) (crate::html::notes(&it.notes)) },
            Err(why) => p.soft { "There is no preview: " (prose(&why.to_string())) "." },
        }
        @if !patch.0.is_empty() {
            input type="hidden" name="previewed" value=(Value::from(patch.0.clone()));
            p.buttons { button.primary name="save" { "Save" } span.badge.warn { "Not saved yet" } }
        }
    }
}

pub(super) fn in_force(group: &Overview) -> Markup {
    html! {
        section.card #in-force data-live {
            h2 { "In force" }
            table { tbody { @for key in group.settings.keys() { tr {
                th scope="row" { (key) }
                td { code { (shown(&group.settings, key)) } @if group.differs_from_file.contains(key) { " " span.badge.other { "differs from the file" } } }
            } } } }
        }
    }
}
