//! An envelope is a format byte, a CRC-32 and a payload.

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    One = 1,
    Two = 2,
}

impl Format {
    pub fn numbered(number: u8) -> Result<Self, Error> {
        match number {
            1 => Ok(Self::One),
            2 => Ok(Self::Two),
            _ => Err(Error::Newer(format!("it is in format {number}"))),
        }
    }
}

/// In today's format.
pub(crate) fn wrap(payload: &[u8]) -> Vec<u8> {
    wrap_as(Format::Two as u8, payload)
}

pub(crate) fn wrap_as(format: u8, payload: &[u8]) -> Vec<u8> {
    [&[format][..], &checksum(format, payload), payload].concat()
}

/// The checksum comes first, so that a flipped format byte is damage and not a newer release.
pub(crate) fn open(envelope: &[u8]) -> Result<(Format, &[u8]), Error> {
    let Some((&[format, ref sum @ ..], payload)) = envelope.split_first_chunk::<5>() else {
        return Err(Error::Damaged("a record is cut short".into()));
    };
    if *sum != checksum(format, payload) {
        return Err(Error::Damaged("a record fails its checksum".into()));
    }
    Ok((Format::numbered(format)?, payload))
}

fn checksum(format: u8, payload: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&[format]);
    hasher.update(payload);
    hasher.finalize().to_le_bytes()
}
