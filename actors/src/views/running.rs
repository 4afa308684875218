//! The handles of the current term's actors, and the status that they report.

use dashmap::DashMap;
use tidemark_events::{GroupName, ProjectName, Seq};

use crate::budget::Budget;
use crate::notifier::Progress;
use crate::{BudgetLevels, GroupHandle};

#[derive(Default)]
pub struct Running {
    pub(crate) handles: DashMap<GroupName, GroupHandle>,
    pub(crate) budgets: DashMap<ProjectName, Budget>,
    pub(crate) levels: DashMap<ProjectName, BudgetLevels>,
    pub(crate) webhooks: Progress,
}

impl Running {
    pub(crate) fn handle(&self, name: &GroupName) -> Option<GroupHandle> {
        self.handles.get(name).map(|handle| handle.clone())
    }

    pub(crate) fn budget(&self, name: &ProjectName) -> Option<Budget> {
        self.budgets.get(name).map(|budget| budget.clone())
    }

    pub fn levels(&self, name: &ProjectName) -> Option<BudgetLevels> {
        self.levels.get(name).map(|levels| *levels)
    }

    /// The last event that each webhook has dealt with.
    pub fn webhook_cursors(&self) -> Vec<(String, Seq)> {
        self.webhooks.cursors()
    }

    /// Forgets the actors of a term that has ended.
    pub(crate) fn end_term(&self) {
        self.handles.clear();
        self.budgets.clear();
        self.levels.clear();
        self.webhooks.forget_all();
    }
}
