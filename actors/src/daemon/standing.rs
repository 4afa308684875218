//! A daemon's role among the daemons that share its log.

use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    #[default]
    Leader,
    Follower,
}

/// The default describes a daemon with a log of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    pub role: Role,
    /// This daemon's address, if the log is shared.
    pub address: Option<String>,
    pub leader: Option<String>,
    pub epoch: u64,
    /// Why the last try to use the database failed.
    pub store_trouble: Option<String>,
    /// The settings in force came from another file than this daemon's.
    pub file_differs: bool,
}
