use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Semaphore;

pub type Request = http::Request<Vec<u8>>;
pub type Response = http::Response<Vec<u8>>;

/// Past this size, answers take turns, so that many large ones cannot add up.
const LARGE_ANSWER_BYTES: usize = 256 << 10;
const LARGE_ANSWERS_AT_ONCE: usize = 2;
/// Connections last for one round of reads. Each keeps a buffer as large as its largest answer, and
/// one that waited for the next minute could be closed by the other end just as it is used.
const IDLE_CONNECTION_KEPT: Duration = Duration::from_secs(3);

const LARGEST_RATE_LIMIT_KIB: usize = 4;

/// As a request's extension: it goes through no proxy, whatever the environment says.
#[derive(Clone, Copy, Debug)]
pub struct Direct;

/// As a request's extension: the only certificate authorities that are trusted for it, as PEM.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Roots(Arc<[u8]>);

impl Roots {
    /// `None` unless it holds a certificate.
    pub fn from_pem(pem: Vec<u8>) -> Option<Self> {
        let roots = Self(pem.into());
        roots.route().is_ok().then_some(roots)
    }

    fn route(&self) -> Result<Route, TransportError> {
        let certificates =
            reqwest::Certificate::from_pem_bundle(&self.0).map_err(connection_failed)?;
        if certificates.is_empty() {
            return Err(TransportError::Connection("no certificate to trust".into()));
        }
        let builder = reqwest::Client::builder().tls_built_in_root_certs(false);
        Route::new(
            certificates
                .into_iter()
                .fold(builder, reqwest::ClientBuilder::add_root_certificate),
        )
    }
}

/// As a request's extension: how much of the answer is read. Without one, none is.
#[derive(Clone, Copy, Debug)]
pub enum Body {
    Ignored,
    UpToKib(usize),
    /// Only that of a 429, which may say how long to wait. The status stands if it cannot be read.
    OfRateLimit,
}

/// No variant holds the address: a webhook's is a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TransportError {
    #[error("no answer within {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("the answer is larger than the limit of {}", size(*kib))]
    TooLarge { kib: usize },
    /// The host is up, and nothing listens on the port.
    #[error("the connection was refused")]
    Refused,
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
    proxied: Route,
    direct: Route,
    private: Mutex<BTreeMap<Roots, Route>>,
    calls_at_once: usize,
    /// By host, so that one that hangs holds up no other. The user's servers share the one of `None`.
    turns: Mutex<BTreeMap<Option<String>, Arc<Semaphore>>>,
}

#[derive(Clone)]
struct Route {
    client: reqwest::Client,
    large_answers: Arc<Semaphore>,
}

impl HttpTransport {
    /// Each call takes a file descriptor, so only `calls_at_once` are made to one host at a time.
    pub fn new(calls_at_once: usize) -> Result<Self, TransportError> {
        let builder = reqwest::Client::builder;
        // Calls to the user's servers are plain HTTP, and a second set of roots costs memory.
        let direct = builder().no_proxy().tls_built_in_root_certs(false);
        Ok(Self {
            proxied: Route::new(builder())?,
            // An idle connection to each of them would take as many descriptors.
            direct: Route::new(direct.pool_max_idle_per_host(0))?,
            private: Mutex::default(),
            calls_at_once,
            turns: Mutex::default(),
        })
    }

    fn turns(&self, request: &Request) -> Arc<Semaphore> {
        let host = match request.extensions().get::<Direct>() {
            Some(Direct) => None,
            None => request.uri().authority().map(ToString::to_string),
        };
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        let first = || Arc::new(Semaphore::new(self.calls_at_once));
        turns.entry(host).or_insert_with(first).clone()
    }

    fn route(&self, request: &Request) -> Result<Route, TransportError> {
        if request.extensions().get::<Direct>().is_some() {
            return Ok(self.direct.clone());
        }
        let Some(roots) = request.extensions().get::<Roots>() else {
            return Ok(self.proxied.clone());
        };
        let mut private = self.private.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(route) = private.get(roots) {
            return Ok(route.clone());
        }
        Ok(private
            .entry(roots.clone())
            .or_insert(roots.route()?)
            .clone())
    }
}

impl Transport for HttpTransport {
    fn send(
        &self,
        request: Request,
        timeout: Duration,
    ) -> BoxFuture<'static, Result<Response, TransportError>> {
        let (route, turns) = (self.route(&request), self.turns(&request));
        async move {
            let timed_out = |_| TransportError::TimedOut(timeout);
            // A write rests on checks that a long wait would outdate. A read that failed for the wait
            // would count against a server that is well.
            let _turn = if request.method().is_safe() {
                turns.acquire().await
            } else {
                let turn = tokio::time::timeout(timeout, turns.acquire());
                turn.await.map_err(timed_out)?
            };
            let exchange = tokio::time::timeout(timeout, route?.exchange(request));
            exchange.await.map_err(timed_out)?
        }
        .boxed()
    }
}

impl Route {
    fn new(builder: reqwest::ClientBuilder) -> Result<Self, TransportError> {
        let client = builder
            .user_agent(concat!("tidemark/", env!("CARGO_PKG_VERSION")))
            // A redirect could lead a probe, or a token, to a host that the user never named.
            .redirect(reqwest::redirect::Policy::none())
            .pool_idle_timeout(IDLE_CONNECTION_KEPT)
            .build()
            .map_err(connection_failed)?;
        Ok(Self {
            client,
            large_answers: Arc::new(Semaphore::new(LARGE_ANSWERS_AT_ONCE)),
        })
    }

    async fn exchange(self, request: Request) -> Result<Response, TransportError> {
        let wanted = request.extensions().get().copied().unwrap_or(Body::Ignored);
        let request = request.try_into().map_err(connection_failed)?;
        let mut answer = self
            .client
            .execute(request)
            .await
            .map_err(connection_failed)?;
        let mut response = Response::default();
        *response.status_mut() = answer.status();
        *response.headers_mut() = std::mem::take(answer.headers_mut());
        *response.body_mut() = match wanted {
            Body::UpToKib(kib) => self.read_body(answer, kib).await?,
            Body::OfRateLimit if answer.status() == http::StatusCode::TOO_MANY_REQUESTS => {
                let body = self.read_body(answer, LARGEST_RATE_LIMIT_KIB).await;
                body.unwrap_or_default()
            }
            Body::OfRateLimit | Body::Ignored => Vec::new(),
        };
        Ok(response)
    }

    async fn read_body(
        &self,
        mut answer: reqwest::Response,
        kib: usize,
    ) -> Result<Vec<u8>, TransportError> {
        if answer
            .content_length()
            .is_some_and(|bytes| bytes > kib as u64 * 1024)
        {
            return Err(TransportError::TooLarge { kib });
        }
        let announced = answer.content_length().unwrap_or(0) as usize;
        let (mut body, mut turn) = (Vec::with_capacity(announced.min(LARGE_ANSWER_BYTES)), None);
        while let Some(chunk) = answer.chunk().await.map_err(connection_failed)? {
            if body.len() + chunk.len() > kib * 1024 {
                return Err(TransportError::TooLarge { kib });
            }
            body.extend_from_slice(&chunk);
            if body.len() > LARGE_ANSWER_BYTES && turn.is_none() {
                turn = self.large_answers.acquire().await.ok();
            }
        }
        Ok(body)
    }
}

fn connection_failed(error: reqwest::Error) -> TransportError {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    let mut io_errors = causes
        .clone()
        .filter_map(|it| it.downcast_ref::<io::Error>());
    if io_errors.any(|it| it.kind() == io::ErrorKind::ConnectionRefused) {
        return TransportError::Refused;
    }
    TransportError::Connection(causes.last().map(ToString::to_string).unwrap_or_default())
}

fn size(kib: usize) -> String {
    match kib {
        1024.. => format!("{} MiB", kib / 1024),
        _ => format!("{kib} KiB"),
    }
}
