//! Commits held in memory, in their stored form.

use tidemark_events::{Commit, Seq, Time};

use crate::{Error, format};

pub(crate) const BYTES_PER_READ: usize = 64 << 10;
/// A stretch is held in memory, here and by sled, so a day is sealed in quarters.
const STRETCH_SECONDS: i64 = 6 * 3600;

#[derive(Clone, Default)]
pub(crate) struct Tail {
    commits: Vec<Stored>,
    bytes: usize,
    newest: Time,
}

#[derive(Clone)]
pub(crate) struct Stored {
    pub first: Seq,
    pub last: Seq,
    pub envelope: Vec<u8>,
}

impl Tail {
    pub fn push(&mut self, commit: &Commit, envelope: Vec<u8>) {
        (self.bytes, self.newest) = (self.bytes + envelope.len(), commit.at);
        self.commits.push(Stored {
            first: commit.first,
            last: commit.last(),
            envelope,
        });
    }

    pub fn head(&self) -> Option<Seq> {
        self.commits.last().map(|stored| stored.last)
    }

    pub fn holds(&self, event: Seq) -> bool {
        self.commits.first().is_some_and(|it| it.first <= event) && self.head() >= Some(event)
    }

    /// Once it is larger than `most_bytes`, the older half goes.
    pub fn trim(&mut self, most_bytes: usize) {
        if self.bytes > most_bytes {
            let older = self.commits.drain(..self.commits.len() / 2);
            self.bytes -= older.map(|it| it.envelope.len()).sum::<usize>();
        }
    }

    /// Whether a commit at `now` should start a new stretch.
    pub fn is_finished(&self, now: Time, most_bytes: usize) -> bool {
        let stretch_of = |time: Time| time.0.div_euclid(STRETCH_SECONDS);
        let is_over = stretch_of(now) > stretch_of(self.newest);
        self.head().is_some() && (is_over || self.bytes >= most_bytes)
    }

    pub fn read(&self, from: Seq, about_bytes: usize) -> Result<Vec<Commit>, Error> {
        self.run(from, about_bytes)
            .iter()
            .map(|stored| format::decode_commit(&stored.envelope))
            .collect()
    }

    /// Commits from the one that holds event `from`, until they fill `about_bytes`.
    pub fn run(&self, from: Seq, about_bytes: usize) -> &[Stored] {
        let rest = &self.commits[self.commits.partition_point(|stored| stored.last < from)..];
        let mut bytes = 0;
        let is_full = |stored: &Stored| {
            bytes += stored.envelope.len();
            bytes >= about_bytes
        };
        rest.iter()
            .position(is_full)
            .map_or(rest, |last| &rest[..=last])
    }
}
