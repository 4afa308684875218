//! Polls which managed servers have work.

use tidemark_engine::Group;
use tidemark_engine::server::busy::is_asked;
use tidemark_events::{Event, GroupName, Minute};

use super::Polling;
use crate::GroupHandle;
use crate::sources::busy::Question;

pub(super) async fn poll(
    polling: &Polling,
    name: &GroupName,
    handle: &GroupHandle,
    minute: Minute,
) {
    let question = |group: &Group| {
        let asked = group
            .managed()
            .filter(|it| is_asked(&group.servers, it) && it.is_running());
        Question::new(group, asked.filter_map(|it| it.info()))
    };
    let Some(question) = polling.views.group(name, question).flatten() else {
        return;
    };
    if !polling.asking_for_jobs.borrow_mut().insert(name.clone()) {
        return;
    }
    let servers = question.ask(&polling.environment).await;
    polling.asking_for_jobs.borrow_mut().remove(name);
    if !servers.is_empty() {
        let _ = handle.record(Event::BusyRead { minute, servers }).await;
    }
}
