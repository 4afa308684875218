use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

pub type Request = http::Request<Vec<u8>>;
pub type Response = http::Response<Vec<u8>>;

/// A page of 50 servers is about 300 kB, and node_exporter's whole output about 100 kB.
pub const LARGEST_ANSWER_BYTES: usize = 8 << 20;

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
    fn send(
        &self,
        request: Request,
        timeout: Duration,
    ) -> BoxFuture<'static, Result<Response, TransportError>>;
}

pub struct HttpTransport {
    client: reqwest::Client,
}

impl HttpTransport {
    pub fn new() -> Result<Self, TransportError> {
        reqwest::Client::builder()
            .user_agent(concat!("tidemark/", env!("CARGO_PKG_VERSION")))
            // A redirect could lead a probe, or a token, to a host that the user never named.
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .map(|client| Self { client })
            .map_err(connection_failed)
    }
}

impl Transport for HttpTransport {
    fn send(
        &self,
        request: Request,
        timeout: Duration,
    ) -> BoxFuture<'static, Result<Response, TransportError>> {
        let client = self.client.clone();
        async move {
            let exchange = tokio::time::timeout(timeout, exchange(client, request));
            exchange
                .await
                .map_err(|_| TransportError::TimedOut(timeout))?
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
