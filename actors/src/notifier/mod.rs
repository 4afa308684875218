//! Delivers events to webhooks, at least once and in order. Each reads the log from its own durable
//! cursor, so a slow one holds nothing but that number.

mod delivery;
mod message;

use std::sync::Arc;

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message, SpawnHandle, WrapFuture};
use secrecy::{ExposeSecret, SecretString};
use tidemark_store::{Error, Log};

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
    pub log: Arc<dyn Log>,
    pub views: Arc<Views>,
    pub journal: Journal,
    pub environment: Environment,
}

pub(crate) struct Notifier(Addr<NotifierActor>);

impl Notifier {
    pub fn start(shared: Shared) -> Self {
        Self(
            NotifierActor {
                shared,
                deliveries: Vec::new(),
            }
            .start(),
        )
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
    shared: Shared,
    deliveries: Vec<SpawnHandle>,
}

impl Actor for NotifierActor {
    type Context = Context<Self>;
}

impl Handler<Follow> for NotifierActor {
    type Result = Result<(), Error>;

    fn handle(&mut self, Follow(webhooks): Follow, context: &mut Context<Self>) -> Self::Result {
        self.deliveries
            .drain(..)
            .for_each(|delivery| _ = context.cancel_future(delivery));
        self.shared.log.retain_cursors(
            &webhooks
                .iter()
                .map(Webhook::fingerprint)
                .collect::<Vec<_>>(),
        )?;
        for (index, webhook) in webhooks.into_iter().enumerate() {
            let delivery = Delivery {
                shared: self.shared.clone(),
                name: format!("webhooks[{index}]"),
                webhook,
            };
            let cursor = delivery.resume()?;
            self.deliveries
                .push(context.spawn(delivery.run(cursor).into_actor(self)));
        }
        Ok(())
    }
}
