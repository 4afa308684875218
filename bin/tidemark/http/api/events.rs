//! The log as JSON: in pages, and as a stream that resumes.

use std::sync::Arc;
use std::time::Duration;

use actix_web::http::{StatusCode, header};
use actix_web::web::{Bytes, Query};
use actix_web::{HttpRequest, HttpResponse};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sse_stream::{EncodeError, Sse};
use tidemark_events::{Commit, Seq};
use tidemark_query::filter::Filter;
use tidemark_query::words::event_type;
use tidemark_store::{Log, commits};
use tokio::sync::{OwnedSemaphorePermit, watch};
use utoipa::{IntoParams, ToSchema};

use crate::http::auth::Reader;
use crate::http::state::MOST_STREAMS;
use crate::http::tokens::Token;
use crate::http::{Answer, Refusal, Shared};

const USUAL_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;
/// Also how a client that has gone is noticed.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
const EMPTY_COMMENT: Bytes = Bytes::from_static(b":\n\n");
const RECONNECT_AFTER: Duration = Duration::from_secs(1);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// Start after this event.
    after: Option<u64>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
    group: Option<String>,
    /// Event types, separated by commas.
    r#type: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Following {
    /// Start after this event. `Last-Event-ID` wins over it. With neither, only new events are
    /// sent.
    after: Option<u64>,
    group: Option<String>,
    /// Event types, separated by commas.
    r#type: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Page {
    #[schema(value_type = Vec<Object>)]
    events: Vec<Map<String, Value>>,
    /// The `after` of the next page.
    next: u64,
    head: u64,
}

fn filter(
    admin: &Shared,
    token: &Token,
    group: Option<String>,
    types: Option<&str>,
) -> Result<Filter, Refusal> {
    if let Some(group) = group.as_ref().filter(|it| !token.covers(it)) {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            format!("the token {} is not for {group}", token.name),
        ));
    }
    group
        .iter()
        .try_for_each(|name| admin.commands.look(&name.as_str().into(), |_| ()))?;
    let types = types
        .into_iter()
        .flat_map(|types| types.split(','))
        .map(event_type)
        .collect::<Result<_, _>>();
    Ok(Filter {
        groups: group.map(|it| vec![it]).or(token.groups.clone()),
        types: types.map_err(Refusal::bad_request)?,
    })
}

/// A reader that is ahead of the log followed another one, or this one before a restore.
async fn check_reached(admin: &Shared, after: Seq) -> Result<(), Refusal> {
    admin.await_event(after).await;
    let head = admin.log.head();
    if after > head {
        Err(Refusal::new(
            StatusCode::CONFLICT,
            format!("the log ends at event {head}, before {after}"),
        ))
    } else {
        Ok(())
    }
}

/// A page of events
#[utoipa::path(get, path = "/v1/events", params(Paging), responses((status = OK, body = Page)))]
pub async fn page(Reader(token): Reader, admin: Shared, query: Query<Paging>) -> Answer {
    let Paging {
        after,
        limit,
        group,
        r#type,
    } = query.into_inner();
    let (after, limit) = (after.unwrap_or(0), limit.unwrap_or(USUAL_PAGE));
    if !(1..=LARGEST_PAGE).contains(&limit) {
        return Err(Refusal::bad_request(format!(
            "limit is from 1 to {LARGEST_PAGE}, not {limit}"
        )));
    }
    check_reached(&admin, after).await?;
    let filter = filter(&admin, &token, group, r#type.as_deref())?;
    Ok(HttpResponse::Ok().json(
        admin
            .scans
            .run(move |log| read_page(log, after, limit, &filter))
            .await?,
    ))
}

fn read_page(
    log: &dyn Log,
    after: Seq,
    limit: usize,
    filter: &Filter,
) -> Result<Page, tidemark_store::Error> {
    let mut page = Page {
        events: Vec::new(),
        next: after,
        head: 0,
    };
    'reading: for commit in commits(log, after.saturating_add(1)) {
        for record in commit?.records().filter(|record| record.seq > after) {
            page.next = record.seq;
            page.events.extend(
                filter
                    .admits(&record)
                    .then(|| tidemark_query::json::record(&record)),
            );
            if page.events.len() == limit {
                break 'reading;
            }
        }
    }
    Ok(Page {
        head: log.head(),
        ..page
    })
}

/// Server-sent events. Each has its sequence number as `id`
#[utoipa::path(
    get, path = "/v1/events/stream",
    params(Following, ("Last-Event-ID" = Option<u64>, Header)),
    responses((status = OK, content_type = "text/event-stream", body = String)),
)]
pub async fn stream(
    Reader(token): Reader,
    admin: Shared,
    query: Query<Following>,
    http: HttpRequest,
) -> Answer {
    let Following {
        after,
        group,
        r#type,
    } = query.into_inner();
    let resumed = http.headers().get("last-event-id").map(|id| {
        let id = id.to_str().ok().and_then(|id| id.trim().parse().ok());
        id.ok_or_else(|| Refusal::bad_request("Last-Event-ID is not a sequence number"))
    });
    let after = resumed.transpose()?.or(after).unwrap_or(admin.log.head());
    check_reached(&admin, after).await?;
    let filter = filter(&admin, &token, group, r#type.as_deref())?;
    let full = |_| {
        Refusal::new(
            StatusCode::TOO_MANY_REQUESTS,
            format!("{MOST_STREAMS} streams are open; close one"),
        )
    };
    let place = admin.streams.clone().try_acquire_owned().map_err(full)?;
    let subscriber = Subscriber {
        head: admin.views.subscribe(),
        admin,
        token,
        after,
        filter,
        _place: place,
    };
    // An id without data is no event, but a client that is cut off resumes from it.
    let opening = Sse::default()
        .id(after.to_string())
        .retry_duration(RECONNECT_AFTER);
    let rest =
        futures::stream::unfold(subscriber, Subscriber::next).flat_map(futures::stream::iter);
    let chunks = futures::stream::iter([opening.encode()]).chain(rest);
    let mut response = HttpResponse::Ok();
    response
        .insert_header((header::CACHE_CONTROL, "no-store"))
        .insert_header(("x-accel-buffering", "no"));
    Ok(response.content_type("text/event-stream").streaming(chunks))
}

/// It is asked for more only as its client reads, and holds nothing but its place in the log.
struct Subscriber {
    admin: Shared,
    head: watch::Receiver<Seq>,
    token: Arc<Token>,
    after: Seq,
    filter: Filter,
    _place: OwnedSemaphorePermit,
}

impl Subscriber {
    async fn next(mut self) -> Option<(Vec<Result<Bytes, EncodeError>>, Self)> {
        let chunks = match tokio::time::timeout(KEEP_ALIVE, self.messages()).await {
            Ok(messages) => messages?.into_iter().map(Sse::encode).collect(),
            Err(_) => vec![Ok(EMPTY_COMMENT)],
        };
        self.admin
            .tokens
            .still_has(&self.token)
            .then_some((chunks, self))
    }

    /// A stream that keeps up reads a few events from memory. One that is behind waits its turn.
    async fn read(&self, from: Seq) -> Option<Vec<Commit>> {
        if self.admin.log.is_at_hand(from) {
            tokio::task::yield_now().await;
            return self.admin.log.read(from).ok();
        }
        self.admin.scans.run(move |log| log.read(from)).await.ok()
    }

    async fn messages(&mut self) -> Option<Vec<Sse>> {
        let mut messages = Vec::new();
        while messages.is_empty() {
            let after = self.after;
            self.head.wait_for(|head| *head > after).await.ok()?;
            for commit in self.read(after + 1).await? {
                let new = commit.records().filter(|record| record.seq > after);
                for record in new.filter(|record| self.filter.admits(record)) {
                    let data = Value::from(tidemark_query::json::record(&record));
                    messages.push(
                        Sse::default()
                            .id(record.seq.to_string())
                            .data(data.to_string()),
                    );
                }
                self.after = commit.last();
            }
        }
        Some(messages)
    }
}
