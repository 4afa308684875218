//! Finds a time in a log whose clock may have stepped. Between two steps, times never go back. A
//! time that came twice means its second coming; the first is reached by sequence number.

use tidemark_events::{Commit, Seq, Time};
use tidemark_store::{Error, Log};

use crate::replay;

/// The event and the new time of each step.
pub struct ClockSteps(Vec<(Seq, Time)>);

/// A place in the log: `time`, on the clock that the events `first` to `last` were written by.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    first: Seq,
    pub(crate) last: Seq,
    pub time: Time,
}

impl ClockSteps {
    pub fn of(log: &dyn Log) -> Result<Self, Error> {
        Ok(Self(replay::state(log, None)?.clock_steps))
    }

    pub fn position(&self, time: Time) -> Position {
        let step = self.0.iter().rfind(|(_, to)| *to <= time);
        self.position_near(step.map_or(1, |(seq, _)| *seq), time)
    }

    /// On the clock that wrote this event.
    pub fn position_near(&self, event: Seq, time: Time) -> Position {
        let mut steps = self.0.iter().map(|(seq, _)| *seq);
        Position {
            first: steps.clone().rfind(|seq| *seq <= event).unwrap_or(1),
            last: steps
                .find(|seq| *seq > event)
                .map_or(Seq::MAX, |next| next - 1),
            time,
        }
    }
}

impl Position {
    pub const END: Self = Self {
        first: 1,
        last: Seq::MAX,
        time: Time(i64::MAX),
    };

    pub fn of(log: &dyn Log, time: Option<Time>) -> Result<Self, Error> {
        match time {
            Some(time) => Ok(ClockSteps::of(log)?.position(time)),
            None => Ok(Self::END),
        }
    }

    /// Another time on the same clock.
    pub fn at(self, time: Time) -> Self {
        Self { time, ..self }
    }

    pub fn is_before(self, commit: &Commit) -> bool {
        commit.first > self.last || (commit.first >= self.first && commit.at > self.time)
    }
}

/// The first event at or after `time`, or the one past the head.
pub fn first_since(log: &dyn Log, time: Time) -> Result<Seq, Error> {
    let before = ClockSteps::of(log)?
        .position(time)
        .at(Time(time.0.saturating_sub(1)));
    let (mut low, mut high) = (1, log.head() + 1);
    while low < high {
        let batch = log.read(low.midpoint(high))?;
        let (Some(first), Some(last)) = (batch.first(), batch.last()) else {
            break;
        };
        match batch.iter().find(|commit| before.is_before(commit)) {
            Some(found) if found.first > first.first => return Ok(found.first),
            Some(found) => high = found.first,
            None => low = last.next(),
        }
    }
    Ok(low)
}
