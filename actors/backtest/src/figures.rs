//! What a run did in each minute, and what that adds up to.

use crate::bill::{self, Lifetime};
use serde::Serialize;
use std::ops::Range;
use tidemark_events::Minute;

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub start: Minute,
    pub rows: Vec<Row>,
    /// Own servers first.
    pub servers: Vec<Lifetime>,
    /// Of those servers, at the model's prices, if it has them.
    pub cost: Option<f64>,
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

/// A stretch of a run, and what it cost.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Score {
    #[serde(flatten)]
    pub figures: Figures,
    /// In hours' worth, with each server capped at the monthly price.
    pub bill: f64,
}

impl Run {
    /// How many more it would have needed in its worst minute.
    pub fn servers_short(&self) -> u32 {
        let overloaded = self.rows.iter().filter(|row| row.is_overloaded());
        let short =
            overloaded.filter_map(|row| Some((row.demand? - f64::from(row.serving)).ceil() as u32));
        short.max().unwrap_or(0)
    }

    pub fn score(&self, minutes: Range<usize>) -> Score {
        let bill = bill::of(&self.servers, &[bill::an_hours_worth()], minutes.clone());
        Score {
            figures: Figures::of(&self.rows[minutes]),
            bill: crate::outlook::cents(bill),
        }
    }

    /// Without the first day, unless there is no other.
    pub fn scored(&self) -> Score {
        let settling = Some(super::SETTLING_MINUTES).filter(|it| *it < self.rows.len());
        self.score(settling.unwrap_or(0)..self.rows.len())
    }
}
