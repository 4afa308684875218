use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{ServerName, ServerRef, Time};

/// Who asked for a change, and through what.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requester {
    pub who: String,
    pub via: Channel,
}

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    File,
    Cli,
    Api,
    Dashboard,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Scale {
        size: u32,
        until: Time,
        /// The servers that its confirmation named. Release 0.1 chose them later.
        #[serde(default)]
        removes: Option<Vec<ServerRef>>,
    },
    EndHold,
    Maintenance {
        server: ServerRef,
        on: bool,
    },
    Freeze {
        until: Time,
    },
    EndFreeze,
    Replace {
        servers: Vec<ServerRef>,
        /// How many at a time.
        #[serde(default = "crate::one")]
        surge: u32,
    },
    EndReplace,
    Adopt,
    Retire {
        keep: bool,
    },
    Drill {
        server: ServerName,
        /// The server joins the load balancer.
        attach: bool,
    },
    EndDrill,
}
