//! The reads between minutes, for groups under `queue`. They are stored only with a decision.

use std::rc::Rc;

use tidemark_engine::Group;
use tidemark_events::{Amount, GroupName, Owner, ServerInfo};
use tidemark_hetzner::calls;

use super::Polling;
use crate::budget::Purpose;
use crate::convert;

/// Starts a read of each of the project's queues, and returns whether it has any.
pub(super) fn read_all(polling: &Rc<Polling>) -> bool {
    polling.queue_round.update(|round| round + 1);
    let mut has_any = false;
    for name in polling.views.groups_of(&polling.project) {
        if polling
            .views
            .group(&name, |it| it.settings().queue.is_some())
            == Some(true)
        {
            actix::spawn(read(polling.clone(), name));
            has_any = true;
        }
    }
    has_any
}

async fn read(polling: Rc<Polling>, name: GroupName) -> Option<()> {
    let (views, handle) = (&polling.views, polling.views.running.handle(&name)?);
    let watched = views
        .group(&name, |group| polling.watches.of(&name, group.settings()))?
        .pop()?;
    let mut memory = watched.memory.try_lock().ok()?;
    let total = watched
        .read(&polling, &name, &mut memory, true)
        .await
        .ok()?;
    let readings = memory.queue.clone();
    drop(memory);
    handle.queue_was_read(readings.clone());

    // Looks for finished servers, because one that still counts hides the need for a new server.
    if total > Amount(0) && views.group(&name, Group::awaits_a_finish)? {
        find_finished(&polling).await?;
        handle.queue_was_read(readings);
    }
    Some(())
}

/// Lists the servers that are off, once a round for all of the project's groups. This read is the
/// first to stop when the budget runs short.
async fn find_finished(polling: &Polling) -> Option<()> {
    let mut listed_in = polling.finished_listed_in.try_lock().ok()?;
    let round = polling.queue_round.get();
    if std::mem::replace(&mut *listed_in, round) == round {
        return Some(());
    }
    let (began, clock_steps) = (
        polling.environment.clock.now(),
        polling.environment.clock.steps(),
    );
    let listing = calls::servers()
        .with("status", "off")
        .with("label_selector", Owner::LOG_LABEL);
    let listed = polling.budget.list(Purpose::History, listing).await.ok()?;
    let off: Vec<ServerInfo> = listed.iter().map(convert::info).collect();
    for name in polling.views.groups_of(&polling.project) {
        let has_news = |group: &Group| {
            group.awaits_a_finish() && !group.newly_finished(&off, began).is_empty()
        };
        if polling.views.group(&name, has_news)? && polling.environment.clock.steps() == clock_steps
        {
            let off = off.clone();
            let finished = move |group: &Group| group.newly_finished(&off, began);
            polling
                .views
                .running
                .handle(&name)?
                .derive(finished)
                .await
                .ok()?;
        }
    }
    Some(())
}
