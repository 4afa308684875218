//! Finds the separator, the header, and the columns that hold time, load and labels.

use std::collections::HashMap;

use super::table::{Row, Table, rows};
use super::time_column::{self, TimeColumn};
use super::{Cell, Hints, times, units};

const SEPARATORS: [u8; 5] = *b"\t;|, ";
const ROWS_SAMPLED: usize = 300;

pub(super) struct Columns {
    pub separator: u8,
    pub times: Vec<Cell>,
    pub values: Vec<Cell>,
    /// The column of `--sum-by`.
    pub summed: Option<Labels>,
    /// The other columns of text, those with the most different cells first.
    pub labels: Vec<Labels>,
}

/// A column that may say which series each row belongs to.
pub(super) struct Labels {
    pub name: String,
    pub distinct: Vec<String>,
    /// An index into `distinct` for each row.
    pub of_row: Vec<usize>,
}

impl Labels {
    fn of(table: &Table<'_>, column: usize) -> Self {
        let (mut indices, mut distinct) = (HashMap::new(), Vec::new());
        let mut of_row = Vec::with_capacity(table.data.len());
        for text in table.data.iter().map(|row| row.text(column)) {
            of_row.push(*indices.entry(text).or_insert_with(|| {
                distinct.push(text.to_owned());
                distinct.len() - 1
            }));
        }
        Self {
            name: table.name(column),
            distinct,
            of_row,
        }
    }
}

pub(super) fn columns(
    text: &str,
    hints: &Hints,
    notes: &mut Vec<String>,
) -> Result<Columns, String> {
    // The reader's line numbers miss empty lines and lone carriage returns, so it gets neither.
    let lines: Vec<&str> = text.lines().flat_map(|line| line.split('\r')).collect();
    let text = lines
        .iter()
        .map(|line| if line.is_empty() { " " } else { line })
        .collect::<Vec<_>>()
        .join("\n");
    let data_rows = |separator: &u8| {
        rows(&text, *separator)
            .take(ROWS_SAMPLED)
            .filter_map(|it| it.first_time())
            .count()
    };
    let separator = SEPARATORS
        .into_iter()
        .rev()
        .max_by_key(data_rows)
        .unwrap_or(b',');
    let all: Vec<Row> = rows(&text, separator).collect();

    let (sample, time) = all
        .iter()
        .enumerate()
        .find_map(|(index, row)| Some((index, row.first_time()?)))
        .ok_or_else(|| no_data(&lines))?;
    let is_heading =
        |row: &Row| !row.text(time).starts_with(|it: char| it.is_ascii_digit()) || row.width() < 2;
    let header = all[..sample].iter().rposition(is_heading);
    let (header, data) = (
        header.map(|index| &all[index]),
        &all[header.map_or(0, |index| index + 1)..],
    );
    let data: Vec<&Row> = data
        .iter()
        .filter(|row| header.is_none_or(|header| header.joined != row.joined))
        .collect();

    let header = header.filter(|header| header.width() >= 2 && separator != b' ');
    let (mut table, sample) = (Table { header, data }, &all[sample]);
    check_widths(&table)?;

    let time = time_column::choose(&table, sample, hints.time_column.as_deref(), notes)?;
    let mut others: Vec<usize> = (0..table.width()).filter(|it| !time.takes(*it)).collect();
    let summed = hints.sum_by.as_deref().map(|wanted| {
        table.find(&others, wanted).ok_or_else(|| {
            let names = table.names(&others);
            format!("no column of labels is called {wanted:?}; --sum-by takes one of {names}")
        })
    });
    let summed = summed.transpose()?;
    others.retain(|it| Some(*it) != summed);
    let value = value_column(&table, sample, &others, hints.column.as_deref())?;
    table
        .data
        .retain(|row| !(time.text(row).is_empty() && row.text(value).is_empty()));
    let holds_ids = |column: usize| table.heading(column).is_some_and(names_a_machine);
    others.retain(|it| *it != value && (is_a_label(sample.text(*it)) || holds_ids(*it)));
    let mut labels: Vec<Labels> = others.iter().map(|it| Labels::of(&table, *it)).collect();
    labels.sort_by_key(|it| std::cmp::Reverse(it.distinct.len()));
    let (times, values) = table.data.iter().map(|row| cells(row, time, value)).unzip();
    Ok(Columns {
        separator,
        times,
        values,
        summed: summed.map(|it| Labels::of(&table, it)),
        labels,
    })
}

fn cells(row: &Row, time: TimeColumn, value: usize) -> (Cell, Cell) {
    let cell = |text| Cell {
        line: row.line,
        text,
    };
    (cell(time.text(row)), cell(row.text(value).into()))
}

/// A column of numbers is another measure, unless its heading says that they are ids.
fn names_a_machine(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    let words = ["host", "server", "instance", "node", "machine", "vm", "pod"];
    heading.ends_with("id") || words.iter().any(|it| heading.ends_with(it))
}

fn is_a_label(text: &str) -> bool {
    !(units::is_load(text) || times::is_time(text) || times::is_time_of_day(text))
}

fn no_data(lines: &[&str]) -> String {
    let why =
        "no row has both a time and a load; a trace has rows such as 2026-03-01T12:00:00Z,420";
    let first = lines.iter().zip(1..).find(|(text, _)| {
        text.trim_start_matches(['"', ' '])
            .starts_with(|it: char| it.is_ascii_digit())
    });
    let named = |(text, line): (&&str, u64)| {
        Cell {
            line,
            text: (*text).into(),
        }
        .refused("cannot be read")
    };
    first.map_or(why.into(), |first| {
        format!(
            "{}, and {why}, with an offset in place of a zone's name",
            named(first)
        )
    })
}

fn check_widths(table: &Table<'_>) -> Result<(), String> {
    let Some(header) = table.header else {
        return Ok(());
    };
    let spills = |row: &&&Row| row.cells().skip(header.width()).any(|it| !it.is_empty());
    match table.data.iter().find(spills) {
        Some(row) => Err(format!(
            "line {} has more cells than the header; with decimal commas, save it with semicolons",
            row.line
        )),
        None => Ok(()),
    }
}

fn value_column(
    table: &Table<'_>,
    sample: &Row,
    columns: &[usize],
    wanted: Option<&str>,
) -> Result<usize, String> {
    let has_numbers = |column: &usize| {
        table
            .data
            .iter()
            .any(|row| units::is_load(row.text(*column)))
    };
    let mut candidates: Vec<usize> = columns.iter().copied().filter(has_numbers).collect();
    let names = table.names(&candidates);
    if let Some(wanted) = wanted {
        return table.find(&candidates, wanted).ok_or(format!(
            "no column of numbers is called {wanted:?}; --column takes one of {names}"
        ));
    }
    // Data frames save their row numbers in a first column without a name.
    if candidates.len() > 1
        && candidates[0] == 0
        && table.header.is_some()
        && table.heading(0).is_none()
    {
        candidates.remove(0);
    }
    // An export may repeat its query's range, in Unix time, in every row.
    let is_a_bound = |it: &usize| times::is_time(sample.text(*it)) && table.is_constant(*it);
    if !candidates.iter().all(is_a_bound) {
        candidates.retain(|it| !is_a_bound(it));
    }
    match candidates[..] {
        [only] => Ok(only),
        [] => Err("only the time's column holds numbers, and each row needs a load too".into()),
        _ => Err(format!(
            "several columns hold numbers ({names}); choose the load with --column"
        )),
    }
}
