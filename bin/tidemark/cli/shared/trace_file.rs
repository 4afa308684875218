//! The flags of every command that reads a load trace.

use std::path::Path;

use clap::Args;
use tidemark_backtest::trace::{DateOrder, DecimalMark, Hints, Trace};

use crate::Misuse;

#[derive(Args)]
#[command(next_help_heading = "Trace options")]
pub struct TraceFlags {
    /// Scale the trace so that its busiest minute needs this many servers flat out
    #[arg(long, value_name = "N", default_value = "20", value_parser = servers)]
    pub peak_servers: f64,
    /// The column that holds the load, by name or by number from 1
    #[arg(long)]
    column: Option<String>,
    /// The column that holds the time, by name or by number from 1
    #[arg(long, value_name = "COLUMN")]
    time_column: Option<String>,
    /// Add up the series that this column tells apart, such as one for each host
    #[arg(long, value_name = "COLUMN")]
    sum_by: Option<String>,
    /// How to read dates such as 03/04/2027
    #[arg(long, value_name = "dmy|mdy")]
    date_order: Option<DateOrder>,
    /// The decimal mark in numbers such as 1,200
    #[arg(long, value_name = "point|comma")]
    decimal: Option<DecimalMark>,
}

pub fn servers(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|servers| *servers > 0.0 && *servers <= 1000.0)
        .ok_or("use a number above 0, up to 1000")
}

impl TraceFlags {
    /// The same flags, to read the trace again with.
    pub fn arguments(&self) -> Vec<String> {
        let flags = [
            ("--peak-servers", Some(self.peak_servers.to_string())),
            ("--column", self.column.clone()),
            ("--time-column", self.time_column.clone()),
            ("--sum-by", self.sum_by.clone()),
            ("--date-order", self.date_order.map(|it| it.to_string())),
            ("--decimal", self.decimal.map(|it| it.to_string())),
        ];
        flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.into(), value?]))
            .flatten()
            .collect()
    }

    pub fn read(&self, path: &Path) -> Result<Trace, Misuse> {
        let hints = Hints {
            column: self.column.clone(),
            time_column: self.time_column.clone(),
            sum_by: self.sum_by.clone(),
            date_order: self.date_order,
            decimal: self.decimal,
        };
        let trace = Trace::read(path, &hints).map_err(Misuse)?;
        for assumption in &trace.notes {
            note!("{}: {assumption}", path.display());
        }
        let (missing, minutes) = (
            trace.load.iter().filter(|load| load.is_none()).count(),
            trace.load.len(),
        );
        if missing > 0 {
            note!(
                "{}: {missing} of {minutes} minutes have no row, and keep the load before them",
                path.display()
            );
        }
        Ok(trace)
    }
}
