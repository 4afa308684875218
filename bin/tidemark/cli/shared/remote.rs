//! The running daemon, reached through its admin API.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{Method, StatusCode};
use tidemark_events::{Commit, Seq, Time};
use tidemark_store::{Error, Log, format};

use crate::config::Config;
use crate::http::{ADMIN_TOKEN_FILE, ADMIN_TOKEN_VARIABLE, READ_TOKEN_VARIABLE};
use crate::service::ADDRESS_FILE;

pub struct Remote {
    client: Client,
    pub address: SocketAddr,
    token: String,
    head: AtomicU64,
}

fn unreachable(cause: impl ToString) -> Error {
    Error::Unreachable(cause.to_string())
}

impl Remote {
    pub fn connect(config: &Config) -> Result<Self, Error> {
        let in_folder = |name| std::fs::read_to_string(config.data_dir.join(name)).ok();
        let mut address = in_folder(ADDRESS_FILE)
            .and_then(|it| it.parse().ok())
            .unwrap_or(config.listen);
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let variable = |name| {
            std::env::var(name)
                .ok()
                .filter(|token: &String| !token.is_empty())
        };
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
        let client = Client::builder()
            .no_proxy()
            .tls_built_in_root_certs(false)
            .timeout(Duration::from_secs(60));
        let remote = Self {
            client: client.build().map_err(unreachable)?,
            address,
            token,
            head: 0.into(),
        };
        remote.fetch("/v1/log")?;
        Ok(remote)
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client
            .request(method, format!("http://{}{path}", self.address))
            .bearer_auth(self.token.trim())
    }

    pub fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let address = self.address;
        let response = request.send().map_err(|_| Error::Silent(address))?;
        if response.status() == StatusCode::UNAUTHORIZED {
            return Err(unreachable(format!(
                "the daemon at {address} refused the token; set {ADMIN_TOKEN_VARIABLE} to its own"
            )));
        }
        Ok(response)
    }

    fn fetch(&self, path: &str) -> Result<Vec<Commit>, Error> {
        let response = self.send(self.request(Method::GET, path))?;
        if !response.status().is_success() {
            let (status, problem) = (
                response.status(),
                response.json::<serde_json::Value>().unwrap_or_default(),
            );
            return Err(unreachable(
                problem["detail"]
                    .as_str()
                    .unwrap_or(&format!("{} answered {status}", self.address)),
            ));
        }
        let (head, commits): (Seq, _) =
            format::decode_page(&response.bytes().map_err(|_| Error::Silent(self.address))?)?;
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
