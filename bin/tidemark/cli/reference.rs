//! The manual's page of commands is made from their definitions, and tested against them.

use std::collections::BTreeMap;
use std::fmt::Write;

use clap::{Arg, Command, CommandFactory, Parser};

use super::Cli;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/commands.md");
const OPENING: &str = "# Commands

<!-- Generated. To renew it: UPDATE_MANUAL=1 cargo test --bin tidemark reference -->

Data goes to standard output, and messages to standard error.

| Exit code | Means |
|---|---|
| 0 | done |
| 1 | it failed, or the answer is no: a test of `check`, a mismatch, a difference |
| 2 | the call or the configuration is wrong |

Every command takes these:
";

fn name_of(argument: &Arg) -> String {
    let value = match argument.get_value_names() {
        Some([name, ..]) => name.to_string(),
        _ => argument.get_id().as_str().to_uppercase(),
    };
    match argument.get_long() {
        Some(flag) if argument.get_action().takes_values() => format!("--{flag} {value}"),
        Some(flag) => format!("--{flag}"),
        None if argument.is_required_set() => value,
        None => format!("[{value}]"),
    }
}

fn meaning_of(argument: &Arg) -> String {
    let mut parts: Vec<String> = argument
        .get_help()
        .iter()
        .map(ToString::to_string)
        .collect();
    if argument.get_action().takes_values() {
        let choices: Vec<String> = argument
            .get_possible_values()
            .iter()
            .map(|it| format!("`{}`", it.get_name()))
            .collect();
        if !choices.is_empty() {
            parts.push(format!("One of {}", choices.join(", ")));
        }
        if let [default] = argument.get_default_values() {
            parts.push(format!("Default: `{}`", default.display()));
        }
    }
    parts.join(". ")
}

/// For each argument's name and meaning, the command under which the page describes it.
type Described = BTreeMap<(String, String), String>;

/// An argument that an earlier command has too is only named.
fn write_arguments(page: &mut String, command: &Command, name: &str, described: &mut Described) {
    let arguments = command
        .get_arguments()
        .filter(|it| !it.is_hide_set())
        .map(|it| (name_of(it), meaning_of(it)))
        .filter(|(_, meaning)| !meaning.is_empty());
    let mut list = String::new();
    let mut shared = BTreeMap::<String, Vec<String>>::new();
    for (argument, meaning) in arguments {
        let first = described
            .entry((argument.clone(), meaning.clone()))
            .or_insert_with(|| name.to_owned());
        if first.as_str() == name {
            writeln!(list, "- `{argument}`: {meaning}").unwrap();
        } else {
            let flag = argument.split(' ').next().unwrap();
            shared
                .entry(first.clone())
                .or_default()
                .push(format!("`{flag}`"));
        }
    }
    for (first, flags) in shared {
        writeln!(list, "- As for `{first}`: {}", flags.join(", ")).unwrap();
    }
    if !list.is_empty() {
        write!(page, "\n{list}").unwrap();
    }
}

fn write_commands(page: &mut String, parent: &Command, prefix: &str, described: &mut Described) {
    for command in parent.get_subcommands() {
        let name = format!("{prefix}{}", command.get_name());
        if command.has_subcommands() {
            write_commands(page, command, &format!("{name} "), described);
            continue;
        }
        let call: Vec<String> = [name.clone()]
            .into_iter()
            .chain(command.get_positionals().map(name_of))
            .collect();
        let about = command.get_about().unwrap();
        write!(page, "\n## `{}`\n{about}.\n", call.join(" ")).unwrap();
        let closing = command
            .get_after_help()
            .map(ToString::to_string)
            .unwrap_or_default();
        if let Some((_, example)) = closing.split_once("Example: ") {
            write!(page, "\n```sh\n{example}\n```\n").unwrap();
        }
        write_arguments(page, command, &name, described);
    }
}

#[test]
fn the_page_of_commands_is_current() {
    let mut page = OPENING.to_owned();
    let mut described = Described::new();
    write_arguments(&mut page, &Cli::command(), "", &mut described);
    write_commands(&mut page, &Cli::command(), "", &mut described);

    if std::env::var_os("UPDATE_MANUAL").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert_eq!(std::fs::read_to_string(PAGE).unwrap(), page);
}

#[test]
fn every_call_in_the_manual_is_understood() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = ["docs", "docs/reference", "docs/internals"]
        .into_iter()
        .flat_map(|folder| root.join(folder).read_dir().unwrap())
        .map(|it| it.unwrap().path());
    let mut calls = 0;
    for page in pages
        .filter(|it| it.is_file())
        .chain([root.join("README.md")])
    {
        let text = std::fs::read_to_string(&page).unwrap();
        for line in text
            .lines()
            .map(|it| it.trim_start_matches("$ "))
            .filter(|it| it.starts_with("tidemark "))
        {
            let words =
                shlex::split(&line.replace("$origin", &chrono::Utc::now().to_rfc3339())).unwrap();
            let call = words
                .iter()
                .take_while(|it| !["|", "||", ">", "<", "&", "&&"].contains(&it.as_str()));
            if let Err(error) = Cli::try_parse_from(call) {
                panic!("{}: {line}\n{error}", page.display());
            }
            calls += 1;
        }
    }
    assert!(calls > 50);
}
