//! A set of tasks that end together. Any task or actor that they spawn joins the set.

use std::rc::Rc;

use tokio::task::{JoinHandle, LocalSet};

use crate::Stopped;

pub(super) struct Scope {
    tasks: Rc<LocalSet>,
    driver: JoinHandle<()>,
}

impl Scope {
    pub fn new() -> Self {
        let tasks = Rc::new(LocalSet::new());
        let driven = tasks.clone();
        let driver = actix::spawn(async move { driven.run_until(std::future::pending()).await });
        Self { tasks, driver }
    }

    pub fn run<Work: Future + 'static>(
        &self,
        work: Work,
    ) -> impl Future<Output = Result<Work::Output, Stopped>> + use<Work> {
        let task = self.tasks.spawn_local(work);
        async { task.await.map_err(|_| Stopped) }
    }

    /// Every task is dropped where it stands, as in a crash.
    pub async fn close(self) {
        self.driver.abort();
        let _ = self.driver.await;
    }
}
