//! Errors, as `application/problem+json`.

use actix_web::error::BlockingError;
use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use serde::Serialize;
use tidemark_actors::Declined;
use tidemark_events::Problem;
use tidemark_query::audit::Unanswered;
use utoipa::ToSchema;

use super::Answer;
use super::auth::Reader;

#[derive(Debug, Serialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    title: &'static str,
    status: u16,
    detail: String,
    /// Each bad setting, as `field` and `message`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>, required = false)]
    pub errors: Vec<Problem>,
    /// The change that was asked for may have been made.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub outcome_unknown: bool,
}

impl Refusal {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            title,
            status: status.as_u16(),
            detail: detail.to_string(),
            errors: Vec::new(),
            outcome_unknown: false,
        }
    }

    pub fn bad_request(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }
}

impl From<tidemark_store::Error> for Refusal {
    fn from(error: tidemark_store::Error) -> Self {
        match error {
            tidemark_store::Error::Database(_) => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
            _ => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
        }
    }
}

/// Of reading the file.
impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        if let Some(Declined::Unsettled) = error.downcast_ref() {
            return Declined::Unsettled.into();
        }
        let status = match error.is::<crate::Misuse>() {
            true => StatusCode::UNPROCESSABLE_ENTITY,
            false => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, format!("{error:#}"))
    }
}

impl From<BlockingError> for Refusal {
    fn from(_: BlockingError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, tidemark_actors::Stopped)
    }
}

impl From<Unanswered> for Refusal {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::NotInLog(why) => Self::new(StatusCode::NOT_FOUND, why),
            Unanswered::Store(error) => error.into(),
        }
    }
}

impl From<Declined> for Refusal {
    fn from(declined: Declined) -> Self {
        let (status, errors) = match &declined {
            Declined::NoSuchGroup(..) => (StatusCode::NOT_FOUND, Vec::new()),
            Declined::Invalid(_) => (StatusCode::UNPROCESSABLE_ENTITY, Vec::new()),
            Declined::Settings(problems) => (StatusCode::UNPROCESSABLE_ENTITY, problems.clone()),
            Declined::NotNow(_) => (StatusCode::CONFLICT, Vec::new()),
            Declined::Outdated => (StatusCode::PRECONDITION_FAILED, Vec::new()),
            Declined::Stopped(_) | Declined::Unsettled => {
                (StatusCode::SERVICE_UNAVAILABLE, Vec::new())
            }
        };
        Self {
            errors,
            outcome_unknown: matches!(declined, Declined::Unsettled),
            ..Self::new(status, declined)
        }
    }
}

impl ResponseError for Refusal {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        if self.status_code() == StatusCode::UNAUTHORIZED {
            response.insert_header((header::WWW_AUTHENTICATE, "Bearer"));
        }
        response.content_type("application/problem+json").json(self)
    }
}

pub async fn no_route(_: Reader) -> Answer {
    Err(Refusal::new(
        StatusCode::NOT_FOUND,
        "there is no such route",
    ))
}
