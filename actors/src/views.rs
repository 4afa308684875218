use crate::hooks::Hooks;
use crate::notifier::Progress;
use dashmap::{DashMap, DashSet};
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tidemark_engine::{Group, Project, ProjectContext, State};
use tidemark_events::{Commit, GroupName, ProjectName, Seq, Time};
use tidemark_query::overview::Overview;
use tidemark_query::trouble;
use tokio::sync::watch;

use crate::budget::Budget;
use crate::{BudgetLevels, Clock, GroupHandle, Standing};

/// The read models. A leader's journal, or a follower, writes them in the order of the log, and
/// readers never wait for a mailbox.
pub struct Views {
    /// What the log says that is of no group or project.
    whole: Mutex<State>,
    standing: Mutex<Standing>,
    /// Those of the file.
    pub(crate) project_names: DashSet<ProjectName>,
    pub(crate) groups: DashMap<GroupName, Group>,
    pub(crate) projects: DashMap<ProjectName, Project>,
    pub(crate) levels: DashMap<ProjectName, BudgetLevels>,
    pub(crate) handles: DashMap<GroupName, GroupHandle>,
    pub(crate) budgets: DashMap<ProjectName, Budget>,
    /// From the file.
    pub(crate) hooks: DashMap<GroupName, Hooks>,
    pub(crate) is_file_only: AtomicBool,
    pub(crate) webhooks: Progress,
    /// The events of each group since the start, by type.
    pub(crate) counts: DashMap<GroupName, BTreeMap<&'static str, u64>>,
    pub(crate) head: watch::Sender<Seq>,
    clock: Arc<dyn Clock>,
    started: AtomicI64,
    /// When each step of the clock was taken that is on its way into the log.
    unlogged_steps: Mutex<VecDeque<Time>>,
}

impl Views {
    pub(crate) fn of(mut state: State, clock: Arc<dyn Clock>) -> Self {
        Self {
            groups: std::mem::take(&mut state.groups).into_iter().collect(),
            projects: std::mem::take(&mut state.projects).into_iter().collect(),
            head: watch::Sender::new(state.seq),
            whole: state.into(),
            standing: Mutex::default(),
            project_names: DashSet::new(),
            levels: DashMap::new(),
            handles: DashMap::new(),
            budgets: DashMap::new(),
            hooks: DashMap::new(),
            is_file_only: false.into(),
            webhooks: Progress::default(),
            counts: DashMap::new(),
            started: clock.now().0.into(),
            unlogged_steps: Mutex::default(),
            clock,
        }
    }

    /// All of it in one piece, to start actors from.
    pub(crate) fn state(&self) -> State {
        State {
            groups: self
                .groups
                .iter()
                .map(|it| (it.key().clone(), it.clone()))
                .collect(),
            projects: self
                .projects
                .iter()
                .map(|it| (it.key().clone(), it.clone()))
                .collect(),
            ..self.whole().clone()
        }
    }

    pub(crate) fn whole(&self) -> MutexGuard<'_, State> {
        self.whole.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn standing(&self) -> MutexGuard<'_, Standing> {
        self.standing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn unlogged_steps(&self) -> MutexGuard<'_, VecDeque<Time>> {
        self.unlogged_steps
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The time to hold a group's waits against. They move with a step of the clock only once that
    /// is logged, so until then this stands still.
    pub(crate) fn now(&self) -> Time {
        let stepped_from = self.unlogged_steps().front().copied();
        stepped_from.unwrap_or_else(|| self.clock.now())
    }

    /// Forgets the actors of a term that has ended.
    pub(crate) fn end_term(&self) {
        self.handles.clear();
        self.budgets.clear();
        self.levels.clear();
        self.webhooks.forget_all();
    }

    pub(crate) fn apply(&self, commit: &Commit) {
        match (&commit.group, &commit.project) {
            (Some(name), _) => self.apply_to_group(name, commit),
            (None, Some(name)) => self.projects.entry(name.clone()).or_default().apply(commit),
            (None, None) => self.apply_to_all(commit),
        }
        let mut whole = self.whole();
        (whole.seq, whole.at) = (commit.last(), commit.at);
        drop(whole);
        self.head.send_replace(commit.last());
    }

    fn apply_to_all(&self, commit: &Commit) {
        self.whole().apply(commit);
        if commit.steps_the_clock() {
            self.projects.iter_mut().for_each(|mut it| it.apply(commit));
            self.groups.iter_mut().for_each(|mut it| it.apply(commit));
            self.unlogged_steps().pop_front();
        }
    }

    fn apply_to_group(&self, name: &GroupName, commit: &Commit) {
        self.count(name, commit);
        let is_forgotten = self.groups.get_mut(name).map(|mut group| {
            group.apply(commit);
            group.is_forgotten
        });
        if is_forgotten == Some(true) {
            self.groups.remove(name);
            self.handles.remove(name);
            self.counts.remove(name);
        } else if is_forgotten.is_none() {
            let log_id = self.whole().log_id.clone();
            if let Some(group) = Group::found(&log_id, commit) {
                self.groups.insert(name.clone(), group);
            }
        }
    }

    fn count(&self, name: &GroupName, commit: &Commit) {
        let mut counts = self.counts.entry(name.clone()).or_default();
        for event in &commit.events {
            *counts.entry(event.kind()).or_default() += 1;
        }
    }

    /// How many events of this type the group has had since the start.
    pub fn count_of(&self, name: &GroupName, kind: &str) -> u64 {
        self.counts
            .get(name)
            .and_then(|counts| counts.get(kind).copied())
            .unwrap_or(0)
    }

    /// The last event that each webhook has dealt with.
    pub fn webhook_cursors(&self) -> Vec<(String, Seq)> {
        self.webhooks.cursors()
    }

    pub fn started_at(&self) -> Time {
        Time(self.started.load(Ordering::Relaxed))
    }

    /// For a start that has just learnt the right time.
    pub(crate) fn note_start(&self) {
        self.started.store(self.clock.now().0, Ordering::Relaxed);
    }

    /// With the latest event of each group whose servers it counts.
    pub(crate) fn context(
        &self,
        name: &GroupName,
    ) -> Option<(ProjectContext, Vec<(GroupName, Seq)>)> {
        let project = self.group(name, |group| group.settings().project.clone())?;
        let mut context = ProjectContext {
            project: self.project(&project),
            project_servers: 0,
        };
        let mut siblings = Vec::new();
        if context.project.max_servers.is_some() {
            for name in self.groups_of(&project) {
                let (servers, seq) =
                    self.group(&name, |group| (group.server_count(), group.seq))?;
                context.project_servers += servers;
                siblings.push((name, seq));
            }
        }
        Some((context, siblings))
    }

    /// Whether the group has had no decision for too long.
    pub fn is_undecided(&self, group: &Group) -> bool {
        // After a step, the group's own time of its last decision is the one to go by.
        let started = if self.clock.steps() == 0 {
            self.started_at()
        } else {
            Time(0)
        };
        trouble::is_undecided(group, started, self.clock.now())
    }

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
        let mut names: Vec<_> = self
            .project_names
            .iter()
            .map(|it| it.key().clone())
            .collect();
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
            Overview::of(
                group,
                &self.project(&group.settings().project),
                self.is_undecided(group),
            )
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
