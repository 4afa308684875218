//! Load over time, read from a CSV file as spreadsheets, Grafana and Prometheus save one.

mod generated;
mod layout;
mod numbers;
#[cfg(test)]
mod tests;
mod times;
mod units;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use tidemark_events::{Minute, Time};
use tidemark_query::words::counted;

pub use numbers::DecimalMark;
pub use times::DateOrder;

const LARGEST_FILE_MIB: u64 = 128;
pub const LONGEST_DAYS: i64 = 731;

#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    pub start: Minute,
    /// One entry a minute; `None` in a gap. The first and the last are never `None`.
    pub load: Vec<Option<f64>>,
    /// What was assumed in reading it.
    pub notes: Vec<String>,
}

/// What settles an ambiguous file.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    pub column: Option<String>,
    pub date_order: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
}

/// A cell's text, and the line that it is on.
#[derive(Clone, Debug)]
struct Cell {
    line: u64,
    text: String,
}

impl Cell {
    fn refused(&self, why: &str) -> String {
        format!(
            "line {}: {:?} {why}",
            self.line,
            self.text.chars().take(40).collect::<String>()
        )
    }
}

impl Trace {
    pub fn read(path: &Path, hints: &Hints) -> Result<Self, String> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|it| {
            it.take((LARGEST_FILE_MIB << 20) + 1)
                .read_to_end(&mut bytes)
        });
        read.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        if bytes.len() as u64 > LARGEST_FILE_MIB << 20 {
            return Err(format!(
                "{} is over {LARGEST_FILE_MIB} MiB; export one row a minute",
                path.display()
            ));
        }
        Self::parse(&encoding_rs::UTF_8.decode(&bytes).0, hints)
            .map_err(|why| format!("{}: {why}", path.display()))
    }

    pub fn parse(text: &str, hints: &Hints) -> Result<Self, String> {
        let columns = layout::columns(text, hints.column.as_deref())?;
        let mut notes = Vec::new();
        let times = times::read(&columns.times, hints.date_order, &mut notes)?;
        let values = numbers::read(&columns.values, columns.separator, hints.decimal)?;
        let mut rows: Vec<(Time, Option<f64>)> = times.into_iter().zip(values).collect();
        rows.sort_by(|one, other| one.partial_cmp(other).unwrap_or(std::cmp::Ordering::Equal));
        rows.dedup();
        let clashes = rows
            .windows(2)
            .filter(|it| it[0].0 == it[1].0 && it[0].1.is_some())
            .count();
        if clashes > 0 {
            notes.push(format!(
                "{} repeat a time with another value; their mean is used",
                counted(clashes, "row")
            ));
        }
        Self::by_minute(&rows, notes)
    }

    fn by_minute(rows: &[(Time, Option<f64>)], notes: Vec<String>) -> Result<Self, String> {
        let known = || {
            rows.iter()
                .filter_map(|(time, value)| Some((time.minute(), (*value)?)))
        };
        let (Some((start, _)), Some((last, _))) = (known().next(), known().next_back()) else {
            return Err("no row has a load".into());
        };
        let held = usual_interval_minutes(rows);
        if last.0 - start.0 + held > LONGEST_DAYS * 1440 {
            return Err(format!(
                "it spans {start} to {last}, over the limit of {LONGEST_DAYS} days; check those \
                 rows"
            ));
        }
        let mut load = vec![None; (last.0 - start.0 + held) as usize];
        for same_minute in known()
            .collect::<Vec<_>>()
            .chunk_by(|one, other| one.0 == other.0)
        {
            let (minute, first) = same_minute[0];
            // Summed as differences, so that equal values give exactly that value.
            let mean = first
                + same_minute.iter().map(|(_, it)| it - first).sum::<f64>()
                    / same_minute.len() as f64;
            load[(minute.0 - start.0) as usize..][..held as usize].fill(Some(mean));
        }
        if load.iter().flatten().all(|value| *value == 0.0) {
            return Err("every load is zero, so it cannot be scaled to a peak".into());
        }
        Ok(Self { start, load, notes })
    }

    /// Each minute in servers' worth, with the busiest at `peak_servers`. A gap holds the last
    /// value.
    pub fn demand(&self, peak_servers: f64) -> Vec<f64> {
        let peak = self
            .load
            .iter()
            .flatten()
            .fold(f64::MIN_POSITIVE, |peak, value| value.max(peak));
        let held = self.load.iter().scan(0.0, |last, value| {
            *last = value.unwrap_or(*last);
            Some(*last)
        });
        held.map(|value| value / peak * peak_servers).collect()
    }
}

/// The commonest distance between rows, which is how long each one holds.
fn usual_interval_minutes(rows: &[(Time, Option<f64>)]) -> i64 {
    let mut tally = BTreeMap::<i64, usize>::new();
    for distance in rows
        .windows(2)
        .map(|pair| pair[1].0.0 - pair[0].0.0)
        .filter(|distance| *distance > 0)
    {
        *tally.entry(((distance + 55) / 60).max(1)).or_default() += 1;
    }
    tally
        .into_iter()
        .rev()
        .max_by_key(|(_, rows)| *rows)
        .map_or(1, |(minutes, _)| minutes)
}
