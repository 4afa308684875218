//! Plain HTTP calls to the user's own servers and to Prometheus.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use http::Method;
use http::request::Builder;
use tidemark_engine::NotReady;
use tidemark_events::Probe;
use tidemark_hetzner::{Body, Direct, Response, Transport, TransportError};

use crate::Environment;

const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) async fn fetch(
    environment: &Environment,
    request: Builder,
    body: Body,
) -> Result<Response, TransportError> {
    let request = request.extension(body).body(Vec::new());
    let request = request.map_err(|error| TransportError::Connection(error.to_string()))?;
    environment.transport.send(request, TIMEOUT).await
}

/// Calls a server directly. A proxy would answer for itself, and rarely reaches a private network.
pub(crate) async fn call(
    environment: &Environment,
    method: Method,
    address: Option<IpAddr>,
    probe: &Probe,
    body: Body,
) -> Result<Response, TransportError> {
    let address = address.ok_or(TransportError::Connection(
        "the server has no address".into(),
    ))?;
    let address = SocketAddr::new(address, probe.port);
    let url = format!("http://{address}{}", probe.path);
    let request = Builder::new().method(method).uri(url).extension(Direct);
    fetch(environment, request, body).await
}

/// `None` for a server that is ready.
pub(crate) async fn why_not_ready(
    environment: &Environment,
    address: Option<IpAddr>,
    probe: &Probe,
) -> Option<NotReady> {
    let asked = format!(
        "its ready probe, GET {} on port {},",
        probe.path, probe.port
    );
    match call(environment, Method::GET, address, probe, Body::Ignored).await {
        Ok(response) if response.status().is_success() => None,
        Ok(response) => Some(NotReady {
            answer: format!("{asked} answered {}", response.status()),
            lasting: !response.status().is_server_error(),
        }),
        Err(error) => Some(NotReady {
            answer: format!("{asked} failed: {error}"),
            lasting: false,
        }),
    }
}
