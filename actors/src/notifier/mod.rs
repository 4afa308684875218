//! Delivers events to webhooks, at least once and in order. Each webhook reads the log from its own
//! durable cursor, so a slow webhook holds only that number in memory.

mod answer;
mod delivery;
mod format;
mod heartbeat;
mod message;
mod progress;

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message, SpawnHandle, WrapFuture};
use secrecy::{ExposeSecret, SecretString};
use tidemark_events::Seq;
use tidemark_hetzner::Transport;
use tidemark_store::{Error, Store};

use crate::journal::Journal;
use crate::secret::fingerprint;
use crate::{Environment, Plan, Views};
pub use answer::Answer;
use answer::call;
use delivery::Delivery;
pub use format::Format;
use format::Notice;
pub(crate) use progress::Progress;

/// How long a stop waits for the webhooks to get its event. The rest is sent at the next start.
const LAST_DELIVERIES: Duration = Duration::from_secs(2);
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

#[derive(Clone, Debug)]
pub struct Webhook {
    pub url: SecretString,
    /// The event types to send. `None` sends the events that the timeline shows.
    pub types: Option<Vec<&'static str>>,
    pub secret: Option<SecretString>,
    pub format: Format,
}

impl Webhook {
    pub async fn send_sample(&self, transport: &dyn Transport) -> Answer {
        call(transport, message::request(self, &Notice::sample())).await
    }

    /// A hash that stands in for the address, which is a secret.
    pub(crate) fn fingerprint(&self) -> String {
        fingerprint(&[self.url.expose_secret()])
    }
}

#[derive(Clone)]
pub(crate) struct Shared {
    pub store: Arc<dyn Store>,
    pub views: Arc<Views>,
    pub journal: Journal,
    pub environment: Environment,
}

impl Shared {
    fn note_call(&self, name: &str, answer: &Answer) {
        self.views.running.webhooks.note_call(name, answer);
        self.views.running.webhooks.warn(&self.views, &self.journal);
    }
}

#[derive(Clone)]
pub(crate) struct Notifier {
    actor: Addr<NotifierActor>,
    shared: Shared,
}

impl Notifier {
    pub fn start(shared: Shared) -> Self {
        Self {
            actor: NotifierActor::default().start(),
            shared,
        }
    }

    pub async fn await_deliveries(&self, until: Seq) {
        let is_behind = || {
            self.shared
                .views
                .running
                .webhooks
                .cursors()
                .iter()
                .any(|(_, cursor)| *cursor < until)
        };
        let caught_up = async {
            while is_behind() {
                tokio::time::sleep(BETWEEN_LOOKS).await;
            }
        };
        let _ = tokio::time::timeout(LAST_DELIVERIES, caught_up).await;
    }

    /// Drops the cursors of webhooks that are not in the plan. If added again, they start at the
    /// head.
    pub async fn forget_others(&self, plan: &Plan) -> Result<(), Error> {
        let kept = plan.webhooks.iter().map(Webhook::fingerprint).collect();
        self.shared.store.retain_cursors(kept).await
    }

    /// Switches to the plan's webhooks and heartbeat.
    pub async fn follow(&self, plan: &Plan) -> Result<(), Error> {
        let webhooks = plan.webhooks.clone();
        // The earlier deliveries end first, so that their cursors stand still.
        let _ = self.actor.send(Deliver::default()).await;
        let views = &self.shared.views;
        views.running.webhooks.forget_all();
        views.running.webhooks.warn(views, &self.shared.journal);

        let mut deliveries = Vec::new();
        for (index, webhook) in webhooks.into_iter().enumerate() {
            let delivery = Delivery {
                shared: self.shared.clone(),
                name: format!("webhooks[{index}]"),
                webhook,
            };
            let cursor = delivery.resume().await?;
            deliveries.push((delivery, cursor));
        }
        let heartbeat = plan.heartbeat.clone().map(|url| (self.shared.clone(), url));
        self.actor.do_send(Deliver {
            deliveries,
            heartbeat,
        });
        Ok(())
    }
}

/// Replaces the running deliveries with these, each with its cursor.
#[derive(Default)]
struct Deliver {
    deliveries: Vec<(Delivery, Seq)>,
    heartbeat: Option<(Shared, SecretString)>,
}

impl Message for Deliver {
    type Result = ();
}

#[derive(Default)]
struct NotifierActor {
    running: Vec<SpawnHandle>,
}

impl Actor for NotifierActor {
    type Context = Context<Self>;
}

impl Handler<Deliver> for NotifierActor {
    type Result = ();

    fn handle(
        &mut self,
        Deliver {
            deliveries,
            heartbeat,
        }: Deliver,
        context: &mut Context<Self>,
    ) {
        for delivery in self.running.drain(..) {
            context.cancel_future(delivery);
        }
        if let Some((shared, url)) = heartbeat {
            self.running
                .push(context.spawn(heartbeat::run(shared, url).into_actor(self)));
        }
        for (delivery, cursor) in deliveries {
            self.running
                .push(context.spawn(delivery.run(cursor).into_actor(self)));
        }
    }
}
