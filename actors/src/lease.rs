//! The right to act. The transport and the hook runner, the only ways out of the process, exist
//! only as [`Fenced`], because fencing the log does not fence Hetzner.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, poll_fn};
use tidemark_events::{HookExit, HookOutcome};
use tidemark_hetzner::{Request, Response, Transport, TransportError};

use crate::Clock;
use crate::hooks::{HookCall, HookResult, HookRunner};

/// The lease of a daemon with its own log, whose folder's lock lasts as long as the process.
const ENDLESS: u64 = u64::MAX;

#[derive(Clone)]
pub(crate) struct Lease {
    clock: Arc<dyn Clock>,
    /// In milliseconds of the clock's uptime.
    ends: Arc<AtomicU64>,
}

impl Lease {
    pub fn endless(clock: Arc<dyn Clock>) -> Self {
        Self {
            clock,
            ends: Arc::new(ENDLESS.into()),
        }
    }

    pub fn time_left(&self) -> Duration {
        Duration::from_millis(self.ends.load(Ordering::SeqCst)).saturating_sub(self.clock.uptime())
    }

    pub fn is_live(&self) -> bool {
        self.ends.load(Ordering::SeqCst) == ENDLESS || !self.time_left().is_zero()
    }

    pub fn hold_until(&self, uptime: Duration) {
        self.ends.store(uptime.as_millis() as u64, Ordering::SeqCst);
    }

    pub fn end(&self) {
        self.hold_until(Duration::ZERO);
    }

    /// Runs `work`, or gives `None` once the lease has ended. The lease is checked at every poll,
    /// since a freeze can fall between opening a connection and sending on it.
    fn guard<T: 'static>(
        &self,
        mut work: BoxFuture<'static, T>,
    ) -> impl Future<Output = Option<T>> + use<T> {
        let lease = self.clone();
        poll_fn(move |context| match lease.is_live() {
            true => work.poll_unpin(context).map(Some),
            false => Poll::Ready(None),
        })
    }
}

/// A transport or a hook runner that works only while the lease has time left.
pub(crate) struct Fenced<T: ?Sized> {
    inner: Arc<T>,
    lease: Lease,
}

impl<T: ?Sized> Fenced<T> {
    pub fn new(inner: Arc<T>, lease: &Lease) -> Arc<Self> {
        Arc::new(Self {
            inner,
            lease: lease.clone(),
        })
    }

    pub fn under(&self, lease: &Lease) -> Arc<Self> {
        Self::new(self.inner.clone(), lease)
    }
}

impl Transport for Fenced<dyn Transport> {
    fn send(
        &self,
        request: Request,
        timeout: Duration,
    ) -> BoxFuture<'static, Result<Response, TransportError>> {
        let inner = self.inner.clone();
        let sending = async move { inner.send(request, timeout).await };
        let refused = || {
            Err(TransportError::Connection(
                "this daemon does not lead".into(),
            ))
        };
        self.lease
            .guard(sending.boxed())
            .map(move |answer| answer.unwrap_or_else(refused))
            .boxed()
    }
}

impl HookRunner for Fenced<dyn HookRunner> {
    fn run(&self, call: HookCall) -> BoxFuture<'static, HookResult> {
        let inner = self.inner.clone();
        let running = async move { inner.run(call).await };
        let refused = || HookResult {
            exit: HookExit::without_code(HookOutcome::NotStarted),
            output: Vec::new(),
        };
        self.lease
            .guard(running.boxed())
            .map(move |result| result.unwrap_or_else(refused))
            .boxed()
    }

    fn kill_all(&self) {
        self.inner.kill_all();
    }
}
