//! An address that the file names, and the credentials and headers that are sent only there.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderName;
use http::header::AUTHORIZATION;
use http::request::Builder;
use secrecy::{ExposeSecret, SecretString};
use tidemark_hetzner::{Body, Response, Roots};

use super::answer::Silence;
use crate::convert::plain;
use crate::{Environment, Secret, probe};

#[derive(Clone, Debug, Default)]
pub struct Endpoint {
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

/// What one request is sent with.
struct Headers {
    values: Vec<(HeaderName, SecretString)>,
    secrets: Vec<SecretString>,
}

impl Endpoint {
    /// Sends the request with this endpoint's credentials, and parses the answer with `read`.
    pub(super) async fn ask<T>(
        &self,
        environment: &Environment,
        mut request: Builder,
        largest: Body,
        read: impl FnOnce(&Response) -> Result<T, String>,
    ) -> Result<T, Silence> {
        let headers = self.headers()?;
        for (name, value) in &headers.values {
            request = request.header(name, value.expose_secret());
        }
        if let Some(roots) = self.roots.clone() {
            request = request.extension(roots);
        }
        let outcome = match probe::fetch(environment, request, largest).await {
            Ok(response) => read(&response).map_err(Silence::from),
            Err(error) => Err(Silence::of_a_call(&error)),
        };
        outcome.map_err(|it| it.reworded(|cause| plain(&headers.scrub(cause))))
    }

    fn headers(&self) -> Result<Headers, String> {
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
    /// Masks the secrets in `text`, because an error may quote a header, and errors go into the
    /// log.
    fn scrub(&self, text: String) -> String {
        let secrets = self
            .secrets
            .iter()
            .map(ExposeSecret::expose_secret)
            .filter(|it| !it.is_empty());
        secrets.fold(text, |text, secret| text.replace(secret, "***"))
    }
}
