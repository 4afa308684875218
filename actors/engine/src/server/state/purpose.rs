use serde::{Deserialize, Serialize};

/// What a server was created for, which decides its steps. A drill's server stays `OnItsWay` until
/// it leaves, and never counts toward the group's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Serving,
    Drill,
}
