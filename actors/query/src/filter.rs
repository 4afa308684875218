//! Which events a reader wants, on the command line and over HTTP alike.

use tidemark_events::Record;

#[derive(Clone, Default)]
pub struct Filter {
    /// `None` for all groups, and for what concerns none.
    pub groups: Option<Vec<String>>,
    /// Empty for all.
    pub types: Vec<&'static str>,
}

impl Filter {
    pub fn admits(&self, record: &Record<'_>) -> bool {
        self.groups.as_ref().is_none_or(|names| {
            record
                .group
                .is_some_and(|group| names.iter().any(|it| **group == **it))
        }) && (self.types.is_empty() || self.types.contains(&record.event.kind()))
    }
}
