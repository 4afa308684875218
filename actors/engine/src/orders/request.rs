//! An order as it is asked for, and why it may be refused.

use std::ops::RangeInclusive;

use tidemark_events::{CapTest, Minute, NewImage, Quantity, ServerName, Span, Time};

use super::plan::Terms;
use crate::group::ProjectContext;
use crate::server::ownership::Obstacle;

pub const USUAL_HOLD: Span = Span::minutes(15);
pub const USUAL_WATCH: Span = Span::minutes(10);
pub const LONGEST_WATCH: Span = Span::hours(24);
pub const LONGEST_RELEASE: usize = 200;
/// The allowed lengths of a hold or a freeze, each of which always ends by itself.
pub const LENGTHS: RangeInclusive<Span> = Span::minutes(1)..=Span::hours(31 * 24);

/// An order as an operator words it.
#[derive(Clone, Debug)]
pub enum Command {
    Scale {
        size: u32,
        hold: Span,
    },
    EndHold,
    Maintenance {
        server: String,
        on: bool,
    },
    Freeze {
        length: Span,
    },
    EndFreeze,
    /// Replaces one server, or else all outdated servers.
    Replace {
        server: Option<String>,
        surge: Quantity,
        watch: Option<Span>,
    },
    Deploy {
        release: String,
        /// The image that the settings are to name from now on.
        image: Option<String>,
        surge: Quantity,
        watch: Span,
    },
    EndReplace,
    Adopt,
    Retire {
        keep: bool,
    },
    Drill {
        attach: bool,
    },
    EndDrill,
}

/// An order with what it is judged against.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub command: &'a Command,
    pub confirmed: Option<&'a Terms>,
    pub context: &'a ProjectContext,
    /// Set if a deploy has just changed the group's image.
    pub new_image: Option<&'a NewImage>,
    pub now: Time,
}

#[derive(Debug, PartialEq, Eq)]
pub enum OrderRefusal {
    Length(Span),
    Watch(Span),
    Release,
    OutsideRange(u32),
    NoSuchServer(String),
    OwnServer(ServerName),
    WrongMode,
    NotReadYet,
    Retiring,
    Renewing,
    Strangers,
    AnotherController,
    /// The order would no longer do what was confirmed.
    TermsChanged,
    Frozen,
    Scheduled {
        servers: u32,
        until: Minute,
    },
    TooManyStay(u32),
    NoTemplate,
    InMaintenance(ServerName),
    Obstacle(ServerName, Obstacle),
    LeavingAlready(String),
    NotCreatedYet(String),
    Drilling,
    NoLoadBalancer,
    Capped(Box<CapTest>),
}
