//! How the `queue` policy turns its readings into a number of servers.

use serde::{Deserialize, Serialize};
use tidemark_events::{Amount, Minute, Queue, QueueReading, QueueReadings, Span, Time};

pub const READ_EVERY: Span = Span(5);
/// After a longer gap, earlier readings are dropped: the total may have been anything meanwhile.
const LONGEST_SILENCE: Span = Span(30);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueueState {
    /// The lowest total of the last `delay`, as it was read in this minute.
    pub total: Option<(Minute, Amount)>,
    pub fell_at: Option<Time>,
}

/// Adds a reading, and drops the readings that no longer affect a decision.
pub fn note(read: &mut QueueReadings, reading: QueueReading, delay: Span) {
    if let Some(last) = read.readings.last() {
        if reading.total < last.total {
            read.fell_at = Some(reading.at);
        }
        if !(last.at..=last.at + LONGEST_SILENCE).contains(&reading.at) {
            read.readings.clear();
        }
    }
    read.readings.push(reading);
    let old = read
        .readings
        .partition_point(|it| it.at + delay <= reading.at);
    read.readings.drain(..old.saturating_sub(1));
}

/// The total that every reading of the last `delay` has reached. `None` without a recent reading.
pub fn lasting_total(read: &QueueReadings, delay: Span, now: Time) -> Option<Amount> {
    let (first, last) = read.readings.first().zip(read.readings.last())?;
    if !(last.at..=last.at + LONGEST_SILENCE).contains(&now) {
        return None;
    }
    if first.at + delay > last.at {
        return Some(Amount(0));
    }
    read.readings.iter().map(|it| it.total).min()
}

/// A total up to `wake_above` needs only the spare servers.
pub fn needs(queue: &Queue, wake_above: Amount, total: Amount) -> u32 {
    let for_jobs = match total > wake_above {
        true => total.0.div_ceil(queue.per_server.0.max(1)),
        false => 0,
    };
    u32::try_from(for_jobs)
        .unwrap_or(u32::MAX)
        .saturating_add(queue.spare)
}
