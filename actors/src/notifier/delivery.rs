//! Delivers the log's events to one webhook.

use std::time::Duration;

use http::StatusCode;
use tidemark_events::{Event, Record, Seq, Span};
use tidemark_query::clock::first_since;
use tidemark_store::Error;

use super::format::{Format, Notice};
use super::message::{self, Selection};
use super::{Shared, Webhook, call};
use crate::journal::Entry;

/// Slack takes one message a second, and the other services a few.
const BETWEEN_CHAT_MESSAGES: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Span = Span::minutes(5);
const PAUSE_FOR_THE_STORE: Span = Span(10);
/// The cursor is also saved after this many unsent events, so that a restart has little to reread.
const EVENTS_BETWEEN_CURSORS: Seq = 10_000;

pub(super) struct Delivery {
    pub shared: Shared,
    pub name: String,
    pub webhook: Webhook,
}

impl Delivery {
    /// Returns the cursor to go on from. A new webhook starts at the head of the log, and a webhook
    /// with a damaged cursor gets the last day again.
    pub async fn resume(&self) -> Result<Seq, Error> {
        let (store, name) = (&self.shared.store, self.webhook.fingerprint());
        let log = store.log();
        let cursor = match store.cursor(name.clone()).await {
            Ok(cursor) => cursor.unwrap_or(Seq::MAX).min(log.head()),
            Err(error @ Error::Database(_)) => return Err(error),
            Err(_) => {
                tracing::warn!(
                    "the cursor of {} cannot be read, so the last day's events are sent again",
                    self.name
                );
                first_since(&*log, self.shared.environment.clock.now() - Span::hours(24))? - 1
            }
        };
        store.keep_cursor(name, cursor).await?;
        self.shared
            .views
            .running
            .webhooks
            .note_cursor(&self.name, cursor);
        Ok(cursor)
    }

    pub async fn run(self, mut cursor: Seq) {
        let (mut head, mut kept, mut selection) =
            (self.shared.views.subscribe(), cursor, Selection::default());
        while head.wait_for(|head| *head > cursor).await.is_ok() {
            if let Err(error) = self.catch_up(&mut cursor, &mut kept, &mut selection).await {
                tracing::warn!("{} waits: {error}", self.name);
                let pause = if error.is_lasting() {
                    LONGEST_BACK_OFF
                } else {
                    PAUSE_FOR_THE_STORE
                };
                self.shared.environment.clock.sleep(pause).await;
            }
            tokio::task::yield_now().await;
        }
    }

    async fn catch_up(
        &self,
        cursor: &mut Seq,
        kept: &mut Seq,
        selection: &mut Selection,
    ) -> Result<(), Error> {
        let after = *cursor;
        for commit in self.shared.store.read(after + 1).await? {
            for record in commit.records().filter(|record| record.seq > after) {
                let is_wanted = selection.admits(&self.webhook, &record);
                if is_wanted {
                    self.deliver(&record).await;
                }
                *cursor = record.seq;
                if is_wanted || *cursor >= *kept + EVENTS_BETWEEN_CURSORS {
                    self.shared
                        .store
                        .keep_cursor(self.webhook.fingerprint(), *cursor)
                        .await?;
                    *kept = *cursor;
                }
                self.shared
                    .views
                    .running
                    .webhooks
                    .note_cursor(&self.name, *cursor);
                if is_wanted && self.webhook.format != Format::Json {
                    tokio::time::sleep(BETWEEN_CHAT_MESSAGES).await;
                }
            }
        }
        Ok(())
    }

    async fn deliver(&self, record: &Record<'_>) {
        let (notice, mut wait) = (Notice::of(record), Span(1));
        while let Some(request) = message::request(&self.webhook, &notice) {
            let answer = call(&*self.shared.environment.transport, Some(request)).await;
            self.shared.note_call(&self.name, &answer);
            let Some(cause) = answer.failure() else {
                return;
            };
            if let Some(status) = answer.status.filter(|it| is_for_good(*it)) {
                return self.skip(record, status).await;
            }
            tracing::warn!(
                "{} did not take event {} ({cause}); trying again in {}",
                self.name,
                record.seq,
                wait.max(Span(answer.retry_after.as_secs_f64().ceil() as u32))
            );
            // The service's wait is in real time, however fast a rehearsal's clock runs.
            futures::join!(
                self.shared.environment.clock.sleep(wait),
                tokio::time::sleep(answer.retry_after)
            );
            wait = Span(wait.0 * 2).min(LONGEST_BACK_OFF);
        }
    }

    /// Records that the webhook refused the event. A refused `WebhookSkipped` is not recorded, or
    /// each refusal would cause another.
    async fn skip(&self, record: &Record<'_>, status: StatusCode) {
        if !matches!(record.event, Event::WebhookSkipped { .. }) {
            let event = Event::WebhookSkipped {
                webhook: self.name.clone(),
                event: record.seq,
                cause: status.to_string(),
            };
            let _ = self
                .shared
                .journal
                .append(Entry {
                    events: vec![event],
                    ..Entry::default()
                })
                .await;
        }
    }
}

fn is_for_good(status: StatusCode) -> bool {
    !status.is_server_error()
        && !matches!(
            status,
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS
        )
}
