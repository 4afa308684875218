use serde::{Deserialize, Serialize};

/// What a server was made for, which chooses its path. A drill's server
/// stays on its way until it leaves, and never counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Serving,
    Drill,
}
