//! Two daemons on one simulated database: what can happen to their hosts, and a record of whatever
//! one of them did without the lease.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures::FutureExt;
use futures::future::BoxFuture;
use tidemark_actors::hooks::{HookCall, HookResult, HookRunner, Occasion};
use tidemark_actors::{Admission, Clock, Membership};
use tidemark_events::{Commit, Seq};
use tidemark_hetzner::{Request, Response, Transport, TransportError};
use tidemark_store::{
    Appended, Batch, Epoch, Error, Leadership, Log, MemoryStore, Pending, SharedStore, Store,
};
use tokio::sync::watch;

use super::crash_switch::CrashingStore;

pub const LEASE: Duration = Duration::from_secs(15);
const BETWEEN_LOOKS: Duration = Duration::from_secs(3);
/// Until a statement to a database that is cut off is given up.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Pair {
    store: MemoryStore,
    clock: Arc<dyn Clock>,
    frozen_until: [watch::Sender<DateTime<Utc>>; 2],
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The host that took the lease last.
    acting: usize,
    cut_off_until: [DateTime<Utc>; 2],
    freeze_before_a_write: Option<TimeDelta>,
    unleased: Vec<(DateTime<Utc>, String)>,
}

impl Pair {
    pub(super) fn new(store: MemoryStore, clock: Arc<dyn Clock>) -> Self {
        Self {
            store,
            clock,
            frozen_until: Default::default(),
            state: Mutex::default(),
        }
    }

    /// The host that took the lease last.
    pub fn acting(&self) -> usize {
        self.state().acting
    }

    /// As by SIGSTOP: time goes on, and none of its tasks does.
    pub fn freeze(&self, host: usize, until: DateTime<Utc>) {
        self.frozen_until[host].send_replace(until);
    }

    /// The leader freezes as it hears the answer to the next look-up that a write follows.
    pub fn freeze_before_a_write(&self, length: Option<TimeDelta>) {
        self.state().freeze_before_a_write = length;
    }

    /// From the database. Hetzner stays in reach.
    pub fn cut_off(&self, host: usize, until: DateTime<Utc>) {
        self.state().cut_off_until[host] = until;
    }

    /// Each call and each hook of a daemon that did not have the lease, by the store's own account.
    pub fn unleased(&self) -> Vec<(DateTime<Utc>, String)> {
        self.state().unleased.clone()
    }

    pub(super) fn is_frozen(&self, host: usize, now: DateTime<Utc>) -> bool {
        now < *self.frozen_until[host].borrow()
    }

    /// Returns when the host freezes.
    pub(super) async fn freezing(&self, host: usize) {
        let mut until = self.frozen_until[host].subscribe();
        let _ = until.wait_for(|until| self.clock.instant() < *until).await;
    }

    pub(super) async fn thawing(&self, host: usize) {
        let left = *self.frozen_until[host].borrow() - self.clock.instant();
        if let Ok(left) = left.to_std() {
            tokio::time::sleep(left).await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One host's way to something outside it.
pub(super) struct Link<T> {
    pub pair: Arc<Pair>,
    pub host: usize,
    pub inner: T,
}

impl<T> Link<T> {
    fn address(&self) -> String {
        format!("http://127.0.0.1:{}", 7117 + self.host)
    }

    fn note_effect(&self, what: impl FnOnce() -> String) {
        if self.pair.store.leadership().leader != Some(self.address()) {
            let text = format!("daemon {} made {} without the lease", self.host, what());
            self.pair
                .state()
                .unleased
                .push((self.pair.clock.instant(), text));
        }
    }
}

impl<T: Transport> Transport for Link<T> {
    fn send(
        &self,
        request: Request,
        timeout: Duration,
    ) -> BoxFuture<'static, Result<Response, TransportError>> {
        self.note_effect(|| format!("the call {} {}", request.method(), request.uri().path()));
        let freeze = self
            .pair
            .state()
            .freeze_before_a_write
            .take_if(|_| precedes_a_write(&request));
        let sending = self.inner.send(request, timeout);
        let Some(length) = freeze else {
            return sending;
        };
        let (pair, host) = (self.pair.clone(), self.host);
        async move {
            let answer = sending.await;
            pair.freeze(host, pair.clock.instant() + length);
            tokio::task::yield_now().await;
            answer
        }
        .boxed()
    }
}

/// A create looks its name up first, and a removal its server.
fn precedes_a_write(request: &Request) -> bool {
    let uri = request.uri();
    let server = uri.path().strip_prefix("/v1/servers/");
    let is_by_name =
        uri.path() == "/v1/servers" && uri.query().is_some_and(|it| it.contains("name="));
    request.method() == http::Method::GET
        && (is_by_name || server.is_some_and(|rest| !rest.contains('/')))
}

impl<T: HookRunner> HookRunner for Link<T> {
    fn run(&self, call: HookCall) -> BoxFuture<'static, HookResult> {
        match &call.occasion {
            Occasion::Hook(hook, _) => self.note_effect(|| format!("the hook {hook} start")),
            Occasion::Route(_) => self.note_effect(|| "the hook route start".into()),
            Occasion::Reading { .. } => {}
        }
        self.inner.run(call)
    }
}

impl Link<CrashingStore> {
    pub fn into_membership(self) -> Membership {
        Membership {
            id: self.host.to_string(),
            address: self.address(),
            store: Arc::new(self),
            lease: LEASE,
            poll: BETWEEN_LOOKS,
            admission: Admission::Granted,
        }
    }

    fn reach<T: Send + 'static>(&self, statement: impl FnOnce() -> Pending<T>) -> Pending<T> {
        if self.pair.clock.instant() >= self.pair.state().cut_off_until[self.host] {
            return statement();
        }
        tokio::time::sleep(PATIENCE)
            .map(|()| Err(Error::Database("cannot be reached".into())))
            .boxed()
    }
}

impl Store for Link<CrashingStore> {
    fn log(&self) -> Arc<dyn Log> {
        self.inner.log()
    }

    fn read(&self, from: Seq) -> Pending<Vec<Commit>> {
        self.reach(|| self.inner.read(from))
    }

    fn append(&self, batch: Arc<Batch>) -> Pending<Appended> {
        let unknown_if_lost = |outcome| match outcome {
            Err(Error::Database(_)) => Ok(Appended::Unknown),
            outcome => outcome,
        };
        self.reach(|| self.inner.append(batch))
            .map(unknown_if_lost)
            .boxed()
    }

    fn cursor(&self, name: String) -> Pending<Option<Seq>> {
        self.reach(|| self.inner.cursor(name))
    }

    fn keep_cursor(&self, name: String, seq: Seq) -> Pending<()> {
        self.reach(|| self.inner.keep_cursor(name, seq))
    }

    fn retain_cursors(&self, names: Vec<String>) -> Pending<()> {
        self.reach(|| self.inner.retain_cursors(names))
    }
}

impl SharedStore for Link<CrashingStore> {
    fn look(&self) -> Pending<Leadership> {
        self.reach(|| self.pair.store.look())
    }

    fn claim(&self, address: String, length: Duration) -> Pending<Option<Epoch>> {
        let (pair, host) = (self.pair.clone(), self.host);
        let note = move |claimed: &Result<Option<Epoch>, Error>| {
            if matches!(claimed, Ok(Some(_))) {
                pair.state().acting = host;
            }
        };
        self.reach(|| self.pair.store.claim(address, length))
            .inspect(note)
            .boxed()
    }

    fn renew(&self, epoch: Epoch, length: Duration) -> Pending<bool> {
        self.reach(|| self.pair.store.renew(epoch, length))
    }
}
