//! Work on the log that must delay no decision, and so runs on another thread.

use std::sync::Arc;

use tidemark_actors::replay::{self, EVENTS_PER_SNAPSHOT};
use tidemark_actors::{Clock, Views};
use tidemark_store::{Error, Log};

/// Tests the archives once, then keeps the snapshots up to date. It ends only on damage.
pub async fn run(log: Arc<dyn Log>, views: Arc<Views>, clock: Arc<dyn Clock>) -> Result<(), Error> {
    apart(&log, |log| log.scrub()).await?;
    let mut head = views.subscribe();
    loop {
        let (day, seq) = (clock.now().day(), log.head());
        let _ = head.wait_for(|head| clock.now().day() != day || *head > seq + EVENTS_PER_SNAPSHOT).await;
        apart(&log, |log| replay::state(log, None).map(drop)).await?;
    }
}

async fn apart(log: &Arc<dyn Log>, work: fn(&dyn Log) -> Result<(), Error>) -> Result<(), Error> {
    let log = log.clone();
    tokio::task::spawn_blocking(move || work(&*log)).await.unwrap_or(Ok(()))
}
