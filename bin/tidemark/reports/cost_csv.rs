//! A month's bill for a spreadsheet.

use anyhow::Result;
use tidemark_query::cost::Cost;

pub fn of(cost: &Cost) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let header = [
        "name",
        "cost",
        "currency",
        "hours",
        "unserved_hours",
        "month_before",
        "same_days",
    ];
    // The last is what `month_before` stands against, where that is only a part of `cost`.
    let columns = header.len() - usize::from(cost.same_days.is_none());
    writer.write_record(&header[..columns])?;
    let or_empty = |sum: Option<f64>| sum.map(|it| it.to_string()).unwrap_or_default();
    for row in &cost.rows {
        let cells = [
            as_text(&row.name),
            row.cost.map_or("unknown".into(), |it| it.to_string()),
            as_text(cost.currency.as_deref().unwrap_or_default()),
            row.hours.to_string(),
            row.unserved_hours.to_string(),
            or_empty(row.month_before),
            or_empty(row.same_days),
        ];
        writer.write_record(&cells[..columns])?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet takes a cell that starts with one of these for a formula.
fn as_text(cell: &str) -> String {
    match cell.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{cell}"),
        false => cell.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_formula_becomes_text() {
        assert_eq!(
            [super::as_text(" =1+1"), super::as_text("cx23")],
            ["' =1+1", "cx23"]
        );
    }
}
