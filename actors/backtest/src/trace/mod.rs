//! Load over time, read from a CSV file as spreadsheets, Grafana and Prometheus save one.

mod generated;
mod layout;
mod numbers;
mod series;
mod table;
#[cfg(test)]
mod tests;
mod time_column;
mod times;
mod units;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use tidemark_events::Minute;

pub use numbers::DecimalMark;
use series::Point;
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
    pub time_column: Option<String>,
    /// The column that tells apart the series to add up.
    pub sum_by: Option<String>,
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
        let mut notes = Vec::new();
        let columns = layout::columns(text, hints, &mut notes)?;
        let times = times::read(&columns.times, hints.date_order, &mut notes)?;
        let loads = numbers::read(&columns.values, columns.separator, hints.decimal)?;
        let points = times.into_iter().zip(loads).enumerate();
        let points = points.map(|(row, (time, load))| Point { time, load, row });
        let series = series::split(points.collect(), &columns, &mut notes)?;
        Self::sum_of(&series, notes)
    }

    /// Each series is in order of time. One that has no row for a minute adds nothing to it.
    fn sum_of(series: &[Vec<Point>], notes: Vec<String>) -> Result<Self, String> {
        let by_minute: Vec<_> = series
            .iter()
            .map(|points| (means_by_minute(points), usual_interval_minutes(points)))
            .collect();
        let ends = || {
            let each = by_minute.iter();
            each.filter_map(|(means, held)| Some((means.first()?.0, means.last()?.0, *held)))
        };
        let (Some(start), Some((last, held))) = (
            ends().map(|(first, ..)| first).min(),
            ends()
                .map(|(_, last, held)| (last, held))
                .max_by_key(|(last, held)| last.0 + held),
        ) else {
            return Err("no row has a load".into());
        };
        if last.0 - start.0 + held > LONGEST_DAYS * 1440 {
            return Err(format!(
                "it spans {start} to {last}, over the limit of {LONGEST_DAYS} days; check those \
                 rows"
            ));
        }
        let mut load: Vec<Option<f64>> = vec![None; (last.0 - start.0 + held) as usize];
        for (means, held) in &by_minute {
            for (index, (minute, mean)) in means.iter().enumerate() {
                let until_the_next = means.get(index + 1).map_or(*held, |it| it.0.0 - minute.0);
                let minutes = until_the_next.min(*held) as usize;
                for sum in &mut load[(minute.0 - start.0) as usize..][..minutes] {
                    *sum = Some(sum.unwrap_or(0.0) + mean);
                }
            }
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

fn means_by_minute(points: &[Point]) -> Vec<(Minute, f64)> {
    let known: Vec<(Minute, f64)> = points
        .iter()
        .filter_map(|it| Some((it.time.minute(), it.load?)))
        .collect();
    let mean = |same_minute: &[(Minute, f64)]| {
        let (minute, first) = same_minute[0];
        // Summed as differences, so that equal values give exactly that value.
        let more: f64 = same_minute.iter().map(|(_, it)| it - first).sum();
        (minute, first + more / same_minute.len() as f64)
    };
    known
        .chunk_by(|one, other| one.0 == other.0)
        .map(mean)
        .collect()
}

/// The commonest distance between rows, which is how long each one holds.
fn usual_interval_minutes(rows: &[Point]) -> i64 {
    let mut tally = BTreeMap::<i64, usize>::new();
    for distance in rows
        .windows(2)
        .map(|pair| pair[1].time.0 - pair[0].time.0)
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
