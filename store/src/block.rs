//! Runs of commits, compressed. Archives and backups are both a row of these.

use std::io::{self, ErrorKind, Read};

use tidemark_events::{Commit, Seq};

use crate::{Error, codec};

/// What stands before a block's envelope, so that a reader can skip it.
pub(crate) struct Header {
    pub last: Seq,
    pub bytes: u32,
}

pub(crate) fn encode(last: Seq, commits: &[Commit]) -> Result<Vec<u8>, Error> {
    let envelope = codec::compress(commits)?;
    Ok([
        &last.to_be_bytes()[..],
        &(envelope.len() as u32).to_be_bytes(),
        &envelope,
    ]
    .concat())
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
