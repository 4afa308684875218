use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{ServerName, ServerRef, Time};

/// Who asked for a change, and through what.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requester {
    pub who: String,
    pub via: Channel,
    /// The name of the token that the request came with. `who` is only what the caller claims.
    #[serde(default)]
    pub token: Option<String>,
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
        /// The servers that the order's confirmation named. `None` in events of release 0.1, where
        /// they are chosen later.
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
        /// How many servers are replaced at a time.
        #[serde(default = "crate::one")]
        surge: u32,
        #[serde(default)]
        watch: Option<Watch>,
    },
    Deploy(Box<Deploy>),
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

/// How long a rollout's servers are watched, and the images that it turns back to if they fail.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    pub length: crate::Span,
    pub images: Vec<ImageChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageChange {
    pub new: u64,
    pub earlier: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deploy {
    pub release: String,
    pub servers: Vec<ServerRef>,
    /// The servers stay, and get the `deploy` hook.
    pub by_hook: bool,
    pub surge: u32,
    pub watch: Watch,
    /// Set if the order changed `template.image`.
    pub image: Option<NewImage>,
}

/// A new value of `template.image`, with the earlier values of `image` and `image_selector`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewImage {
    pub image: String,
    pub earlier_image: Option<String>,
    pub earlier_selector: Option<String>,
}
