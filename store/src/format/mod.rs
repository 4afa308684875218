//! The log's bytes, wherever they are kept. `docs/internals/log-format.md` describes them.

pub(crate) mod block;
mod codec;
pub(crate) mod envelope;
pub(crate) mod release;
#[cfg(test)]
mod tests;
mod v1;
mod v2;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tidemark_events::{Commit, Seq};

use crate::Error;
use envelope::Format;
use release::Release;

pub fn encode_commit(commit: &Commit) -> Result<Vec<u8>, Error> {
    Ok(envelope::wrap(&v2::write_commit(commit)?))
}

pub fn decode_commit(envelope: &[u8]) -> Result<Commit, Error> {
    let (format, payload) = envelope::open(envelope)?;
    read_commit(format, payload)
}

fn read_commit(format: Format, payload: &[u8]) -> Result<Commit, Error> {
    match format {
        Format::One => v1::read_commit(payload),
        Format::Two => v2::read_commit(payload),
    }
}

/// The log's head and some commits, as the daemon hands them to a command.
pub fn encode_page(head: Seq, commits: &[Commit]) -> Result<Vec<u8>, Error> {
    let payloads = commits
        .iter()
        .map(v2::write_commit)
        .collect::<Result<Vec<_>, _>>()?;
    Ok(envelope::wrap(&codec::to_bincode(&(
        Release::OLDEST_READER,
        head,
        payloads,
    ))?))
}

pub fn decode_page(envelope: &[u8]) -> Result<(Seq, Vec<Commit>), Error> {
    let (format, payload) = envelope::open(envelope)?;
    if format == Format::One {
        return Err(Error::Unreachable(
            "the daemon runs release 0.1, which this command cannot use; restart it with this \
             release"
                .into(),
        ));
    }
    let (oldest_reader, head, payloads): (Release, Seq, Vec<&[u8]>) = codec::from_bincode(payload)?;
    oldest_reader.check()?;
    Ok((
        head,
        payloads
            .into_iter()
            .map(v2::read_commit)
            .collect::<Result<_, _>>()?,
    ))
}

/// For a cache, such as a snapshot, whose reader knows its type and can do without it.
pub fn encode_cache(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    Ok(envelope::wrap(&codec::compress(&codec::to_bincode(
        value,
    )?)?))
}

pub fn decode_cache<T: DeserializeOwned>(envelope: &[u8]) -> Result<T, Error> {
    let (_, payload) = envelope::open(envelope)?;
    codec::from_bincode(&codec::decompress(payload)?)
}

/// The same in both formats.
pub(crate) fn encode_cursor(seq: Seq) -> Result<Vec<u8>, Error> {
    Ok(envelope::wrap(&codec::to_bincode(&seq)?))
}

pub(crate) fn decode_cursor(envelope: &[u8]) -> Result<Seq, Error> {
    codec::from_bincode(envelope::open(envelope)?.1)
}
