//! The only file that knows bincode. An envelope is a format byte, a CRC-32 and the value.

use bincode::config::{self, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

const FORMAT: u8 = 1;
/// A corrupt length must be an error, not an allocation that aborts the process.
const LARGEST_VALUE_BYTES: usize = 256 << 20;

fn config() -> impl Config {
    config::standard().with_limit::<LARGEST_VALUE_BYTES>()
}

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    let payload = bincode::serde::encode_to_vec(value, config()).map_err(|error| Error::Damaged(error.to_string()))?;
    Ok([&[FORMAT][..], &checksum(FORMAT, &payload), &payload].concat())
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let damaged = |why: &str| Error::Damaged(format!("a record {why}"));
    let (&[format, ref sum @ ..], payload) = bytes.split_first_chunk::<5>().ok_or_else(|| damaged("is cut short"))?;
    if *sum != checksum(format, payload) {
        return Err(damaged("fails its checksum"));
    }
    if format != FORMAT {
        return Err(Error::NewerFormat(format));
    }
    let decoded = bincode::serde::decode_from_slice(payload, config());
    decoded.map(|(value, _)| value).map_err(|error| damaged(&format!("cannot be decoded ({error})")))
}

fn checksum(format: u8, payload: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&[format]);
    hasher.update(payload);
    hasher.finalize().to_le_bytes()
}
