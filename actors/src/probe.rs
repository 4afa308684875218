//! Plain HTTP calls to the user's own servers and to Prometheus.

use std::net::SocketAddr;
use std::time::Duration;

use http::Method;
use tidemark_events::{Probe, ServerInfo};
use tidemark_hetzner::Response;

use crate::Environment;

const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) async fn fetch(
    environment: &Environment,
    method: Method,
    url: &str,
) -> Result<Response, String> {
    let request = http::Request::builder()
        .method(method)
        .uri(url)
        .body(Vec::new())
        .map_err(|error| error.to_string())?;
    environment
        .transport
        .send(request, TIMEOUT)
        .await
        .map_err(|error| error.to_string())
}

pub(crate) async fn call(
    environment: &Environment,
    method: Method,
    server: &ServerInfo,
    probe: &Probe,
) -> Result<Response, String> {
    let address = SocketAddr::new(
        server.address().ok_or("the server has no address")?,
        probe.port,
    );
    fetch(
        environment,
        method,
        &format!("http://{address}{}", probe.path),
    )
    .await
}

pub(crate) async fn is_ready(
    environment: &Environment,
    server: &ServerInfo,
    probe: &Probe,
) -> bool {
    call(environment, Method::GET, server, probe)
        .await
        .is_ok_and(|response| response.status().is_success())
}
