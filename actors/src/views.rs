use dashmap::DashMap;
use tidemark_engine::{Group, Project};
use tidemark_events::{GroupName, ProjectName, Seq};
use tidemark_query::overview::Overview;
use tokio::sync::watch;

use crate::budget::Budget;
use crate::{BudgetLevels, GroupHandle};

/// The read models. Each entry has one actor as its writer, and readers never wait for a mailbox.
#[derive(Default)]
pub struct Views {
    pub(crate) groups: DashMap<GroupName, Group>,
    pub(crate) projects: DashMap<ProjectName, Project>,
    pub(crate) levels: DashMap<ProjectName, BudgetLevels>,
    pub(crate) handles: DashMap<GroupName, GroupHandle>,
    pub(crate) budgets: DashMap<ProjectName, Budget>,
    pub(crate) head: watch::Sender<Seq>,
}

impl Views {
    pub fn group_names(&self) -> Vec<GroupName> {
        self.names_where(|_| true)
    }

    pub fn groups_of(&self, project: &ProjectName) -> Vec<GroupName> {
        self.names_where(|group| group.settings().project == *project)
    }

    /// Sorted, since a simulation must run the same way every time.
    fn names_where(&self, wanted: impl Fn(&Group) -> bool) -> Vec<GroupName> {
        let mut names: Vec<_> = self
            .groups
            .iter()
            .filter(|it| wanted(it))
            .map(|it| it.key().clone())
            .collect();
        names.sort();
        names
    }

    pub fn project_names(&self) -> Vec<ProjectName> {
        let mut names: Vec<_> = self.budgets.iter().map(|it| it.key().clone()).collect();
        names.sort();
        names
    }

    /// `look` runs under a read lock, so it must be quick and must not look at another group.
    pub fn group<T>(&self, name: &GroupName, look: impl FnOnce(&Group) -> T) -> Option<T> {
        self.groups.get(name).map(|group| look(&group))
    }

    pub fn project(&self, name: &ProjectName) -> Project {
        self.projects
            .get(name)
            .map(|project| project.clone())
            .unwrap_or_default()
    }

    pub fn levels(&self, name: &ProjectName) -> Option<BudgetLevels> {
        self.levels.get(name).map(|levels| *levels)
    }

    pub fn overview(&self, name: &GroupName) -> Option<Overview> {
        self.group(name, |group| {
            Overview::of(group, &self.project(&group.settings().project))
        })
    }

    pub fn overviews(&self) -> Vec<Overview> {
        self.group_names()
            .iter()
            .filter_map(|name| self.overview(name))
            .collect()
    }

    pub(crate) fn handle(&self, name: &GroupName) -> Option<GroupHandle> {
        self.handles.get(name).map(|handle| handle.clone())
    }

    pub(crate) fn budget(&self, name: &ProjectName) -> Option<Budget> {
        self.budgets.get(name).map(|budget| budget.clone())
    }

    /// The last durable event. A subscriber holds only this number, and reads on from the log.
    pub fn subscribe(&self) -> watch::Receiver<Seq> {
        self.head.subscribe()
    }
}
