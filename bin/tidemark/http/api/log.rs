//! The log in its stored form. Commands read it here while the daemon holds the data folder.

use actix_web::{HttpResponse, web};
use serde::Deserialize;
use tidemark_events::{Seq, Time};
use tidemark_store::format;

use crate::http::auth::Reader;
use crate::http::{Answer, Shared};
use crate::runtime::as_a_reader;

const BYTES: &str = "application/octet-stream";

#[derive(Deserialize)]
pub struct From {
    from: Option<Seq>,
}

#[derive(Deserialize)]
pub struct Wanted {
    edition: String,
    until: i64,
}

pub async fn commits(_: Reader, admin: Shared, query: web::Query<From>) -> Answer {
    let Some(from) = query.from else {
        // Every command asks for the head first, so this waits for no thread.
        let page = format::encode_page(admin.log.head(), &[])?;
        return Ok(HttpResponse::Ok().content_type(BYTES).body(page));
    };
    let read = move || {
        let commits = as_a_reader(|| admin.log.read(from))?;
        format::encode_page(admin.log.head(), &commits)
    };
    Ok(HttpResponse::Ok()
        .content_type(BYTES)
        .body(web::block(read).await??))
}

/// An empty body where there is none.
pub async fn snapshot(_: Reader, admin: Shared, wanted: web::Query<Wanted>) -> Answer {
    let snapshot =
        web::block(move || admin.log.snapshot(&wanted.edition, Time(wanted.until))).await?;
    Ok(HttpResponse::Ok()
        .content_type(BYTES)
        .body(snapshot.unwrap_or_default()))
}
