//! Whether the rows are one series. The mean of several, such as one for each host, is not their load.

use std::collections::HashMap;

use chrono::{Datelike, Timelike, Weekday};
use tidemark_events::Time;
use tidemark_query::words::counted;

use super::layout::{Columns, Labels};

/// Shorter runs of rows are taken for a file that is merely out of order.
const LEAST_ROWS_OF_A_BLOCK: usize = 10;
const WHAT_TO_DO: &str = "If each host or service has its own rows, name the column that tells \
     them apart with --sum-by, or export their sum. If another column holds the time, name it \
     with --time-column";

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub time: Time,
    pub load: Option<f64>,
    /// Its index in the columns.
    pub row: usize,
}

/// The series to add up, each in order of time. `points` are in the file's order.
pub(super) fn split(
    points: Vec<Point>,
    columns: &Columns,
    notes: &mut Vec<String>,
) -> Result<Vec<Vec<Point>>, String> {
    if let [first, _, ..] = &points[..]
        && points.iter().all(|it| it.time == first.time)
    {
        let why = "is the time of every row; name the column that varies with --time-column";
        return Err(columns.times[first.row].refused(why));
    }
    let Some(summed) = &columns.summed else {
        return Ok(vec![as_one(points, columns, notes)?]);
    };
    let mut all = vec![Vec::new(); summed.distinct.len()];
    for point in points {
        all[summed.of_row[point.row]].push(point);
    }
    notes.push(format!(
        "the load is the sum over {} of {}",
        counted(all.len(), "value"),
        summed.name
    ));
    all.into_iter()
        .map(|it| as_one(it, columns, notes))
        .collect()
}

fn as_one(
    mut points: Vec<Point>,
    columns: &Columns,
    notes: &mut Vec<String>,
) -> Result<Vec<Point>, String> {
    let line = |point: Point| columns.times[point.row].line;
    let blocks = blocks(&points);
    points.sort_by_key(|it| it.time);
    for labels in &columns.labels {
        let label = |point: Point| labels.of_row[point.row];
        let at_once = pairs(&points)
            .find(|(one, other)| one.time == other.time && label(*one) != label(*other));
        if let Some(pair) = at_once.or_else(|| side_by_side(&points, label)) {
            return Err(of_labels(labels, pair, line));
        }
    }
    points.retain({
        // A row without a load is a gap only where no other row has one for its time.
        let known = points.iter().filter(|it| it.load.is_some());
        let known: Vec<Time> = known.map(|it| it.time).collect();
        move |it| it.load.is_some() || known.binary_search(&it.time).is_err()
    });
    points.dedup_by_key(|it| (it.time, it.load));
    let repeats: Vec<_> = pairs(&points)
        .filter(|(one, other)| one.time == other.time)
        .collect();
    if let Some((one, other)) = repeats
        .iter()
        .copied()
        .find(|(it, _)| !may_be_set_back(it.time))
    {
        let (one, other, time) = (line(one), line(other), one.time);
        return Err(format!(
            "lines {one} and {other} have different loads for {time}. {WHAT_TO_DO}"
        ));
    }
    if let Some((first, _)) = repeats.first() {
        let note = format!(
            "times repeat from {}, as when clocks are set back; the mean of their loads is used",
            first.time.minute()
        );
        if !notes.contains(&note) {
            notes.push(note);
        }
    } else if let Some((one, other)) =
        blocks.and_then(|it| side_by_side(&points, |point| it[&point.row]))
    {
        let (one, other) = (line(one), line(other));
        return Err(format!(
            "lines {one} and {other} are in two blocks of rows that cover the same period. {WHAT_TO_DO}"
        ));
    }
    Ok(points)
}

fn of_labels(labels: &Labels, (one, other): (Point, Point), line: impl Fn(Point) -> u64) -> String {
    let shown = |point: Point| {
        let label: String = labels.distinct[labels.of_row[point.row]]
            .chars()
            .take(40)
            .collect();
        format!("{label:?} in line {}", line(point))
    };
    let name = &labels.name;
    format!(
        "it has a series for each value of the column {name}, such as {} and {}; add them up with \
         --sum-by {name}, or keep the rows of one",
        shown(one),
        shown(other)
    )
}

fn pairs(points: &[Point]) -> impl Iterator<Item = (Point, Point)> {
    points.windows(2).map(|it| (it[0], it[1]))
}

/// Each row's block, where a block ends when the time turns round. `None` unless there are long ones.
fn blocks(in_file_order: &[Point]) -> Option<HashMap<usize, usize>> {
    let steps = || pairs(in_file_order).map(|(one, next)| (next.time.0 - one.time.0).signum());
    let direction = if steps().sum::<i64>() < 0 { -1 } else { 1 };
    let turns = steps().filter(|step| *step == -direction).count();
    if turns == 0 || (turns + 1) * LEAST_ROWS_OF_A_BLOCK > in_file_order.len() {
        return None;
    }
    let (mut block, mut blocks) = (0, HashMap::new());
    for (point, step) in in_file_order.iter().zip([0].into_iter().chain(steps())) {
        block += usize::from(step == -direction);
        blocks.insert(point.row, block);
    }
    Some(blocks)
}

/// Two rows of labels that each come at a steady interval, with the other's rows in between. A label
/// that merely changes now and then, such as a status, has none in between.
fn side_by_side(points: &[Point], label: impl Fn(Point) -> usize) -> Option<(Point, Point)> {
    let (mut last_of, mut returns) = (HashMap::new(), Vec::new());
    for (index, point) in points.iter().enumerate() {
        if let Some(last) = last_of.insert(label(*point), index) {
            let in_between = (last + 1 < index).then(|| (points[index - 1], *point));
            returns.push((point.time.0 - points[last].time.0, in_between));
        }
    }
    let mut intervals: Vec<i64> = returns.iter().map(|it| it.0).collect();
    intervals.sort_unstable();
    let usual = *intervals.get(intervals.len() / 2)?;
    returns.retain(|(interval, _)| (interval - usual).abs() * 10 <= usual);
    let is_steady = returns.len() * 2 > intervals.len();
    // One alone may be chance.
    returns
        .into_iter()
        .filter_map(|it| it.1)
        .nth(1)
        .filter(|_| is_steady)
}

/// Local times repeat for an hour on a Sunday night in autumn, in either hemisphere.
fn may_be_set_back(time: Time) -> bool {
    let time = time.utc();
    time.weekday() == Weekday::Sun
        && (1..4).contains(&time.hour())
        && [4, 10, 11].contains(&time.month())
}
