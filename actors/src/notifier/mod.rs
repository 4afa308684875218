//! Delivers events to webhooks, at least once and in order. Each reads the log from its own durable
//! cursor, so a slow one holds nothing but that number.

mod message;

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message, SpawnHandle, WrapFuture};
use http::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use tidemark_events::{Event, Record, Seq, Span};
use tidemark_store::{Error, Log, first_since};

use crate::journal::{Entry, Journal};
use crate::{Outside, Views};
use message::Selection;

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_BACK_OFF: Span = Span::minutes(5);
/// The cursor also passes events that are not sent, so that a restart has little to read again.
const EVENTS_BETWEEN_CURSORS: Seq = 10_000;

#[derive(Clone, Debug)]
pub struct Webhook {
    pub url: SecretString,
    /// `None` for what the timeline shows.
    pub types: Option<Vec<&'static str>>,
    pub secret: Option<SecretString>,
}

impl Webhook {
    /// Stands for the address, which is a secret.
    fn fingerprint(&self) -> String {
        hex::encode(&Sha256::digest(self.url.expose_secret())[..6])
    }
}

#[derive(Clone)]
pub(crate) struct Post {
    pub log: Arc<dyn Log>,
    pub views: Arc<Views>,
    pub journal: Journal,
    pub outside: Outside,
}

pub(crate) struct Notifier(Addr<NotifierActor>);

impl Notifier {
    pub fn start(post: Post) -> Self {
        Self(NotifierActor { post, deliveries: Vec::new() }.start())
    }

    /// From now on, these are the webhooks.
    pub async fn follow(&self, webhooks: Vec<Webhook>) -> Result<(), Error> {
        self.0.send(Follow(webhooks)).await.unwrap_or(Ok(()))
    }
}

struct Follow(Vec<Webhook>);

impl Message for Follow {
    type Result = Result<(), Error>;
}

struct NotifierActor {
    post: Post,
    deliveries: Vec<SpawnHandle>,
}

impl Actor for NotifierActor {
    type Context = Context<Self>;
}

impl Handler<Follow> for NotifierActor {
    type Result = Result<(), Error>;

    fn handle(&mut self, Follow(webhooks): Follow, context: &mut Context<Self>) -> Self::Result {
        self.deliveries.drain(..).for_each(|delivery| _ = context.cancel_future(delivery));
        self.post.log.retain_cursors(&webhooks.iter().map(Webhook::fingerprint).collect::<Vec<_>>())?;
        for (index, webhook) in webhooks.into_iter().enumerate() {
            let delivery = Delivery { post: self.post.clone(), name: format!("webhooks[{index}]"), webhook };
            let cursor = delivery.resume()?;
            self.deliveries.push(context.spawn(delivery.run(cursor).into_actor(self)));
        }
        Ok(())
    }
}

struct Delivery {
    post: Post,
    name: String,
    webhook: Webhook,
}

impl Delivery {
    /// A new webhook starts at the head. One whose cursor is damaged gets the last day again.
    fn resume(&self) -> Result<Seq, Error> {
        let (log, name) = (&*self.post.log, self.webhook.fingerprint());
        let cursor = match log.cursor(&name) {
            Ok(cursor) => cursor.unwrap_or(Seq::MAX).min(log.head()),
            Err(_) => {
                tracing::warn!("the cursor of {} cannot be read, so the last day's events are sent again", self.name);
                first_since(log, self.post.outside.clock.now() - Span::hours(24))? - 1
            }
        };
        log.keep_cursor(&name, cursor).map(|()| cursor)
    }

    async fn run(self, mut cursor: Seq) {
        let (mut head, mut kept, mut selection) = (self.post.views.subscribe(), cursor, Selection::default());
        while head.wait_for(|head| *head > cursor).await.is_ok() {
            if let Err(error) = self.catch_up(&mut cursor, &mut kept, &mut selection).await {
                tracing::warn!("{} waits: {error}", self.name);
                self.post.outside.clock.sleep(LONGEST_BACK_OFF).await;
            }
            tokio::task::yield_now().await;
        }
    }

    async fn catch_up(&self, cursor: &mut Seq, kept: &mut Seq, selection: &mut Selection) -> Result<(), Error> {
        let after = *cursor;
        for commit in self.post.log.read(after + 1)? {
            for record in commit.records().filter(|record| record.seq > after) {
                let is_wanted = selection.admits(&self.webhook, &record);
                if is_wanted {
                    self.deliver(&record).await;
                }
                *cursor = record.seq;
                if is_wanted || *cursor >= *kept + EVENTS_BETWEEN_CURSORS {
                    self.post.log.keep_cursor(&self.webhook.fingerprint(), *cursor)?;
                    *kept = *cursor;
                }
            }
        }
        Ok(())
    }

    async fn deliver(&self, record: &Record<'_>) {
        let mut wait = Span(1);
        while let Some(request) = message::request(&self.webhook, record) {
            // A transport's error may quote the address, so only the status is ever told.
            let status = self.post.outside.transport.send(request, TIMEOUT).await.ok().map(|answer| answer.status());
            match status {
                Some(status) if status.is_success() => return,
                Some(status) if is_for_good(status) => return self.skip(record, status).await,
                _ => {}
            }
            let cause = status.map_or("no answer".into(), |status| status.to_string());
            tracing::warn!("{} did not take event {} ({cause}); trying again in {wait}", self.name, record.seq);
            self.post.outside.clock.sleep(wait).await;
            wait = Span(wait.0 * 2).min(LONGEST_BACK_OFF);
        }
    }

    /// A refused notice of a refusal is dropped, or it would feed itself.
    async fn skip(&self, record: &Record<'_>, status: StatusCode) {
        if !matches!(record.event, Event::WebhookSkipped { .. }) {
            let event =
                Event::WebhookSkipped { webhook: self.name.clone(), event: record.seq, cause: status.to_string() };
            let _ = self.post.journal.append(Entry { events: vec![event], ..Entry::default() }).await;
        }
    }
}

fn is_for_good(status: StatusCode) -> bool {
    !status.is_server_error() && !matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}
