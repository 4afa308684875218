//! The database's I/O has a thread of its own, so that busy actors and blocking readers can both use it.

use std::path::Path;

use futures::FutureExt;
use futures::channel::oneshot;
use tokio::runtime::Handle;

use crate::{Error, Pending};

pub(super) struct IoThread {
    runtime: Handle,
    _ends_it: oneshot::Sender<()>,
}

impl IoThread {
    pub fn start() -> Result<Self, Error> {
        let failed = Error::io(Path::new("a thread for the database"));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(&failed)?;
        let (handle, (ends_it, end)) = (runtime.handle().clone(), oneshot::channel());
        let thread = std::thread::Builder::new().name("database".into());
        thread
            .spawn(move || runtime.block_on(end))
            .map_err(failed)?;
        Ok(Self {
            runtime: handle,
            _ends_it: ends_it,
        })
    }

    pub fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Pending<T> {
        let (reply, answer) = oneshot::channel();
        self.runtime
            .spawn(async move { _ = reply.send(work.await) });
        let gone = |_| Err(Error::Database("connection has been closed".into()));
        answer
            .map(move |answer| answer.unwrap_or_else(gone))
            .boxed()
    }
}
