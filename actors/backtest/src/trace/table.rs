//! A file's rows and cells, and the names of its columns.

use super::{numbers, times, units};

/// No cell holds it, since line ends are normalised first.
const BETWEEN_CELLS: char = '\r';

pub(super) struct Row {
    pub line: u64,
    /// In one piece, since a year has half a million rows.
    pub joined: Box<str>,
}

impl Row {
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.joined.split_terminator(BETWEEN_CELLS)
    }

    pub fn width(&self) -> usize {
        self.cells().count()
    }

    pub fn text(&self, column: usize) -> &str {
        self.cells().nth(column).unwrap_or_default()
    }

    /// Where its time is, if it also has a number. A date wins over what may be Unix time.
    pub fn first_time(&self) -> Option<usize> {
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

pub(super) fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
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

/// The rows that hold data, under their header.
pub(super) struct Table<'a> {
    pub header: Option<&'a Row>,
    pub data: Vec<&'a Row>,
}

impl Table<'_> {
    pub fn width(&self) -> usize {
        self.data.iter().map(|row| row.width()).max().unwrap_or(0)
    }

    pub fn heading(&self, column: usize) -> Option<&str> {
        Some(self.header?.text(column)).filter(|name| !name.is_empty())
    }

    /// As a flag takes it: its heading in quotes, or else its number from 1.
    pub fn name(&self, column: usize) -> String {
        let heading = self.heading(column);
        heading.map_or((column + 1).to_string(), |name| format!("{name:?}"))
    }

    pub fn names(&self, columns: &[usize]) -> String {
        let each: Vec<String> = columns.iter().map(|it| self.name(*it)).collect();
        each.join(", ")
    }

    /// The one of `columns` that has this heading, or else this number.
    pub fn find(&self, columns: &[usize], wanted: &str) -> Option<usize> {
        let is_named = |it: &&usize| {
            self.heading(**it)
                .is_some_and(|name| name.eq_ignore_ascii_case(wanted))
        };
        let numbered = || columns.iter().find(|it| wanted.parse() == Ok(**it + 1));
        columns.iter().find(is_named).or_else(numbered).copied()
    }

    /// Whether all rows that have something in the column have the same.
    pub fn is_constant(&self, column: usize) -> bool {
        let cells = self.data.iter().map(|row| row.text(column));
        let mut cells = cells.filter(|it| !it.is_empty());
        let first = cells.next();
        cells.all(|it| Some(it) == first)
    }
}
