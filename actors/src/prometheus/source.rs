//! A named Prometheus of the file: its address, and what is sent there and nowhere else.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderName;
use http::header::AUTHORIZATION;
use secrecy::{ExposeSecret, SecretString};
use tidemark_hetzner::Roots;

use crate::Secret;

#[derive(Clone, Debug, Default)]
pub struct Source {
    pub url: String,
    pub credentials: Option<Credentials>,
    pub headers: Vec<(HeaderName, SecretString)>,
    pub roots: Option<Roots>,
}

#[derive(Clone, Debug)]
pub enum Credentials {
    Token(Secret),
    Password { username: String, password: Secret },
}

impl Credentials {
    pub fn secret(&self) -> &Secret {
        match self {
            Self::Token(secret)
            | Self::Password {
                password: secret, ..
            } => secret,
        }
    }
}

/// What one query is sent with.
pub(super) struct Headers {
    pub values: Vec<(HeaderName, SecretString)>,
    secrets: Vec<SecretString>,
}

impl Source {
    pub(super) fn headers(&self) -> Result<Headers, String> {
        let mut values = self.headers.clone();
        let mut secrets: Vec<_> = values.iter().map(|(_, value)| value.clone()).collect();
        if let Some(credentials) = &self.credentials {
            let secret = credentials.secret().read()?;
            let (scheme, sent) = match credentials {
                Credentials::Token(_) => ("Bearer", secret.expose_secret().trim().to_owned()),
                Credentials::Password { username, .. } => (
                    "Basic",
                    BASE64_STANDARD.encode(format!("{username}:{}", secret.expose_secret())),
                ),
            };
            values.push((AUTHORIZATION, format!("{scheme} {sent}").into()));
            secrets.extend([sent.into(), secret]);
        }
        Ok(Headers { values, secrets })
    }
}

impl Headers {
    /// An error may quote a header, and errors go into the log.
    pub fn scrub(&self, text: String) -> String {
        let secrets = self
            .secrets
            .iter()
            .map(ExposeSecret::expose_secret)
            .filter(|it| !it.is_empty());
        secrets.fold(text, |text, secret| text.replace(secret, "***"))
    }
}
