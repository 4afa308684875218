//! Work on the log that must delay no decision, and so runs on another thread.

use std::sync::Arc;

use tidemark_actors::{Clock, Views};
use tidemark_query::replay::{self, EVENTS_PER_SNAPSHOT};
use tidemark_store::{Error, Log};

/// Keeps the snapshots up to date. It ends only on damage.
pub async fn run(log: Arc<dyn Log>, views: Arc<Views>, clock: Arc<dyn Clock>) -> Result<(), Error> {
    let mut head = views.subscribe();
    loop {
        let (day, seq) = (clock.now().day(), log.head());
        let _ = head
            .wait_for(|head| clock.now().day() != day || *head > seq + EVENTS_PER_SNAPSHOT)
            .await;
        let log = log.clone();
        tokio::task::spawn_blocking(move || replay::state(&*log, None).map(drop))
            .await
            .unwrap_or(Ok(()))?;
    }
}
