//! Loads, with either decimal mark and any digit grouping.

use strum::{Display, EnumString};

use super::Cell;
use super::units::without_units;

/// What exporters write for a minute without a value.
const GAPS: [&str; 8] = ["", "-", "nan", "null", "none", "undefined", "n/a", "na"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(ascii_case_insensitive, serialize_all = "lowercase")]
pub enum DecimalMark {
    Point,
    Comma,
}

fn parse(text: &str, mark: DecimalMark) -> Option<f64> {
    let is_plain = |byte: u8| byte.is_ascii_digit() || (byte == b'.' && mark == DecimalMark::Point);
    if text.bytes().all(is_plain) {
        return text.parse().ok().filter(|value: &f64| value.is_finite());
    }
    let (decimal, grouping) = if mark == DecimalMark::Point {
        ('.', ',')
    } else {
        (',', '.')
    };
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
    let groups: Vec<&str> = whole
        .split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’'])
        .collect();
    let (first, rest) = groups.split_first()?;
    let leads_groups =
        (1..=3).contains(&first.trim_start_matches('-').len()) && !first.starts_with('0');
    if !(rest.is_empty() || leads_groups && rest.iter().all(|group| group.len() == 3)) {
        return None;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{}{point}{fraction}", groups.concat())
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
}

pub(super) fn is_number(text: &str) -> bool {
    parse(text, DecimalMark::Point)
        .or_else(|| parse(text, DecimalMark::Comma))
        .is_some()
}

pub(super) fn read(
    cells: &[Cell],
    separator: u8,
    hint: Option<DecimalMark>,
) -> Result<Vec<Option<f64>>, String> {
    let (cells, factors): (Vec<Cell>, Vec<f64>) = without_units(cells)?.into_iter().unzip();
    let mark = hint.map_or_else(|| decimal_mark(&cells, separator), Ok)?;
    let read = |(cell, factor): (&Cell, f64)| match parse(&cell.text, mark) {
        Some(value) if value < 0.0 => Err(cell.refused("is negative, which no load can be")),
        Some(value) if value > 1e30 => Err(cell.refused("is too large to be a load")),
        Some(value) => Ok(Some(value * factor)),
        None if GAPS.iter().any(|gap| cell.text.eq_ignore_ascii_case(gap)) => Ok(None),
        None => Err(cell
            .refused("cannot be read as a load; write plain numbers, all with one decimal mark")),
    };
    cells.iter().zip(factors).map(read).collect()
}

fn decimal_mark(cells: &[Cell], separator: u8) -> Result<DecimalMark, String> {
    use DecimalMark::{Comma, Point};
    let settles = |cell: &Cell| match (parse(&cell.text, Point), parse(&cell.text, Comma)) {
        (Some(_), None) => Some(Point),
        (None, Some(_)) => Some(Comma),
        _ => None,
    };
    if let Some(mark) = cells.iter().find_map(settles) {
        return Ok(mark);
    }
    // Every mark has three digits after it, so it may group thousands.
    let Some(marked) = cells
        .iter()
        .find(|cell| cell.text.contains(['.', ',']) && is_number(&cell.text))
    else {
        return Ok(Point);
    };
    let mark = if marked.text.contains(',') {
        Comma
    } else {
        Point
    };
    let mut bare = cells
        .iter()
        .filter(|cell| !cell.text.contains(['.', ',']))
        .filter_map(|it| parse(&it.text, Point));
    // A trace is scaled to its peak, so the reading matters only beside numbers without a mark.
    if (mark == Point && separator != b';') || bare.all(|value| value == 0.0) {
        return Ok(mark);
    }
    Err(marked.refused(
        "may be thousands or decimals; name the decimal mark with --decimal point or --decimal \
         comma",
    ))
}
