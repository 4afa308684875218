//! A rule's window: which minutes it spans, whether it is measured, and whether the rule holds.

use tidemark_events::{Minute, Rule, RuleTest, Verdict};

use super::figure::{Figure, Fine};
use super::history::History;
use super::metrics::Metrics;

const MOST_MISSING_MINUTES: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Out,
    In,
}

pub struct Window {
    pub until: Minute,
    pub missing: u32,
    pub measured: bool,
    pub figures: Option<Figures>,
}

/// What the minutes that have a figure add up to.
#[derive(Clone, Copy)]
pub struct Figures {
    pub newest: Minute,
    pub lowest: Fine,
    pub highest: Fine,
    pub highest_load: Fine,
    minutes: u32,
    sum: u128,
    load_sum: u128,
}

/// One minute's figure as a rule sees it.
#[inline]
pub fn figure(
    history: &History,
    rule: &Rule,
    direction: Direction,
    minute: Minute,
) -> Option<Figure> {
    let figure = usable(history, rule, direction, minute)?;
    if !rule.smoothed {
        return Some(figure);
    }
    let before = usable(history, rule, direction, minute - 1).unwrap_or(figure);
    let mean = |one: Fine, other: Fine| Fine(one.0.midpoint(other.0));
    Some(Figure {
        value: mean(figure.value, before.value),
        load: mean(figure.load, before.load),
        ..figure
    })
}

#[inline]
fn usable(history: &History, rule: &Rule, direction: Direction, minute: Minute) -> Option<Figure> {
    let figure = history.figure(&rule.metric, minute)?;
    (figure.complete || direction == Direction::Out).then_some(figure)
}

impl Window {
    pub fn of(metrics: Metrics<'_>, rule: &Rule, direction: Direction, now: Minute) -> Self {
        let until = metrics.expected_until(&rule.metric, now);
        let minutes = (until + 1 - rule.minutes).through(until);
        let mut figures: Option<Figures> = None;
        for minute in minutes {
            match (
                figure(&metrics.load.history, rule, direction, minute),
                &mut figures,
            ) {
                (Some(figure), Some(figures)) => figures.add(minute, figure),
                (Some(figure), None) => figures = Some(Figures::of(minute, figure)),
                (None, _) => {}
            }
        }
        let missing = rule.minutes - figures.map_or(0, |figures| figures.minutes);
        let measured = figures.is_some()
            && missing <= MOST_MISSING_MINUTES
            && !metrics.is_too_old(&rule.metric, until, now);
        Self {
            until,
            missing,
            measured,
            figures,
        }
    }

    pub fn verdict(&self, holds: impl FnOnce(Figures) -> bool) -> Verdict {
        match self.figures.filter(|_| self.measured).map(holds) {
            None => Verdict::Unmeasured,
            Some(true) => Verdict::Holds,
            Some(false) => Verdict::DoesNotHold,
        }
    }

    pub fn test(&self, metrics: Metrics<'_>, rule: &Rule, direction: Direction) -> RuleTest {
        let threshold = Fine::from(rule.threshold);
        let verdict = self.verdict(|figures| match direction {
            Direction::Out => figures.lowest > threshold,
            Direction::In => figures.highest < threshold,
        });
        let closest = |figures: Figures| {
            if direction == Direction::Out {
                figures.lowest
            } else {
                figures.highest
            }
        };
        let growing = direction == Direction::Out && verdict == Verdict::Holds;
        RuleTest {
            metric: rule.metric.clone(),
            threshold: rule.threshold,
            minutes: rule.minutes,
            until: self.until,
            missing: self.missing,
            closest: self.figures.map(|figures| closest(figures).amount()),
            mean: self
                .figures
                .map(|figures| Fine(figures.sum).divided(figures.minutes).amount()),
            verdict,
            needs: self
                .figures
                .filter(|_| growing)
                .map(|figures| figures.servers_needed(metrics, rule)),
        }
    }
}

impl Figures {
    fn of(minute: Minute, figure: Figure) -> Self {
        let Figure { value, load, .. } = figure;
        Self {
            newest: minute,
            lowest: value,
            highest: value,
            highest_load: load,
            minutes: 1,
            sum: value.0,
            load_sum: load.0,
        }
    }

    fn add(&mut self, minute: Minute, Figure { value, load, .. }: Figure) {
        self.newest = minute;
        self.lowest = self.lowest.min(value);
        self.highest = self.highest.max(value);
        self.highest_load = self.highest_load.max(load);
        self.minutes += 1;
        self.sum += value.0;
        self.load_sum += load.0;
    }

    /// The servers that the rule needs. A total is used as it is, since its older per-server
    /// figures, times a count that has just grown, would overshoot.
    fn servers_needed(self, metrics: Metrics<'_>, rule: &Rule) -> u32 {
        let load_sum = if metrics.setup.settings().is_total(&rule.metric) {
            self.load_sum
        } else {
            self.sum
                * metrics
                    .load
                    .history
                    .counted(self.newest)
                    .map_or(0, |counted| counted.servers.len() as u128)
        };
        let per_server = Fine::from(rule.threshold).0 * u128::from(self.minutes);
        u32::try_from(load_sum.div_ceil(per_server.max(1))).unwrap_or(u32::MAX)
    }
}
