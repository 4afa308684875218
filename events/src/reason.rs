//! Why something happened, for causes that the engine itself reports. The engine holds no wording,
//! so that rewording a message never changes a decision.

use serde::{Deserialize, Serialize};

use crate::{Event, Minute, ServerName};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Text that came with an earlier event, such as Hetzner's error message.
    Text(String),
    NotReady(ServerName),
    StartFailed(ServerName),
    NotRemovable(ServerName),
    SetToObserve,
    Retiring,
    /// This event was the cause.
    Event(Box<Event>),
    /// The server was not healthy in time. `waiting_for` is what it last waited for.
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
    /// The process that was doing the work ended.
    Interrupted,
    /// The server was not running at the readiness deadline.
    NotRunning(ServerName),
    /// Several ephemeral servers in a row switched themselves off before any work. Names the last.
    ExitedEarly(ServerName),
    /// A replacement server has not stayed healthy.
    Unhealthy(ServerName),
    /// Too few of the metric's figures arrive in time. Holds the cause of the last failed read.
    Gaps(Option<String>),
    /// The server has the labels that the load balancer's `selector` asks for, but is not a target.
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
    /// The rollout was cut short by the rollout of this release.
    CutShortBy(String),
}

impl Reason {
    /// Whether a rollout that ended for this reason may have left a bad release in service.
    pub fn leaves_a_bad_release(&self) -> bool {
        matches!(self, Self::NoWayBack(_) | Self::WayBackFailed { .. })
    }

    /// Whether a user's order ended the work, which shows no fault in the work itself.
    pub fn is_an_order(&self) -> bool {
        matches!(
            self,
            Self::Stopped | Self::Retiring | Self::SetToObserve | Self::CutShortBy(_)
        )
    }
}
