//! Which column says when each load was measured. Exports often have other times beside it.

use super::table::{Row, Table};
use super::{LONGEST_DAYS, numbers, times};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct TimeColumn {
    column: usize,
    /// The next column holds the time of day.
    has_clock: bool,
}

impl TimeColumn {
    fn at(column: usize, sample: &Row) -> Self {
        Self {
            column,
            has_clock: times::is_time_of_day(sample.text(column + 1)),
        }
    }

    pub fn takes(self, column: usize) -> bool {
        column == self.column || (self.has_clock && column == self.column + 1)
    }

    pub fn text(self, row: &Row) -> String {
        let (date, clock) = (row.text(self.column), row.text(self.column + 1));
        match self.has_clock && !date.is_empty() {
            true => format!("{date} {clock}"),
            false => date.into(),
        }
    }

    /// From its earliest time to its latest, in seconds.
    fn span(self, table: &Table<'_>) -> i64 {
        let seconds = self.seconds(table);
        let known = || seconds.iter().flatten();
        let ends = known().max().zip(known().min());
        ends.map_or(0, |(last, first)| last - first)
    }

    /// One for each row, where it can be read. Only their distances matter here.
    fn seconds(self, table: &Table<'_>) -> Vec<Option<i64>> {
        let each = table.data.iter();
        each.map(|row| times::roughly(&self.text(row))).collect()
    }
}

/// `sample` is the first row that has a time and a load.
pub(super) fn choose(
    table: &Table<'_>,
    sample: &Row,
    wanted: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<TimeColumn, String> {
    let columns = (0..sample.width()).filter(|it| times::is_time(sample.text(*it)));
    let all: Vec<TimeColumn> = columns.map(|it| TimeColumn::at(it, sample)).collect();
    let names =
        |some: &[TimeColumn]| table.names(&some.iter().map(|it| it.column).collect::<Vec<_>>());
    if let Some(wanted) = wanted {
        let column = table.find(&Vec::from_iter(0..table.width()), wanted);
        let named = all
            .iter()
            .find(|it| column.is_some_and(|column| it.takes(column)));
        return named.copied().ok_or_else(|| {
            let names = names(&all);
            format!("no column of times is called {wanted:?}; --time-column takes one of {names}")
        });
    }
    let likely = likely(table, sample, &all);
    let (first, others) = likely.split_first().ok_or("no column holds a time")?;
    if others.is_empty() {
        return Ok(*first);
    }
    let (names, seconds) = (names(&likely), first.seconds(table));
    if !others
        .iter()
        .all(|it| keep_in_step(&seconds, &it.seconds(table)))
    {
        return Err(format!(
            "several columns hold times ({names}); choose the load's time column with --time-column"
        ));
    }
    notes.push(format!(
        "of the times in {names}, the first is used; --time-column chooses another"
    ));
    Ok(*first)
}

/// Each test in turn leaves those that pass it, unless none does.
fn likely(table: &Table<'_>, sample: &Row, all: &[TimeColumn]) -> Vec<TimeColumn> {
    let varies = |it: &TimeColumn| it.span(table) > 0;
    // A large load reads as Unix time too, but seldom as one that stays within a trace's span.
    let is_a_date = |it: &TimeColumn| !numbers::is_number(sample.text(it.column));
    let fits_a_trace = |it: &TimeColumn| it.span(table) <= LONGEST_DAYS * 86_400;
    let tests: [&dyn Fn(&TimeColumn) -> bool; 3] = [&varies, &is_a_date, &fits_a_trace];
    let mut left = all.to_vec();
    for test in tests {
        if left.len() > 1 && left.iter().any(test) {
            left.retain(test);
        }
    }
    left
}

/// As the start and the end of each row's interval do.
fn keep_in_step(one: &[Option<i64>], other: &[Option<i64>]) -> bool {
    let pairs = one.iter().zip(other);
    let mut distances = pairs.filter_map(|(one, other)| Some((*one)? - (*other)?));
    let first = distances.next();
    distances.all(|it| Some(it) == first)
}
