//! Settings, with a preview of each change before it can be saved.

use std::collections::BTreeMap;

use actix_web::web;
use maud::{Markup, html};
use serde_json::{Map, Value};
use strum::VariantNames;
use tidemark_actors::Declined;
use tidemark_engine::overview::{Overview, proposed_in_force};
use tidemark_engine::settings::change::Request;
use tidemark_events::{GroupName, Keys, Mode, Preset, Problem};
use tidemark_sim::model::outlook::Preview;

use super::parts::{self, Field};
use super::visitor::Visitor;
use super::{Answer, see};
use crate::admin::{Refusal, Shared, lookahead};
use crate::comparison::{self, Comparison};
use crate::config::assignment::{self, Assignment};

/// A dotted key belongs to the preset of its first part.
const FIELDS: [&str; 17] = [
    "mode",
    "preset",
    "min",
    "max",
    "auto.limit",
    "auto.allowance",
    "target.metric",
    "target.value",
    "usage.metric",
    "usage.target",
    "requests_per_server",
    "monthly_ceiling",
    "cooldown",
    "warm_up",
    "rate_cap",
    "cost_guard",
    "drain_window",
];
const MORE: &str = "more";

type Typed = BTreeMap<String, String>;

/// How far a submitted form has come.
enum Stage {
    Untouched,
    Refused(Vec<Problem>),
    Previewed { patch: Keys, then_in_force: Map<String, Value>, preview: Result<Box<Preview>, Refusal> },
}

pub async fn show(visitor: Visitor, admin: Shared, name: web::Path<GroupName>) -> Answer {
    let (overview, saved) = (admin.overview(&name)?, saved(&admin, &name)?);
    let body = if visitor.may_write() { form(&overview, &saved, &Stage::Untouched) } else { in_force(&overview) };
    Ok(parts::group_page(visitor, &overview, "Settings", body))
}

pub async fn submit(visitor: Visitor, admin: Shared, name: web::Path<GroupName>, typed: web::Form<Typed>) -> Answer {
    let (by, overview) = (visitor.as_operator()?, admin.overview(&name)?);
    let text = |key: &str| typed.get(key).map_or("", String::as_str);
    let stage = match patch(&typed, &saved(&admin, &name)?) {
        // The form's other fields would undo what was changed meanwhile.
        _ if text("basis") != overview.settings_seq.to_string() => Stage::Refused(vec![Problem::new(
            "",
            "The settings were changed while this form was open. Open the tab again to see them.",
        )]),
        Err(problem) => Stage::Refused(vec![problem]),
        Ok(patch)
            if typed.contains_key("save")
                && serde_json::from_str::<Keys>(text("previewed")).is_ok_and(|it| it == patch) =>
        {
            match admin.desk.change(&name, Request::Patch(patch), by, Some(overview.settings_seq)).await {
                Ok(()) => return Ok(see(&format!("/groups/{}", overview.name)).finish()),
                Err(Declined::Settings(problems)) => Stage::Refused(problems),
                Err(other) => return Err(other.into()),
            }
        }
        Ok(patch) => match admin.desk.look(&name, |group| proposed_in_force(group, &Request::Patch(patch.clone())))? {
            Err(problems) => Stage::Refused(problems),
            Ok(then_in_force) => {
                let preview = lookahead::previewed(admin, &name, patch.clone()).await.map(Box::new);
                Stage::Previewed { patch, then_in_force, preview }
            }
        },
    };
    Ok(parts::group_page(visitor, &overview, "Settings", form(&overview, &typed, &stage)))
}

/// A key's value as one would type it.
fn shown(keys: &Map<String, Value>, path: &str) -> String {
    let (key, inner) = path.split_once('.').map_or((path, None), |(key, inner)| (key, Some(inner)));
    match keys.get(key).and_then(|value| inner.map_or(Some(value), |inner| value.get(inner))) {
        Some(Value::String(text)) => text.clone(),
        value => {
            value.and_then(|value| toml::Value::try_from(value).ok()).map(|value| value.to_string()).unwrap_or_default()
        }
    }
}

/// The form as it is first shown. A key that the user never set is empty.
fn saved(admin: &Shared, name: &GroupName) -> Result<Typed, Declined> {
    admin.desk.look(name, |group| {
        let (settings, keys) = (group.settings(), &group.config.keys.0);
        let resolved = [
            ("mode", settings.mode.to_string()),
            ("preset", settings.preset.to_string()),
            ("basis", group.settings_seq.to_string()),
        ];
        FIELDS
            .map(|key| (key, shown(keys, key)))
            .into_iter()
            .chain(resolved)
            .map(|(key, value)| (key.into(), value))
            .collect()
    })
}

fn patch(typed: &Typed, saved: &Typed) -> Result<Keys, Problem> {
    let applies =
        |key: &&str| key.split_once('.').is_none_or(|(preset, _)| typed.get("preset").is_some_and(|it| it == preset));
    let changed = FIELDS.into_iter().filter(applies).filter_map(|key| {
        let value = typed.get(key)?.trim();
        (saved.get(key)? != value).then(|| format!("{key}={value}"))
    });
    let more = typed
        .get(MORE)
        .into_iter()
        .flat_map(|text| text.lines())
        .filter(|line| !line.trim().is_empty())
        .map(str::to_owned);
    let all: Result<Vec<Assignment>, String> = changed.chain(more).map(|text| text.parse()).collect();
    all.map(|all| assignment::patch(&all)).map_err(|why| Problem::new(MORE, why))
}

/// The field that a problem is marked on.
fn home(problem: &Problem) -> &str {
    let is_its = |key: &&str| {
        problem.field == *key
            || problem.field.starts_with(&format!("{key}."))
            || key.starts_with(&format!("{}.", problem.field))
    };
    FIELDS.into_iter().find(is_its).unwrap_or(if problem.field.is_empty() { "" } else { MORE })
}

fn form(group: &Overview, typed: &Typed, stage: &Stage) -> Markup {
    let text = |key: &str| typed.get(key).map_or("", String::as_str);
    let problem = |key: &str| {
        let Stage::Refused(problems) = stage else { return None };
        let each = problems
            .iter()
            .filter(|it| home(it) == key)
            .map(|it| if it.field == key { it.message.clone() } else { it.to_string() });
        each.reduce(|one, other| format!("{one}; {other}"))
    };
    let defaults = if let Stage::Previewed { then_in_force, .. } = stage { then_in_force } else { &group.settings };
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
                button.primary[!matches!(stage, Stage::Previewed { .. })] name="preview" { "Preview" }
            }
            section.card #preview { h2 { "Preview" } (preview(stage)) }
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
            Err(why) => p.soft { "There is no preview: " (why) "." },
        }
        @if !patch.0.is_empty() {
            input type="hidden" name="previewed" value=(Value::from(patch.0.clone()));
            p.buttons { button.primary name="save" { "Save" } span.badge.warn { "Not saved yet" } }
        }
    }
}

fn in_force(group: &Overview) -> Markup {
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
