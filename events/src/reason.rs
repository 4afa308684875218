//! Why something happened, where the engine itself has to say so. The engine holds no wording, so
//! that a better sentence never changes a decision.

use serde::{Deserialize, Serialize};

use crate::{Event, Minute, ServerName};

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
    /// It was not healthy in time, and this is what it last waited for.
    StillWaiting {
        server: ServerName,
        waiting_for: String,
    },
    Stopped,
    /// A source answers, but with nothing after this minute.
    NothingNewer(Minute),
    NoCountedServer,
    TooFewReadings,
    NotRead,
    /// The process that was doing it ended.
    Interrupted,
    /// It was not running at the readiness deadline.
    NotRunning(ServerName),
    /// Several ephemeral servers in a row switched themselves off before any work. This was the last.
    ExitedEarly(ServerName),
    /// A server that a renewal made has not stayed healthy.
    Unhealthy(ServerName),
    /// The metric has figures, but too few of them come in time. With why a read last failed.
    Gaps(Option<String>),
    /// It has the labels that this selector of the load balancer asks for, and is no target.
    NotSelected {
        server: ServerName,
        selector: String,
    },
    /// A rollout failed for this cause, and its servers have the earlier release again.
    TurnedBack(Box<Reason>),
    /// A rollout failed for this cause, with no earlier release or image to return to.
    NoWayBack(Box<Reason>),
    WayBackFailed {
        first: Box<Reason>,
        then: Box<Reason>,
    },
    /// The rollout of this release took its place.
    CutShortBy(String),
}

impl Reason {
    /// Whether a rollout that ended so may have left a bad release in service.
    pub fn leaves_a_bad_release(&self) -> bool {
        matches!(self, Self::NoWayBack(_) | Self::WayBackFailed { .. })
    }

    /// Whether a user ended something, which says nothing against it.
    pub fn is_an_order(&self) -> bool {
        matches!(
            self,
            Self::Stopped | Self::Retiring | Self::SetToObserve | Self::CutShortBy(_)
        )
    }
}
