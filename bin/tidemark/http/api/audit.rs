//! A group's past: its timeline, and the reasons of one minute.

use actix_web::HttpResponse;
use actix_web::web::Query;
use serde::Deserialize;
use tidemark_query::audit::{self, Moment};
use tidemark_query::explain::Explanation;
use tidemark_query::timeline::Timeline;
use utoipa::IntoParams;

use super::groups::Name;
use crate::http::auth::Reader;
use crate::http::{Answer, Refusal, Shared};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Period {
    /// Default: 7 days before `until`.
    #[param(example = "2h ago")]
    since: Option<String>,
    until: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Which {
    /// Any time in the minute. With neither this nor `seq`, the latest decision.
    #[param(example = "1m ago")]
    at: Option<String>,
    /// Any event of the minute.
    seq: Option<u64>,
}

/// What happened, in sentences
#[utoipa::path(
    get,
    path = "/v1/groups/{name}/timeline",
    params(Period),
    responses((status = OK, body = Timeline)),
)]
pub async fn timeline(_: Reader, admin: Shared, name: Name, period: Query<Period>) -> Answer {
    admin.commands.look(&name, |_| ())?;
    let (since, until) = (
        admin.time("since", period.since.as_deref())?,
        admin.time("until", period.until.as_deref())?,
    );
    Ok(HttpResponse::Ok().json(
        admin
            .scans
            .run(move |log| audit::timeline(log, &name, since, until))
            .await?,
    ))
}

/// Why it did, or did not, scale in one minute
#[utoipa::path(
    get,
    path = "/v1/groups/{name}/explain",
    params(Which),
    responses((status = OK, body = Explanation)),
)]
pub async fn explain(_: Reader, admin: Shared, name: Name, which: Query<Which>) -> Answer {
    admin.commands.look(&name, |_| ())?;
    let moment = match (admin.time("at", which.at.as_deref())?, which.seq) {
        (Some(_), Some(_)) => return Err(Refusal::bad_request("give either at or seq")),
        (at, seq) => at
            .map(Moment::At)
            .or(seq.map(Moment::Seq))
            .unwrap_or(Moment::Latest),
    };
    Ok(HttpResponse::Ok().json(
        admin
            .scans
            .run(move |log| audit::explain(log, &name, moment))
            .await?,
    ))
}
