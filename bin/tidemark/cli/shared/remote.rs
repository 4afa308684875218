//! The running daemon, reached through its admin API.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::bail;
use reqwest::blocking::{Client, ClientBuilder, RequestBuilder, Response};
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode};
use serde_json::Value;
use tidemark_actors::OUTCOME_UNKNOWN;
use tidemark_events::{Commit, Seq, Time};
use tidemark_store::{Error, Log, format};
use url::Url;

use crate::config::{Config, is_loopback};
use crate::http::{ADMIN_TOKEN_FILE, ADMIN_TOKEN_VARIABLE, DaemonStatus, READ_TOKEN_VARIABLE};
use crate::service::ADDRESS_FILE;

pub struct Remote {
    client: Client,
    /// With no slash at its end.
    url: String,
    is_on_this_host: bool,
    token: String,
    head: AtomicU64,
}

/// A change that may or may not have been made. It must not be repeated without a look.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unsettled(String);

fn cause_of(error: reqwest::Error) -> String {
    let error = anyhow::Error::from(error.without_url());
    error.root_cause().to_string()
}

fn unreachable(cause: impl ToString) -> Error {
    Error::Unreachable(cause.to_string())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|token| !token.is_empty())
}

/// Where this host's daemon listens.
pub fn local_url(config: &Config) -> String {
    let noted = std::fs::read_to_string(config.data_dir.join(ADDRESS_FILE)).ok();
    let mut address: SocketAddr = noted
        .and_then(|it| it.parse().ok())
        .unwrap_or(config.listen);
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}

impl Remote {
    pub fn on_this_host(config: &Config) -> Result<Self, Error> {
        let in_folder = |name| std::fs::read_to_string(config.data_dir.join(name)).ok();
        let token = variable(ADMIN_TOKEN_VARIABLE).or_else(|| in_folder(ADMIN_TOKEN_FILE));
        let token = token
            .or_else(|| variable(READ_TOKEN_VARIABLE))
            .ok_or_else(|| {
                let folder = config.data_dir.display();
                unreachable(format!(
                    "no admin token can be read in {folder}; run as its owner, or set \
                 {ADMIN_TOKEN_VARIABLE}"
                ))
            })?;
        let client = Client::builder().no_proxy().tls_built_in_root_certs(false);
        Self::connect(client, &local_url(config), token, true)
    }

    pub fn at(url: &Url) -> Result<Self, Error> {
        let token = variable(ADMIN_TOKEN_VARIABLE).or_else(|| variable(READ_TOKEN_VARIABLE));
        let token = token.ok_or_else(|| unreachable(format!(
            "--url needs a token; set {ADMIN_TOKEN_VARIABLE}, or {READ_TOKEN_VARIABLE} to only read"
        )))?;
        let client = match is_loopback(url.as_str()) {
            true => Client::builder().no_proxy(),
            false => Client::builder(),
        };
        Self::connect(client, url.as_str(), token, false)
    }

    fn connect(
        client: ClientBuilder,
        url: &str,
        token: String,
        is_on_this_host: bool,
    ) -> Result<Self, Error> {
        let client = client
            .redirect(Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(60));
        let remote = Self {
            client: client.build().map_err(unreachable)?,
            url: url.trim_end_matches('/').into(),
            is_on_this_host,
            token,
            head: 0.into(),
        };
        remote.fetch("/v1/log")?;
        Ok(remote)
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client
            .request(method, format!("{}{path}", self.url))
            .bearer_auth(self.token.trim())
    }

    pub fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let response = request.send().map_err(|error| self.silence(error))?;
        match response.status() {
            StatusCode::UNAUTHORIZED => Err(self.refused_token()),
            // A reverse proxy answers so while the daemon restarts.
            status @ (StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT) => {
                Err(Error::NoAnswer {
                    url: self.url.clone(),
                    cause: status.to_string(),
                })
            }
            _ => Ok(response),
        }
    }

    /// Returns only an answer that is the daemon's own and tells what became of the change.
    pub fn send_change(&self, request: RequestBuilder) -> anyhow::Result<(StatusCode, Value)> {
        let lost = |what: String| {
            Unsettled(format!(
                "the daemon at {} {what}, {OUTCOME_UNKNOWN}",
                self.url
            ))
        };
        let response = match request.send() {
            Ok(response) => response,
            Err(error) if error.is_connect() => bail!(self.silence(error)),
            Err(error) => bail!(lost(format!("did not answer ({})", cause_of(error)))),
        };
        let status = response.status();
        if status == StatusCode::UNAUTHORIZED {
            bail!(self.refused_token());
        }
        let answer: Value = response.json().unwrap_or_default();
        // A gateway may word its own failures as the daemon does, but the daemon never uses these two.
        let is_of_a_gateway = matches!(
            status,
            StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT
        );
        let is_a_refusal = answer["status"] == status.as_u16() && !is_of_a_gateway;
        match answer["detail"].as_str() {
            Some(detail) if answer["outcome_unknown"] == true => bail!(Unsettled(detail.into())),
            Some(_) if is_a_refusal => Ok((status, answer)),
            _ if status == StatusCode::OK && answer.is_object() => Ok((status, answer)),
            _ if status == StatusCode::OK => {
                bail!(lost("gave an answer that cannot be read".into()))
            }
            _ => bail!(lost(format!(
                "gave no answer of its own ({status} came instead)"
            ))),
        }
    }

    fn refused_token(&self) -> Error {
        unreachable(format!(
            "the daemon at {} refused the token; set {ADMIN_TOKEN_VARIABLE} to that daemon's token",
            self.url
        ))
    }

    pub fn status(&self) -> Result<DaemonStatus, Error> {
        let response = self.send(self.request(Method::GET, "/v1/status"))?;
        response.json().map_err(|error| self.silence(error))
    }

    pub fn silence(&self, error: reqwest::Error) -> Error {
        if self.is_on_this_host {
            return Error::Silent(self.url.trim_start_matches("http://").into());
        }
        Error::NoAnswer {
            url: self.url.clone(),
            cause: cause_of(error),
        }
    }

    fn fetch(&self, path: &str) -> Result<Vec<Commit>, Error> {
        let response = self.send(self.request(Method::GET, path))?;
        let status = response.status();
        let is_a_page = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|it| it == "application/octet-stream");
        if !status.is_success() || !is_a_page {
            let problem = response.json::<Value>().unwrap_or_default();
            let detail = problem["detail"]
                .as_str()
                .filter(|_| status != StatusCode::NOT_FOUND);
            return Err(unreachable(detail.unwrap_or(&format!(
                "{} answered {status}, but not as Tidemark does; check the address",
                self.url
            ))));
        }
        let bytes = response.bytes().map_err(|error| self.silence(error))?;
        let (head, commits): (Seq, _) = format::decode_page(&bytes)?;
        self.head.store(head, Ordering::Relaxed);
        Ok(commits)
    }
}

impl Log for Remote {
    /// As of the last answer.
    fn head(&self) -> Seq {
        self.head.load(Ordering::Relaxed)
    }

    fn read(&self, from: Seq) -> Result<Vec<Commit>, Error> {
        self.fetch(&format!("/v1/log?from={from}"))
    }

    fn snapshot(&self, edition: &str, until: Time) -> Option<Vec<u8>> {
        let request = self.request(
            Method::GET,
            &format!("/v1/log/snapshot?edition={edition}&until={}", until.0),
        );
        Some(self.send(request).ok()?.bytes().ok()?.into())
    }
}
