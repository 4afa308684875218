//! A project's token. It can be read again, and a new token is trusted only once it has seen the
//! project's servers or load balancers.

use std::sync::Arc;

use secrecy::ExposeSecret;
use tidemark_hetzner::{Client, Transport};

use crate::ProjectPlan;
use crate::lease::Fenced;
use crate::secret::fingerprint;

#[derive(Clone)]
pub(crate) struct Key {
    pub client: Client,
    pub fingerprint: String,
}

pub(super) struct Credentials {
    pub key: Key,
    /// The fingerprint of the token that is known to be this project's.
    pub accepted: Option<String>,
    /// The accepted key, kept while a new key is being tested.
    fallback: Option<Key>,
    /// The token in the file, if it turned out to be another project's.
    refused: Option<String>,
}

impl Key {
    pub fn read(
        plan: &ProjectPlan,
        transport: &Arc<Fenced<dyn Transport>>,
    ) -> Result<Self, String> {
        let token = plan.token.read()?;
        Ok(Self {
            fingerprint: fingerprint(&[&plan.endpoint, token.expose_secret()]),
            client: Client::new(transport.clone(), &plan.endpoint, token),
        })
    }
}

impl Credentials {
    pub fn new(key: Key, accepted: Option<String>) -> Self {
        Self {
            key,
            accepted,
            fallback: None,
            refused: None,
        }
    }

    pub fn is_accepted(&self) -> bool {
        self.accepted.as_ref() == Some(&self.key.fingerprint)
    }

    /// Whether the token in use is not the one that the user last supplied.
    pub fn is_falling_back(&self) -> bool {
        self.refused.is_some()
    }

    pub fn try_key(&mut self, key: Key) {
        if self.refused.as_ref() == Some(&key.fingerprint) {
            return;
        }
        let was_accepted = self.is_accepted();
        let earlier = std::mem::replace(&mut self.key, key);
        self.fallback = if was_accepted {
            Some(earlier)
        } else {
            self.fallback.take()
        };
        self.refused = None;
    }

    pub fn accept(&mut self) {
        self.accepted = Some(self.key.fingerprint.clone());
    }

    pub fn refuse(&mut self) {
        if let Some(fallback) = self.fallback.take() {
            self.refused = Some(std::mem::replace(&mut self.key, fallback).fingerprint);
        }
    }
}
