//! Calls the heartbeat URL after each minute in which every group decided, so silence means a
//! fault.

use secrecy::{ExposeSecret, SecretString};
use tidemark_engine::Group;
use tidemark_events::{Minute, Span};

use super::{Shared, call};
use crate::Views;

const NAME: &str = "the heartbeat";
/// The second of the minute by which every group has decided.
const SECOND: i64 = 55;

pub(super) async fn run(shared: Shared, url: SecretString) {
    let clock = &shared.environment.clock;
    loop {
        let minute = (clock.now() + Span(60 - SECOND as u32)).minute();
        clock.sleep_until(minute.second(SECOND)).await;
        if !has_every_group_decided(&shared.views, minute) {
            continue;
        }
        let request = http::Request::get(url.expose_secret());
        let answer = call(
            &*shared.environment.transport,
            request.body(Vec::new()).ok(),
        )
        .await;
        if let Some(cause) = answer.failure() {
            tracing::warn!("{NAME} failed ({cause})");
        }
        shared.note_call(NAME, &answer);
    }
}

fn has_every_group_decided(views: &Views, minute: Minute) -> bool {
    let has_decided = |group: &Group| {
        let last = group.decisions.last.as_ref();
        group.config().file_keys.is_none() || last.is_some_and(|it| it.minute >= minute)
    };
    views
        .group_names()
        .iter()
        .all(|name| views.group(name, has_decided).unwrap_or(true))
}
