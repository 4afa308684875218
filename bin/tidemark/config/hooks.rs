//! `[groups.NAME.hooks]`. They are taken out of a group's keys, which go into the log.

use serde_json::{Map, Value};
use strum::VariantArray;
use tidemark_actors::hooks::Hooks;
use tidemark_events::{Hook, Keys, Problem, Span};
use tidemark_settings::{Table, read_keys};

const KEY: &str = "hooks";
const MOST_ARGUMENTS: usize = 200;

pub(super) fn take(keys: &mut Keys) -> Result<Option<Hooks>, Vec<Problem>> {
    let Some(value) = keys.0.shift_remove(KEY) else {
        return Ok(None);
    };
    read_keys(&Map::from_iter([(KEY.into(), value)]), |group| {
        // An argument may be a secret, so no refusal quotes a value.
        let table = group.quiet_table(KEY, "{ before_serve = [\"./deploy\"] }")?;
        let commands = Hook::VARIANTS
            .iter()
            .filter_map(|hook| Some((*hook, command(&table, hook.into())?)));
        if table.has("route") && keys.0.contains_key("load_balancer") {
            table.refuse("route", "takes the place of a load balancer; use members in place of load_balancer, or leave route out");
        }
        Some(Hooks {
            commands: commands.collect(),
            timeout: table
                .span("timeout", Span(1)..=Span::hours(24))
                .unwrap_or(Hooks::USUAL_TIMEOUT),
        })
    })
}

pub(super) fn command(table: &Table<'_>, key: &'static str) -> Option<Vec<String>> {
    let word = |value: &Value| match value {
        Value::String(text) if !text.contains('\0') => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let words: Option<Vec<String>> = match table.value(key)? {
        Value::Array(words) if words.len() <= MOST_ARGUMENTS => words.iter().map(word).collect(),
        Value::String(program) if !program.trim().contains(char::is_whitespace) => {
            Some(vec![program.trim().into()])
        }
        _ => None,
    };
    let command = words.filter(|words| words.first().is_some_and(|program| !program.is_empty()));
    if command.is_none() {
        table.refuse(key, format!(
            "is run with no shell, so write the program and up to {MOST_ARGUMENTS} arguments as \
             a list, such as [\"ansible-playbook\", \"deploy.yml\"] or [\"sh\", \"-c\", \"...\"]"
        ));
    }
    command
}
