//! The log in its stored form. Commands read it here while the daemon holds the data folder.

use actix_web::{HttpResponse, web};
use serde::Deserialize;
use tidemark_events::Seq;
use tidemark_store::codec;

use super::auth::Reader;
use super::{Answer, Shared};

#[derive(Deserialize)]
pub struct From {
    from: Option<Seq>,
}

pub async fn commits(_: Reader, admin: Shared, query: web::Query<From>) -> Answer {
    let commits = query.from.map(|from| admin.log.read(from)).transpose()?.unwrap_or_default();
    Ok(HttpResponse::Ok().content_type("application/octet-stream").body(codec::encode(&(admin.log.head(), commits))?))
}
