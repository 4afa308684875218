//! A transport that ends at the simulated cloud, in this process.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, pending};
use tidemark_actors::{Clock, ProjectPlan, TokenSource};
use tidemark_engine::Project;
use tidemark_hetzner::{Request, Response, Transport, TransportError};

use super::CrashSwitch;
use crate::cloud::{Cloud, Stage};

#[derive(Clone)]
pub struct SharedCloud(pub Arc<Mutex<Cloud>>);

impl SharedCloud {
    pub fn new(cloud: Cloud) -> Self {
        Self(Arc::new(Mutex::new(cloud)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Cloud> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone)]
pub struct Wire {
    pub cloud: SharedCloud,
    /// A second project.
    pub neighbour: Option<SharedCloud>,
    pub clock: Arc<dyn Clock>,
    pub crash_switch: Arc<CrashSwitch>,
}

impl Wire {
    /// Nothing listens here, so a configuration that names it can reach no real project.
    pub const ENDPOINT: &str = "http://127.0.0.1:1/v1";

    pub const NEIGHBOUR: &str = "http://127.0.0.1:2/v1";
    pub const NEIGHBOURS_FIRST_ADDRESS: u16 = 125 * 250;

    fn addressee(&self, request: &Request) -> &SharedCloud {
        let host = request
            .uri()
            .host()
            .and_then(|host| host.parse::<std::net::Ipv4Addr>().ok());
        let is_neighbours =
            request.uri().port_u16() == Some(2) || host.is_some_and(|host| host.octets()[2] >= 125);
        self.neighbour
            .as_ref()
            .filter(|_| is_neighbours)
            .unwrap_or(&self.cloud)
    }

    /// A project that is reached through a wire.
    pub fn project() -> ProjectPlan {
        let token = TokenSource::Fixed("simulated-project-token".into());
        ProjectPlan {
            endpoint: Self::ENDPOINT.into(),
            token,
            reserve: Project::DEFAULT_RESERVE,
            max_servers: None,
        }
    }

    async fn exchange(
        self,
        request: Request,
        timeout: Duration,
    ) -> Result<Response, TransportError> {
        self.crash_switch.note_step(self.clock.instant());
        if !self.crash_switch.survives(&request, Stage::Before) {
            return pending().await;
        }
        let reply = self
            .addressee(&request)
            .lock()
            .handle(self.clock.instant(), &request);
        if !self.crash_switch.survives(&request, Stage::After) {
            return pending().await;
        }
        if !reply.delay.is_zero() {
            tokio::time::sleep(reply.delay.min(timeout).div_f64(self.clock.speed())).await;
        }
        if reply.refused {
            return Err(TransportError::Refused);
        }
        if reply.delay > timeout {
            return Err(TransportError::TimedOut(timeout));
        }
        reply
            .response
            .ok_or_else(|| TransportError::Connection("connection closed".into()))
    }
}

impl Transport for Wire {
    fn send(
        &self,
        request: Request,
        timeout: Duration,
    ) -> BoxFuture<'static, Result<Response, TransportError>> {
        self.clone().exchange(request, timeout).boxed()
    }
}
