//! What readers need of the configuration file that the log does not hold.

use std::sync::atomic::AtomicBool;

use dashmap::{DashMap, DashSet};
use tidemark_events::{GroupName, ProjectName};

use crate::hooks::Hooks;

#[derive(Default)]
pub struct Configured {
    pub(crate) project_names: DashSet<ProjectName>,
    pub(crate) hooks: DashMap<GroupName, Hooks>,
    pub(crate) is_file_only: AtomicBool,
}

impl Configured {
    pub fn project_names(&self) -> Vec<ProjectName> {
        let mut names: Vec<_> = self
            .project_names
            .iter()
            .map(|it| it.key().clone())
            .collect();
        names.sort();
        names
    }
}
