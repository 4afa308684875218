//! Answers and errors as they go over the wire.

use std::time::Duration;

use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value, json};

const USUAL_ANSWER_BYTES: usize = 1024;

#[derive(Debug)]
pub struct Reply {
    pub delay: Duration,
    /// `None` drops the connection once the delay is over.
    pub response: Option<Response<Vec<u8>>>,
    /// Nothing listens on the port, so there was no connection to drop.
    pub refused: bool,
}

impl Reply {
    pub(crate) const REFUSED: Self = Self {
        delay: Duration::ZERO,
        response: None,
        refused: true,
    };

    pub(crate) fn after(delay: Duration, response: Option<Response<Vec<u8>>>) -> Self {
        Self {
            delay,
            response,
            refused: false,
        }
    }

    pub(crate) fn at_once(response: Option<Response<Vec<u8>>>) -> Self {
        Self::after(Duration::ZERO, response)
    }
}

pub(crate) type Answer = Result<Response<Vec<u8>>, ApiError>;

#[derive(Debug)]
pub(crate) struct ApiError {
    status: u16,
    code: String,
    message: String,
    details: Option<Box<Value>>,
}

impl ApiError {
    pub fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self {
            status,
            code: code.into(),
            message: message.into(),
            details: None,
        }
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(404, "not_found", format!("{what} not found")).details(Value::Null)
    }

    pub fn invalid(field: &str, message: &str) -> Self {
        Self::new(422, "invalid_input", message)
            .details(json!({"fields": [{"name": field, "messages": [message]}]}))
    }

    pub fn limit(name: &str) -> Self {
        Self::new(
            403,
            "resource_limit_exceeded",
            format!("{} reached", name.replace('_', " ")),
        )
        .details(json!({"limits": [{"name": name}]}))
    }

    pub fn details(self, details: Value) -> Self {
        Self {
            details: Some(Box::new(details)),
            ..self
        }
    }

    pub fn into_response(self) -> Response<Vec<u8>> {
        let mut error = json!({"code": self.code, "message": self.message});
        if let Some(details) = self.details {
            error["details"] = *details;
        }
        wrapped(self.status, "error", error)
    }
}

pub(crate) fn bytes(status: u16, content_type: &'static str, body: Vec<u8>) -> Response<Vec<u8>> {
    let mut response = Response::new(body);
    *response.status_mut() =
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(crate) fn text(status: u16, body: impl Into<String>) -> Response<Vec<u8>> {
    bytes(
        status,
        "text/plain; charset=utf-8",
        body.into().into_bytes(),
    )
}

pub(crate) fn document(status: u16, body: &impl Serialize) -> Response<Vec<u8>> {
    let mut json = Vec::with_capacity(USUAL_ANSWER_BYTES);
    match serde_json::to_writer(&mut json, body) {
        Ok(()) => bytes(status, "application/json", json),
        Err(error) => text(500, error.to_string()),
    }
}

/// `{"<key>": value}`, the shape of nearly every answer.
pub(crate) fn wrapped(status: u16, key: &str, value: impl Serialize) -> Response<Vec<u8>> {
    document(
        status,
        &Envelope {
            key,
            value,
            meta: None::<()>,
        },
    )
}

pub(crate) struct Envelope<'a, T, M> {
    pub key: &'a str,
    pub value: T,
    pub meta: Option<M>,
}

impl<T: Serialize, M: Serialize> Serialize for Envelope<'_, T, M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry(self.key, &self.value)?;
        if let Some(meta) = &self.meta {
            map.serialize_entry("meta", meta)?;
        }
        map.end()
    }
}
