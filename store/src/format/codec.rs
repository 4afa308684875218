//! The only file that knows bincode, MessagePack and zstd.

use bincode::config::{self, Config};
use serde::{Deserialize, Serialize};

use crate::Error;

/// A corrupt length must be an error, not an allocation that aborts the process.
pub(crate) const LARGEST_VALUE_BYTES: usize = 256 << 20;
/// Readings are mostly noise, so higher levels save no space, and take ten times the memory.
const COMPRESSION_LEVEL: i32 = 1;

fn config() -> impl Config {
    config::standard().with_limit::<LARGEST_VALUE_BYTES>()
}

pub(super) fn to_bincode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    bincode::serde::encode_to_vec(value, config()).map_err(undecodable)
}

pub(super) fn from_bincode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Error> {
    let (value, _) =
        bincode::serde::borrow_decode_from_slice(bytes, config()).map_err(undecodable)?;
    Ok(value)
}

/// With the name of each field and variant.
pub(super) fn to_named(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    rmp_serde::to_vec_named(value).map_err(undecodable)
}

/// A field that the type lacks is skipped, and an optional one that the bytes lack is `None`.
pub(super) fn from_named<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, String> {
    rmp_serde::from_slice(bytes).map_err(|error| error.to_string())
}

pub(super) fn compress(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    zstd::bulk::compress(bytes, COMPRESSION_LEVEL).map_err(undecodable)
}

pub(super) fn decompress(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    zstd::decode_all(bytes).map_err(undecodable)
}

pub(super) fn undecodable(error: impl std::fmt::Display) -> Error {
    Error::Damaged(format!("a record cannot be decoded ({error})"))
}
