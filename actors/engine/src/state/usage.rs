use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tidemark_events::Minute;

const HOURS_KEPT: usize = 7 * 24;

/// The most servers that the group had use for in each hour of the last week.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    hour: i64,
    /// Newest first.
    pub hourly: VecDeque<u32>,
}

impl Usage {
    pub(crate) fn note(&mut self, minute: Minute, servers: u32) {
        let hour = minute.0.div_euclid(60);
        match self.hourly.front_mut() {
            Some(most) if hour == self.hour => *most = servers.max(*most),
            _ => {
                self.hourly.truncate(HOURS_KEPT - 1);
                self.hourly.push_front(servers);
                self.hour = hour;
            }
        }
    }
}
