//! The only file that knows bincode. An envelope is a format byte, a CRC-32 and a payload.

use bincode::config::{self, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

const FORMAT: u8 = 1;
/// A corrupt length must be an error, not an allocation that aborts the process.
pub(crate) const LARGEST_VALUE_BYTES: usize = 256 << 20;
/// Readings are mostly noise, so higher levels save no space, and take ten times the memory.
const COMPRESSION_LEVEL: i32 = 1;

fn config() -> impl Config {
    config::standard().with_limit::<LARGEST_VALUE_BYTES>()
}

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    Ok(wrap(FORMAT, &to_bytes(value)?))
}

pub fn decode<T: DeserializeOwned>(envelope: &[u8]) -> Result<T, Error> {
    from_bytes(unwrap(envelope)?)
}

pub fn compress<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    Ok(wrap(
        FORMAT,
        &zstd::bulk::compress(&to_bytes(value)?, COMPRESSION_LEVEL).map_err(undecodable)?,
    ))
}

pub fn decompress<T: DeserializeOwned>(envelope: &[u8]) -> Result<T, Error> {
    from_bytes(&zstd::decode_all(unwrap(envelope)?).map_err(undecodable)?)
}

pub(crate) fn wrap(format: u8, payload: &[u8]) -> Vec<u8> {
    [&[format][..], &checksum(format, payload), payload].concat()
}

/// The checksum comes first, so that a flipped format byte is damage and not a newer release.
pub(crate) fn unwrap(envelope: &[u8]) -> Result<&[u8], Error> {
    let damaged = |why: &str| Error::Damaged(format!("a record {why}"));
    let (&[format, ref sum @ ..], payload) = envelope
        .split_first_chunk::<5>()
        .ok_or_else(|| damaged("is cut short"))?;
    if *sum != checksum(format, payload) {
        return Err(damaged("fails its checksum"));
    }
    if format == FORMAT {
        Ok(payload)
    } else {
        Err(Error::NewerFormat(format))
    }
}

fn to_bytes<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    bincode::serde::encode_to_vec(value, config()).map_err(undecodable)
}

fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    bincode::serde::decode_from_slice(bytes, config())
        .map(|(value, _)| value)
        .map_err(undecodable)
}

fn undecodable(error: impl std::fmt::Display) -> Error {
    Error::Damaged(format!("a record cannot be decoded ({error})"))
}

fn checksum(format: u8, payload: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&[format]);
    hasher.update(payload);
    hasher.finalize().to_le_bytes()
}
