//! Why something happened, where the engine itself has to say so. The engine holds no wording, so
//! that a better sentence never changes a decision.

use serde::{Deserialize, Serialize};

use crate::{Event, ServerName};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Words that came with an earlier event, such as Hetzner's.
    Text(String),
    NotReady(ServerName),
    StartFailed(ServerName),
    NotRemovable(ServerName),
    SetToObserve,
    Retiring,
    /// This event was the cause.
    Event(Box<Event>),
}
