//! What an operator has told a group to do, and how far that has come.

use super::drill::Drill;
use serde::{Deserialize, Serialize};
use tidemark_events::{Reason, Requester, ServerName, ServerRef, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Orders {
    /// The last `scale`, kept after its end so that its outcome can be told.
    pub hold: Option<Hold>,
    pub frozen_until: Option<Time>,
    pub renewal: Option<Renewal>,
    /// When the last renewal ended, and why if it failed.
    pub renewed: Option<(Time, Option<Reason>)>,
    pub retirement: Option<Retirement>,
    /// The latest, kept after its end.
    pub drill: Option<Drill>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub size: u32,
    pub until: Time,
    /// The group has not been down to `size` since the order.
    pub shrinking: bool,
    pub reached: bool,
    /// The servers that are to go. `None` in an order of release 0.1.
    pub removes: Option<Vec<ServerRef>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Renewal {
    pub pending: Vec<ServerRef>,
    /// How many are renewed at a time.
    pub surge: u32,
    /// The new servers that are to relieve the first of them.
    pub successors: Vec<ServerName>,
    pub failure: Option<Reason>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retirement {
    pub keep: bool,
    pub by: Requester,
}

impl Renewal {
    /// The old servers whose turn it is.
    pub fn batch(&self) -> &[ServerRef] {
        &self.pending[..self.pending.len().min(self.surge as usize)]
    }
}
