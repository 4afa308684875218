//! What a run did in each minute, and what that adds up to.

use serde::Serialize;
use tidemark_events::Minute;

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub start: Minute,
    pub rows: Vec<Row>,
    /// Own servers included.
    pub cost: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Row {
    pub demand: Option<f64>,
    pub serving: u32,
    pub existing: u32,
    pub hours_started: u32,
    pub added: u32,
    pub removed: u32,
    pub is_over_threshold: bool,
    pub is_off_hours: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Figures {
    pub minutes: u32,
    pub billed_hours: u32,
    /// Demand exceeded the servers that served.
    pub overloaded_minutes: u32,
    pub minutes_over_threshold: u32,
    pub additions: u32,
    pub removals: u32,
    pub peak_size: u32,
    /// The median.
    pub usual_size: u32,
}

impl Row {
    pub fn is_overloaded(&self) -> bool {
        !self.is_off_hours
            && self
                .demand
                .is_some_and(|demand| demand > self.serving.into())
    }
}

impl Figures {
    pub fn of(rows: &[Row]) -> Self {
        let sum = |of: fn(&Row) -> u32| rows.iter().map(of).sum();
        let mut sizes: Vec<u32> = rows.iter().map(|row| row.serving).collect();
        sizes.sort_unstable();
        Self {
            minutes: rows.len() as u32,
            billed_hours: sum(|row| row.hours_started),
            overloaded_minutes: sum(|row| row.is_overloaded().into()),
            minutes_over_threshold: sum(|row| row.is_over_threshold.into()),
            additions: sum(|row| row.added),
            removals: sum(|row| row.removed),
            peak_size: sizes.last().copied().unwrap_or(0),
            usual_size: sizes.get(sizes.len() / 2).copied().unwrap_or(0),
        }
    }

    pub fn overloaded_percent(&self) -> f64 {
        100.0 * f64::from(self.overloaded_minutes) / f64::from(self.minutes.max(1))
    }
}

impl Run {
    /// Without the first day, unless there is no other.
    pub fn scored(&self) -> Figures {
        Figures::of(
            self.rows
                .get(super::SETTLING_MINUTES..)
                .filter(|rows| !rows.is_empty())
                .unwrap_or(&self.rows),
        )
    }
}
