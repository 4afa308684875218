//! A request's JSON body.

use actix_web::http::StatusCode;
use actix_web::web::{Bytes, Payload};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Refusal;

pub const LARGEST_BODY_BYTES: usize = 64 << 10;

pub async fn bytes(payload: Payload) -> Result<Bytes, Refusal> {
    let too_large = |_| {
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a body has at most {} KiB", LARGEST_BODY_BYTES >> 10),
        )
    };
    let read = payload.to_bytes_limited(LARGEST_BODY_BYTES).await;
    read.map_err(too_large)?.map_err(Refusal::bad_request)
}

/// No body counts as `{}`, and the content type is not looked at, so that a plain `curl -d` works.
pub async fn json<T: DeserializeOwned>(payload: Payload) -> Result<T, Refusal> {
    let bytes = bytes(payload).await?;
    let object: Map<String, Value> =
        serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes }).map_err(|error| {
            Refusal::bad_request(format!("the body is not a JSON object: {error}"))
        })?;
    serde_path_to_error::deserialize(Value::from(object))
        .map_err(|error| Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, error))
}
