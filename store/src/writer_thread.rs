//! Moves a blocking store's syncs off the actors' thread. Simulations do without it, since a paused
//! clock cannot wait for a thread.

use std::path::Path;
use std::sync::{Arc, mpsc};

use futures::FutureExt;
use futures::channel::oneshot;
use futures::executor::block_on;
use tidemark_events::Seq;

use crate::{Appended, Batch, Error, Log, Pending, Store};

type Job = Box<dyn FnOnce() + Send>;

pub struct WriterThread {
    store: Arc<dyn Store>,
    jobs: mpsc::Sender<Job>,
}

impl WriterThread {
    pub fn start(store: impl Store + 'static) -> Result<Self, Error> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let thread = std::thread::Builder::new().name("log writer".into());
        let work = move || queue.into_iter().for_each(|job| job());
        thread
            .spawn(work)
            .map_err(Error::io(Path::new("a thread for the log")))?;
        Ok(Self {
            store: Arc::new(store),
            jobs,
        })
    }

    fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Store) -> Pending<T> + Send + 'static,
    ) -> Pending<T> {
        let (reply, answer) = oneshot::channel();
        let store = self.store.clone();
        // If the thread is gone the job is dropped, and its reply with it.
        let _ = self
            .jobs
            .send(Box::new(move || _ = reply.send(block_on(work(&*store)))));
        let gone = |_| Err(Error::Unreachable("the log's writer has ended".into()));
        answer
            .map(move |answer| answer.unwrap_or_else(gone))
            .boxed()
    }
}

impl Store for WriterThread {
    fn log(&self) -> Arc<dyn Log> {
        self.store.log()
    }

    fn append(&self, batch: Arc<Batch>) -> Pending<Appended> {
        self.run(|store| store.append(batch))
    }

    fn cursor(&self, name: String) -> Pending<Option<Seq>> {
        self.run(|store| store.cursor(name))
    }

    fn keep_cursor(&self, name: String, seq: Seq) -> Pending<()> {
        self.run(move |store| store.keep_cursor(name, seq))
    }

    fn retain_cursors(&self, names: Vec<String>) -> Pending<()> {
        self.run(|store| store.retain_cursors(names))
    }
}
