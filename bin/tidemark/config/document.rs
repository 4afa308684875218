//! The file's TOML as JSON values, with the line of every key.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::path::Path;

use serde_json::{Map, Value};
use tidemark_events::Problem;
use toml::de::{DeTable, DeValue};

use crate::Misuse;

const LARGEST_FILE_MIB: u64 = 4;
const BETWEEN_KEY_AND_VALUE: [char; 6] = [' ', '\t', '"', '\'', '=', ':'];

pub struct Document {
    pub keys: Map<String, Value>,
    /// By path, such as `groups.web.schedules[0].cron`.
    pub lines: BTreeMap<String, usize>,
}

impl Document {
    /// These keys from the top of a file that cannot be read as a whole, even if their own line
    /// is at fault.
    pub fn salvage(path: &Path, wanted: &[&str]) -> Self {
        let (text, mut keys) = (text_of(path).unwrap_or_default(), Map::new());
        let top = text
            .lines()
            .take_while(|line| !line.trim_start().starts_with('['));
        for line in top {
            let line = line.trim_start_matches(BETWEEN_KEY_AND_VALUE);
            let (key, rest) = line.split_once(BETWEEN_KEY_AND_VALUE).unwrap_or_default();
            let value = rest.trim_start_matches(BETWEEN_KEY_AND_VALUE);
            if wanted.contains(&key) {
                let value = value.split(['"', '\'', '#']).next().map(str::trim_end);
                keys.insert(key.into(), value.into());
            }
        }
        Self {
            keys,
            lines: BTreeMap::new(),
        }
    }

    pub fn read(path: &Path) -> Result<Self, Misuse> {
        let (text, name) = (text_of(path)?, path.display());
        let starts: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let line_at = |offset: usize| starts.partition_point(|newline| *newline < offset) + 1;
        // The parser's own message would quote the line, which may hold a secret.
        let malformed = |error: toml::de::Error| {
            let line = error.span().map_or(1, |span| line_at(span.start));
            Misuse(format!(
                "{name}, line {line}: not valid TOML: {}",
                error.message()
            ))
        };
        let table: toml::Table = text.parse().map_err(malformed)?;
        let mut offsets = BTreeMap::new();
        index(
            &DeValue::Table(DeTable::parse(&text).map_err(malformed)?.into_inner()),
            "",
            &mut offsets,
        );
        let lines = offsets
            .into_iter()
            .map(|(path, offset)| (path, line_at(offset)))
            .collect();
        Ok(Self {
            keys: table
                .into_iter()
                .map(|(key, value)| (key, to_json(value)))
                .collect(),
            lines,
        })
    }
}

fn text_of(path: &Path) -> Result<String, Misuse> {
    let (mut bytes, name) = (Vec::new(), path.display());
    let read = std::fs::File::open(path).and_then(|it| {
        it.take((LARGEST_FILE_MIB << 20) + 1)
            .read_to_end(&mut bytes)
    });
    read.map_err(|error| match error.kind() {
        ErrorKind::NotFound => Misuse(format!(
            "there is no {name}; write one with `tidemark init`, or name another with --config"
        )),
        _ => Misuse(format!("cannot read {name}: {error}")),
    })?;
    if bytes.len() as u64 > LARGEST_FILE_MIB << 20 {
        return Err(Misuse(format!(
            "{name} is over {LARGEST_FILE_MIB} MiB, which is too large for a configuration file"
        )));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

fn index(value: &DeValue<'_>, path: &str, offsets: &mut BTreeMap<String, usize>) {
    let dot = if path.is_empty() { "" } else { "." };
    let keys = value
        .as_table()
        .into_iter()
        .flatten()
        .map(|(key, it)| (format!("{path}{dot}{}", key.get_ref()), key.span(), it));
    let items = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(at, it)| (format!("{path}[{at}]"), it.span(), it));
    for (path, span, inner) in keys.chain(items) {
        index(inner.get_ref(), &path, offsets);
        offsets.insert(path, span.start);
    }
}

pub fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => table
            .into_iter()
            .map(|(key, value)| (key, to_json(value)))
            .collect(),
        other => other.to_string().into(),
    }
}

/// A key that is missing gets the line of the table that lacks it.
pub fn refusal(path: &Path, lines: &BTreeMap<String, usize>, problems: &[Problem]) -> Misuse {
    let line = |field: &str| {
        let mut parents = std::iter::successors(Some(field), |field| {
            Some(&field[..field.rfind(['.', '['])?])
        });
        parents.find_map(|field| lines.get(field).copied())
    };
    let mut placed: Vec<_> = problems
        .iter()
        .map(|problem| (line(&problem.field), problem))
        .collect();
    placed.sort_by_key(|(line, _)| *line);
    let each = placed.iter().map(|(line, problem)| {
        format!(
            "{}{}: {problem}",
            path.display(),
            line.map(|line| format!(", line {line}"))
                .unwrap_or_default()
        )
    });
    Misuse(each.collect::<Vec<_>>().join("\n"))
}
