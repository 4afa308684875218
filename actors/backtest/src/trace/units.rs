//! Loads that an export has formatted with a unit, such as `812 req/s` or `1.2K req/s`.

use super::Cell;
use super::numbers::is_number;

/// The number, and what follows it.
fn split_unit(text: &str) -> (&str, &str) {
    let is_unit = |unit: &str| {
        unit.starts_with(|it: char| it.is_alphabetic() || "%/".contains(it))
            && !unit.contains(|it: char| it.is_ascii_digit())
    };
    let end = text
        .rfind(|it: char| it.is_ascii_digit())
        .map_or(0, |last| last + 1);
    let (number, unit) = text.split_at(end);
    match !number.is_empty() && is_unit(unit.trim_start()) {
        true => (number, unit.trim_start()),
        false => (text, ""),
    }
}

/// With or without a unit.
pub(super) fn is_load(text: &str) -> bool {
    is_number(split_unit(text).0)
}

/// Each cell's number, and the factor of its prefix. Grafana changes that from row to row.
pub(super) fn without_units(cells: &[Cell]) -> Result<Vec<(Cell, f64)>, String> {
    if cells.iter().all(|cell| split_unit(&cell.text).1.is_empty()) {
        return Ok(cells.iter().map(|cell| (cell.clone(), 1.0)).collect());
    }
    const PREFIXES: [(&str, f64); 11] = [
        ("", 1.0),
        ("Ki", 1024.0),
        ("Mi", 1_048_576.0),
        ("Gi", 1_073_741_824.0),
        ("Mil", 1e6),
        ("Bil", 1e9),
        ("K", 1e3),
        ("k", 1e3),
        ("M", 1e6),
        ("G", 1e9),
        ("m", 1e-3),
    ];
    let loads = cells.iter().filter(|cell| is_load(&cell.text));
    let units: Vec<&str> = loads.map(|cell| split_unit(&cell.text).1).collect();
    let factor = |unit: &str, base: &str| {
        let prefix = unit.strip_suffix(base)?.trim();
        Some(PREFIXES.iter().find(|it| it.0 == prefix)?.1)
    };
    // A trace is scaled to its peak, so a prefix that all rows share can count as part of the unit.
    let shortest = units
        .iter()
        .copied()
        .filter(|it| !it.is_empty())
        .min_by_key(|it| it.len())
        .unwrap_or("");
    let mut bases = PREFIXES
        .iter()
        .filter_map(|it| Some(shortest.strip_prefix(it.0)?.trim()));
    let base = bases
        .find(|base| units.iter().all(|unit| factor(unit, base).is_some()))
        .unwrap_or(shortest);
    let mut numbers = Vec::new();
    for cell in cells {
        if !is_load(&cell.text) {
            numbers.push((cell.clone(), 1.0));
            continue;
        }
        let (number, unit) = split_unit(&cell.text);
        let factor = factor(unit, base).ok_or_else(|| {
            cell.refused("has another unit than other rows; export the numbers unformatted")
        })?;
        numbers.push((
            Cell {
                line: cell.line,
                text: number.into(),
            },
            factor,
        ));
    }
    Ok(numbers)
}
