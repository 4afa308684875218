//! The manual's page of commands is made from their definitions, and tested against them.

use std::fmt::Write;

use clap::{Arg, Command, CommandFactory, Parser};

use super::Cli;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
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

fn write_arguments(page: &mut String, command: &Command) {
    let rows: Vec<String> = command
        .get_arguments()
        .filter(|it| !it.is_hide_set())
        .map(|it| (name_of(it), meaning_of(it)))
        .filter(|(_, meaning)| !meaning.is_empty())
        .map(|(name, meaning)| format!("| `{}` | {meaning} |\n", name.replace('|', "\\|")))
        .collect();
    if !rows.is_empty() {
        write!(
            page,
            "\n| Argument | Meaning |\n|---|---|\n{}",
            rows.concat()
        )
        .unwrap();
    }
}

fn write_commands(page: &mut String, parent: &Command, prefix: &str) {
    for command in parent.get_subcommands() {
        let name = format!("{prefix}{}", command.get_name());
        if command.has_subcommands() {
            write_commands(page, command, &format!("{name} "));
            continue;
        }
        let call: Vec<String> = [name]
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
        write_arguments(page, command);
    }
}

#[test]
fn the_page_of_commands_is_current() {
    let mut page = OPENING.to_owned();
    write_arguments(&mut page, &Cli::command());
    write_commands(&mut page, &Cli::command(), "");

    if std::env::var_os("UPDATE_MANUAL").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert_eq!(std::fs::read_to_string(PAGE).unwrap(), page);
}

#[test]
fn every_call_in_the_manual_is_understood() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = root
        .join("docs")
        .read_dir()
        .unwrap()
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
