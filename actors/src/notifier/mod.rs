//! Delivers events to webhooks, at least once and in order. Each reads the log from its own durable
//! cursor, so a slow one holds nothing but that number.

mod delivery;
mod message;

use std::sync::Arc;
use tidemark_events::Seq;

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message, SpawnHandle, WrapFuture};
use secrecy::{ExposeSecret, SecretString};
use tidemark_store::{Error, Store};

use crate::fingerprint::fingerprint;
use crate::journal::Journal;
use crate::{Environment, Views};
use delivery::Delivery;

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

    /// From now on, these are the webhooks.
    pub async fn follow(&self, webhooks: Vec<Webhook>) -> Result<(), Error> {
        // The earlier deliveries end first, so that their cursors stand still.
        let _ = self.actor.send(Deliver(Vec::new())).await;
        self.shared
            .store
            .retain_cursors(webhooks.iter().map(Webhook::fingerprint).collect())
            .await?;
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
        self.actor.do_send(Deliver(deliveries));
        Ok(())
    }
}

/// Each delivery with its cursor, in place of those that run.
struct Deliver(Vec<(Delivery, Seq)>);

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

    fn handle(&mut self, Deliver(deliveries): Deliver, context: &mut Context<Self>) {
        for delivery in self.running.drain(..) {
            context.cancel_future(delivery);
        }
        for (delivery, cursor) in deliveries {
            self.running
                .push(context.spawn(delivery.run(cursor).into_actor(self)));
        }
    }
}
