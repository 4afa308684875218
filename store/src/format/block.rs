//! Runs of commits, compressed. Archives and backups are both a row of these.

use super::envelope::{self, Format};
use super::release::Release;
use super::{codec, read_commit, v1};
use crate::Error;
use std::io::{self, ErrorKind, Read};

use tidemark_events::{Commit, Seq};

/// What stands before a block's envelope, so that a reader can skip it.
pub(crate) struct Header {
    pub last: Seq,
    pub bytes: u32,
}

/// Each commit keeps the bytes and the format that it was written with.
pub(crate) fn encode<'a>(
    last: Seq,
    envelopes: impl Iterator<Item = &'a [u8]>,
) -> Result<Vec<u8>, Error> {
    let mut commits = Vec::new();
    for envelope in envelopes {
        let (format, payload) = envelope::open(envelope)?;
        commits.push((format as u8, payload));
    }
    let payload = codec::compress(&codec::to_bincode(&(Release::OLDEST_READER, commits))?)?;
    let envelope = envelope::wrap(&payload);
    Ok([
        &last.to_be_bytes()[..],
        &(envelope.len() as u32).to_be_bytes(),
        &envelope,
    ]
    .concat())
}

pub(crate) fn decode(envelope: &[u8]) -> Result<Vec<Commit>, Error> {
    let (format, compressed) = envelope::open(envelope)?;
    let payload = codec::decompress(compressed)?;
    if format == Format::One {
        return v1::read_commits(&payload);
    }
    let (oldest_reader, commits): (Release, Vec<(u8, &[u8])>) = codec::from_bincode(&payload)?;
    oldest_reader.check()?;
    commits
        .into_iter()
        .map(|(format, payload)| read_commit(Format::numbered(format)?, payload))
        .collect()
}

impl Header {
    pub fn read(from: &mut impl Read) -> io::Result<Self> {
        let (mut last, mut bytes) = ([0; 8], [0; 4]);
        from.read_exact(&mut last)?;
        from.read_exact(&mut bytes)?;
        Ok(Self {
            last: Seq::from_be_bytes(last),
            bytes: u32::from_be_bytes(bytes),
        })
    }

    pub fn envelope(&self, from: &mut impl Read) -> io::Result<Vec<u8>> {
        if self.bytes as usize > codec::LARGEST_VALUE_BYTES {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let mut envelope = vec![0; self.bytes as usize];
        from.read_exact(&mut envelope).map(|()| envelope)
    }
}
