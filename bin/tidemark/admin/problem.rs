//! Errors, as `application/problem+json`.

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use serde_json::json;

use super::Answer;
use super::auth::Reader;

#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    status: StatusCode,
    detail: String,
}

impl Refusal {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self { status, detail: detail.to_string() }
    }
}

impl From<tidemark_store::Error> for Refusal {
    fn from(error: tidemark_store::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl ResponseError for Refusal {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status);
        if self.status == StatusCode::UNAUTHORIZED {
            response.insert_header((header::WWW_AUTHENTICATE, "Bearer"));
        }
        let body =
            json!({ "title": self.status.canonical_reason(), "status": self.status.as_u16(), "detail": self.detail });
        response.content_type("application/problem+json").body(body.to_string())
    }
}

pub async fn no_route(_: Reader) -> Answer {
    Err(Refusal::new(StatusCode::NOT_FOUND, "there is no such route"))
}
