//! Which events a reader wants, on the command line and over HTTP alike.

use tidemark_events::Record;

#[derive(Clone, Default)]
pub struct Filter {
    pub group: Option<String>,
    /// Empty for all.
    pub types: Vec<&'static str>,
}

impl Filter {
    pub fn admits(&self, record: &Record<'_>) -> bool {
        self.group
            .as_deref()
            .is_none_or(|name| record.group.is_some_and(|group| **group == *name))
            && (self.types.is_empty() || self.types.contains(&record.event.kind()))
    }
}
