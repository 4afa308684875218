//! What is wrong with a key that a user wrote.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::GroupName;

/// A field that cannot be used, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub field: String,
    pub message: String,
}

impl Problem {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            message: message.into(),
        }
    }

    /// The same problem, with its field as the configuration file has it.
    pub fn in_group(self, name: &GroupName) -> Self {
        Self {
            field: format!("groups.{name}.{}", self.field),
            ..self
        }
    }

    /// The problems, one on each line.
    pub fn lines(all: &[Self]) -> String {
        all.iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}
