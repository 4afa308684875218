//! A month's bill.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::Query;
use serde::Deserialize;
use tidemark_events::GroupName;
use tidemark_query::cost::{self, By, Cost, Question};
use utoipa::{IntoParams, ToSchema};

use super::groups::Name;
use crate::http::auth::Reader;
use crate::http::{Answer, Refusal, Shared};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct CostQuery {
    /// Default: that of the newest event.
    #[param(example = "2026-11")]
    month: Option<String>,
    #[param(inline)]
    by: Option<By>,
    #[param(inline)]
    format: Option<Format>,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Json,
    Csv,
}

/// What a month's managed servers cost, by default by group
#[utoipa::path(get, path = "/v1/cost", params(CostQuery), responses((status = OK, content((Cost = "application/json"), (String = "text/csv")))))]
pub async fn of_all(_: Reader, admin: Shared, query: Query<CostQuery>) -> Answer {
    answer(admin, None, &query).await
}

/// What a month's managed servers cost one group, by default by cause
#[utoipa::path(get, path = "/v1/groups/{name}/cost", params(CostQuery), responses((status = OK, content((Cost = "application/json"), (String = "text/csv")))))]
pub async fn of_group(_: Reader, admin: Shared, name: Name, query: Query<CostQuery>) -> Answer {
    answer(admin, Some(name.into_inner()), &query).await
}

async fn answer(admin: Shared, group: Option<GroupName>, query: &CostQuery) -> Answer {
    let month = query
        .month
        .as_deref()
        .map(str::parse)
        .transpose()
        .map_err(|why| Refusal::bad_request(format!("month: {why}")))?;
    let question = Question {
        group,
        month,
        by: query.by,
    };
    let cost = admin.scans.run(move |log| cost::of(log, &question)).await?;
    match query.format {
        None | Some(Format::Json) => Ok(HttpResponse::Ok().json(cost)),
        Some(Format::Csv) => {
            let rows = crate::reports::cost_csv::of(&cost)
                .map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
            Ok(HttpResponse::Ok()
                .content_type("text/csv; charset=utf-8")
                .body(rows))
        }
    }
}
