use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture};
use tokio::sync::Semaphore;

pub type Request = http::Request<Vec<u8>>;
pub type Response = http::Response<Vec<u8>>;

/// A page of 50 servers is about 300 kB, and node_exporter's whole output about 100 kB.
pub const LARGEST_ANSWER_BYTES: usize = 8 << 20;

/// For each token. Every read takes a connection, and a project's servers are all read in one second.
const SERVER_READS_AT_ONCE: usize = 16;

/// No variant holds the address: a webhook's is a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TransportError {
    #[error("no answer within {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("the answer is larger than {} MiB", LARGEST_ANSWER_BYTES >> 20)]
    TooLarge,
    #[error("the connection failed ({0})")]
    Connection(String),
}

/// Carries bytes over HTTP, for Hetzner and for everything else that Tidemark calls.
pub trait Transport: Send + Sync {
    fn send(&self, request: Request, timeout: Duration) -> BoxFuture<'static, Result<Response, TransportError>>;
}

pub struct HttpTransport {
    client: reqwest::Client,
    /// By the hash of a token.
    server_reads: Mutex<HashMap<u64, Arc<Semaphore>>>,
}

impl HttpTransport {
    pub fn new() -> Result<Self, TransportError> {
        reqwest::Client::builder()
            .user_agent(concat!("tidemark/", env!("CARGO_PKG_VERSION")))
            // A redirect could lead a probe, or a token, to a host that the user never named.
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .map(|client| Self { client, server_reads: Mutex::default() })
            .map_err(connection_failed)
    }

    /// Only reads of a server's metrics wait for each other, so that slow ones delay nothing else.
    fn queue_for(&self, request: &Request) -> Option<Arc<Semaphore>> {
        let path = request.uri().path();
        let token = request
            .headers()
            .get(http::header::AUTHORIZATION)
            .filter(|_| path.contains("/servers/") && path.ends_with("/metrics"))?;
        let mut queues = self.server_reads.lock().ok()?;
        let key = queues.hasher().hash_one(token);
        Some(queues.entry(key).or_insert_with(|| Semaphore::new(SERVER_READS_AT_ONCE).into()).clone())
    }
}

impl Transport for HttpTransport {
    fn send(&self, request: Request, timeout: Duration) -> BoxFuture<'static, Result<Response, TransportError>> {
        let (client, queue) = (self.client.clone(), self.queue_for(&request));
        async move {
            let _turn = OptionFuture::from(queue.map(Semaphore::acquire_owned)).await;
            let exchange = tokio::time::timeout(timeout, exchange(client, request));
            exchange.await.map_err(|_| TransportError::TimedOut(timeout))?
        }
        .boxed()
    }
}

async fn exchange(client: reqwest::Client, request: Request) -> Result<Response, TransportError> {
    let request = request.try_into().map_err(connection_failed)?;
    let mut answer = client.execute(request).await.map_err(connection_failed)?;
    let mut response = Response::default();
    *response.status_mut() = answer.status();
    *response.headers_mut() = std::mem::take(answer.headers_mut());
    while let Some(chunk) = answer.chunk().await.map_err(connection_failed)? {
        if response.body().len() + chunk.len() > LARGEST_ANSWER_BYTES {
            return Err(TransportError::TooLarge);
        }
        response.body_mut().extend_from_slice(&chunk);
    }
    Ok(response)
}

fn connection_failed(error: reqwest::Error) -> TransportError {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    TransportError::Connection(causes.last().map(ToString::to_string).unwrap_or_default())
}
