//! Plain HTTP calls to the user's own servers and to Prometheus.

use std::net::SocketAddr;
use std::time::Duration;

use http::Method;
use tidemark_events::{Facts, Probe};
use tidemark_hetzner::Response;

use crate::Outside;

const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) async fn fetch(
    outside: &Outside,
    method: Method,
    url: &str,
) -> Result<Response, String> {
    let request = http::Request::builder()
        .method(method)
        .uri(url)
        .body(Vec::new())
        .map_err(|error| error.to_string())?;
    outside
        .transport
        .send(request, TIMEOUT)
        .await
        .map_err(|error| error.to_string())
}

pub(crate) async fn call(
    outside: &Outside,
    method: Method,
    server: &Facts,
    probe: &Probe,
) -> Result<Response, String> {
    let address = SocketAddr::new(
        server.address().ok_or("the server has no address")?,
        probe.port,
    );
    fetch(outside, method, &format!("http://{address}{}", probe.path)).await
}

pub(crate) async fn is_ready(outside: &Outside, server: &Facts, probe: &Probe) -> bool {
    call(outside, Method::GET, server, probe)
        .await
        .is_ok_and(|response| response.status().is_success())
}
