//! A check between two inventories for ephemeral servers that have switched themselves off.

use tidemark_events::{Event, Mode, ServerInfo, Time};

use super::state::Group;
use crate::server::Member;

impl Group {
    /// Whether a server could be found finished, and another requested in its place at once.
    pub fn awaits_a_finish(&self) -> bool {
        let settings = self.settings();
        let is_watched =
            settings.ephemeral && settings.queue.is_some() && settings.mode == Mode::Live;
        is_watched && self.managed().any(may_finish)
    }

    /// `off` are the switched-off servers from a list call that began at `began`.
    pub fn newly_finished(&self, off: &[ServerInfo], began: Time) -> Vec<Event> {
        let is_news = |info: &&ServerInfo| {
            self.member(&info.server()).is_some_and(|member| {
                may_finish(member) && member.managed().is_some_and(|it| it.acted_at < began)
            })
        };
        let changed = |info: &ServerInfo| Event::ServerChanged {
            info: Box::new(info.clone()),
        };
        off.iter().filter(is_news).map(changed).collect()
    }
}

fn may_finish(member: &Member) -> bool {
    member.is_capacity() && member.managed().is_some_and(|it| it.started.is_some())
}
