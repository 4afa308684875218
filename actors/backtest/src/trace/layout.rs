//! Finds the separator, the header, and the columns that hold time and load.

use super::{Cell, numbers, times, units};

const SEPARATORS: [u8; 5] = *b"\t;|, ";
const ROWS_SAMPLED: usize = 300;

pub(super) struct Columns {
    pub separator: u8,
    pub times: Vec<Cell>,
    pub values: Vec<Cell>,
}

/// No cell holds it, since line ends are normalised first.
const BETWEEN_CELLS: char = '\r';

struct Row {
    line: u64,
    /// In one piece, since a year has half a million rows.
    joined: Box<str>,
}

impl Row {
    fn cells(&self) -> impl Iterator<Item = &str> {
        self.joined.split_terminator(BETWEEN_CELLS)
    }

    fn width(&self) -> usize {
        self.cells().count()
    }

    fn text(&self, column: usize) -> &str {
        self.cells().nth(column).unwrap_or_default()
    }

    /// Where its time is, if it also has a number. A date wins over what may be Unix time.
    fn time_column(&self) -> Option<usize> {
        let is_number = |column: &usize| numbers::is_number(self.text(*column));
        let columns = || 0..self.width();
        let time = columns()
            .filter(|column| times::is_time(self.text(*column)))
            .min_by_key(is_number)?;
        columns()
            .any(|column| column != time && units::is_load(self.text(column)))
            .then_some(time)
    }
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let (mut record, mut joined) = (csv::StringRecord::new(), String::new());
    let all = std::iter::from_fn(move || {
        reader
            .read_record(&mut record)
            .ok()
            .filter(|has_read| *has_read)?;
        joined.clear();
        for cell in record.iter().map(str::trim) {
            if separator != b' ' || !cell.is_empty() {
                joined.push_str(cell);
                joined.push(BETWEEN_CELLS);
            }
        }
        Some(Row {
            line: record.position().map_or(0, csv::Position::line),
            joined: joined.as_str().into(),
        })
    });
    all.filter(|row| row.cells().any(|cell| !cell.is_empty()) && !row.joined.starts_with('#'))
}

pub(super) fn columns(text: &str, wanted: Option<&str>) -> Result<Columns, String> {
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
            .filter_map(|it| it.time_column())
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
        .find_map(|(index, row)| Some((index, row.time_column()?)))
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

    let clock = Some(time + 1).filter(|column| times::is_time_of_day(all[sample].text(*column)));
    let header = header.filter(|header| header.width() >= 2 && separator != b' ');
    let value = value_column(&data, header, &[Some(time), clock], wanted)?;
    let when = |row: &Row| {
        clock.map_or(row.text(time).to_owned(), |it| {
            format!("{} {}", row.text(time), row.text(it))
        })
    };
    let data = data
        .iter()
        .filter(|row| !(row.text(time).is_empty() && row.text(value).is_empty()));
    let cells = |row: &&Row| {
        (
            Cell {
                line: row.line,
                text: when(row),
            },
            Cell {
                line: row.line,
                text: row.text(value).into(),
            },
        )
    };
    let (times, values) = data.map(cells).unzip();
    Ok(Columns {
        separator,
        times,
        values,
    })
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

fn value_column(
    data: &[&Row],
    header: Option<&Row>,
    taken: &[Option<usize>],
    wanted: Option<&str>,
) -> Result<usize, String> {
    let spills = |row: &&&Row| {
        header.is_some_and(|it| row.cells().skip(it.width()).any(|it| !it.is_empty()))
    };
    if let Some(row) = data.iter().find(spills) {
        let line = row.line;
        return Err(format!(
            "line {line} has more cells than the header; with decimal commas, save it with \
             semicolons"
        ));
    }
    let width = data.iter().map(|row| row.width()).max().unwrap_or(0);
    let has_numbers = |column: &usize| data.iter().any(|row| units::is_load(row.text(*column)));
    let mut candidates: Vec<usize> = (0..width)
        .filter(|it| !taken.contains(&Some(*it)))
        .filter(has_numbers)
        .collect();
    let heading = |column: usize| {
        header
            .map(|header| header.text(column))
            .filter(|name| !name.is_empty())
    };
    let name = |column: &usize| {
        heading(*column).map_or((column + 1).to_string(), |name| format!("{name:?}"))
    };
    let names = candidates.iter().map(name).collect::<Vec<_>>().join(", ");
    if let Some(wanted) = wanted {
        let named = candidates
            .iter()
            .find(|it| heading(**it).is_some_and(|name| name.eq_ignore_ascii_case(wanted)));
        let found = named.or_else(|| candidates.iter().find(|it| wanted.parse() == Ok(**it + 1)));
        return found.copied().ok_or(format!(
            "no column of numbers is called {wanted:?}; --column takes one of {names}"
        ));
    }
    // Data frames save their row numbers in a first column without a name.
    if candidates.len() > 1 && candidates[0] == 0 && header.is_some() && heading(0).is_none() {
        candidates.remove(0);
    }
    match candidates[..] {
        [only] => Ok(only),
        _ => Err(format!(
            "several columns hold numbers ({names}); choose the load with --column"
        )),
    }
}
