//! Work on the log that must delay no decision, and so runs on another thread.

use std::sync::Arc;

use tidemark_actors::{Clock, Views};
use tidemark_query::replay::{self, EVENTS_PER_SNAPSHOT};
use tidemark_store::{Error, Log};

/// Keeps the snapshots up to date. It ends only on a fault of the log.
///
/// A log in a database has its checksums tested here, since that would make a start grow with history.
pub async fn run(
    log: Arc<dyn Log>,
    views: Arc<Views>,
    clock: Arc<dyn Clock>,
    needs_a_scrub: bool,
) -> Result<(), Error> {
    if needs_a_scrub {
        on_a_thread(log.clone(), |log| log.scrub()).await?;
    }
    let mut head = views.subscribe();
    loop {
        let (day, seq) = (clock.now().day(), log.head());
        let _ = head
            .wait_for(|head| clock.now().day() != day || *head > seq + EVENTS_PER_SNAPSHOT)
            .await;
        on_a_thread(log.clone(), |log| replay::state(log, None).map(drop)).await?;
    }
}

async fn on_a_thread(
    log: Arc<dyn Log>,
    work: fn(&dyn Log) -> Result<(), Error>,
) -> Result<(), Error> {
    match tokio::task::spawn_blocking(move || work(&*log)).await {
        Ok(Err(Error::Database(_))) | Err(_) => Ok(()),
        Ok(outcome) => outcome,
    }
}
