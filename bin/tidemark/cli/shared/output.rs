//! Data goes to standard output, and the rest to standard error. Neither panics on a closed pipe.

use std::io::{self, Write};

use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use tracing_subscriber::EnvFilter;

use super::{Common, Format};
use crate::terminal::{Messages, Style, printable};

macro_rules! out {
    ($($argument:tt)*) => { $crate::cli::shared::output::line(std::io::stdout(), &format!($($argument)*)) };
}

macro_rules! note {
    ($($argument:tt)*) => { _ = $crate::cli::shared::output::line(std::io::stderr(), &format!($($argument)*)) };
}

/// Every line that a command prints goes through here.
pub fn line(mut to: impl Write, text: &str) -> io::Result<()> {
    writeln!(to, "{}", printable(text))
}

impl Common {
    pub fn wants_json(&self) -> bool {
        self.output == Format::Json
    }

    /// Prints `data` as JSON, or else as `text` words it.
    pub fn print<T: Serialize>(&self, data: &T, text: impl FnOnce(&T) -> String) -> io::Result<()> {
        let printed = if self.wants_json() {
            serde_json::to_string_pretty(data)?
        } else {
            text(data)
        };
        line(io::stdout(), printed.trim_end())
    }
}

/// Lines beside a label. Empty ones are left out.
pub fn labelled(label: &str, lines: &[String]) -> String {
    let labels = [label].into_iter().chain(std::iter::repeat(""));
    let width = console::Term::stdout()
        .size_checked()
        .map_or(usize::MAX, |(_, columns)| usize::from(columns).max(54) - 14);
    let wrapping = textwrap::Options::new(width).subsequent_indent("  ");
    let lines = lines
        .iter()
        .filter(|line| !line.is_empty())
        .flat_map(|line| textwrap::wrap(line, &wrapping))
        .zip(labels);
    lines
        .map(|(line, label)| format!("  {} {line}\n", Style::Dim.of(format!("{label:<11}"))))
        .collect()
}

/// Aligned columns without borders, indented by two.
pub fn table<Row: IntoIterator<Item = String>>(
    header: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header);
    for row in rows {
        table.add_row(row.into_iter().collect::<Vec<_>>());
    }
    table
        .trim_fmt()
        .lines()
        .filter(|line| !line.is_empty())
        .map(|line| format!(" {line}\n"))
        .collect()
}

/// One bar for each stretch of `values`, as high as that stretch's highest.
pub fn sparkline(values: &[f64], highest: f64, width: usize) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let bar = |stretch: &[f64]| {
        let share = stretch.iter().copied().fold(0.0, f64::max) / highest;
        BARS[((share * 7.0).round() as usize).min(7)]
    };
    values
        .chunks(values.len().div_ceil(width).max(1))
        .map(bar)
        .collect()
}

/// The daemon's own messages. `RUST_LOG` overrides `level`.
pub fn log_to_stderr(level: &str) {
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| format!("error,sled=off,tidemark={level}").into());
    let subscriber = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(|| Messages);
    subscriber
        .with_ansi(false)
        .log_internal_errors(false)
        .init();
}

pub fn headline(it: &crate::reports::Headline) -> String {
    let (compared, outcome) = (
        labelled("Compared", std::slice::from_ref(&it.compared)),
        labelled("Result", std::slice::from_ref(&it.outcome)),
    );
    format!("{compared}{outcome}{}", labelled("Warning", &it.warnings))
}

pub fn compared(it: &crate::reports::comparison::Comparison, notes: &[String]) -> String {
    let header: Vec<&str> = [""]
        .into_iter()
        .chain(it.columns.iter().map(String::as_str))
        .collect();
    let rows = it
        .rows
        .iter()
        .map(|(label, cells)| [label.clone()].into_iter().chain(cells.clone()));
    format!("{}\n{}", table(&header, rows), labelled("Note", notes))
}

/// It is drawn only on a terminal, and goes when it is dropped.
pub fn progress(length: u64, doing: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bar:30} {percent}%")
        .unwrap_or(ProgressStyle::default_bar());
    ProgressBar::new(length)
        .with_style(style)
        .with_message(doing)
}
