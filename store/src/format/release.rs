//! The version barrier: a log states the oldest release that can read it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Error;

/// Major, minor and patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Release(pub [u8; 3]);

impl Release {
    /// Raise it with a new event, or with a field that an earlier release must not overlook.
    pub const OLDEST_READER: Self = Self([0, 3, 0]);

    fn running() -> Self {
        let parts = [
            env!("CARGO_PKG_VERSION_MAJOR"),
            env!("CARGO_PKG_VERSION_MINOR"),
            env!("CARGO_PKG_VERSION_PATCH"),
        ];
        Self(parts.map(|part| part.parse().unwrap_or(u8::MAX)))
    }

    /// Fails if this oldest reader is newer than the release that runs.
    pub fn check(self) -> Result<(), Error> {
        if self > Self::running() {
            return Err(Error::Newer(format!(
                "it needs {self} or later, and this is {}",
                Self::running()
            )));
        }
        Ok(())
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}
