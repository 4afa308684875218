//! Commits held in memory, in their stored form.

use tidemark_events::{Commit, Seq, Time};

use crate::{Error, codec};

pub(crate) const BYTES_PER_READ: usize = 64 << 10;

#[derive(Clone, Default)]
pub(crate) struct Tail {
    commits: Vec<Stored>,
    bytes: usize,
    newest: Time,
}

#[derive(Clone)]
struct Stored {
    first: Seq,
    last: Seq,
    envelope: Vec<u8>,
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

    /// Whether a commit at `now` should start a new stretch.
    pub fn is_finished(&self, now: Time, most_bytes: usize) -> bool {
        self.head().is_some() && (now.day() > self.newest.day() || self.bytes >= most_bytes)
    }

    /// Each commit's first event and envelope, from the one that holds event `from`.
    pub fn envelopes(&self, from: Seq) -> impl Iterator<Item = (Seq, &[u8])> {
        let start = self.commits.partition_point(|stored| stored.last < from);
        self.commits[start..]
            .iter()
            .map(|stored| (stored.first, &*stored.envelope))
    }

    pub fn read(&self, from: Seq, about_bytes: usize) -> Result<Vec<Commit>, Error> {
        let mut bytes = 0;
        let fits = |(_, envelope): &(Seq, &[u8])| {
            bytes += envelope.len();
            bytes - envelope.len() < about_bytes
        };
        self.envelopes(from)
            .take_while(fits)
            .map(|(_, envelope)| codec::decode(envelope))
            .collect()
    }
}
