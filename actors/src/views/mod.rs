//! The state that every actor and HTTP route can read without asking an actor.

mod configured;
mod log_clock;
mod running;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dashmap::DashMap;
use tidemark_engine::{Group, Project, ProjectContext, State};
use tidemark_events::{Commit, GroupName, ProjectName, Seq};
use tidemark_query::overview::Overview;
use tokio::sync::watch;

use crate::{Clock, Standing};
use configured::Configured;
use log_clock::LogClock;
use running::Running;

/// The read models. A leader's journal, or a follower, writes them in the order of the log, and
/// readers never wait for a mailbox.
pub struct Views {
    /// The part of the state that belongs to no group or project.
    whole: Mutex<State>,
    standing: Mutex<Standing>,
    pub(crate) groups: DashMap<GroupName, Group>,
    pub(crate) projects: DashMap<ProjectName, Project>,
    /// The events of each group since the start, by type.
    pub(crate) counts: DashMap<GroupName, BTreeMap<&'static str, u64>>,
    pub(crate) head: watch::Sender<Seq>,
    pub running: Running,
    pub configured: Configured,
    pub clock: LogClock,
}

impl Views {
    pub(crate) fn of(mut state: State, clock: Arc<dyn Clock>) -> Self {
        Self {
            groups: std::mem::take(&mut state.groups).into_iter().collect(),
            projects: std::mem::take(&mut state.projects).into_iter().collect(),
            head: watch::Sender::new(state.seq),
            whole: state.into(),
            standing: Mutex::default(),
            counts: DashMap::new(),
            running: Running::default(),
            configured: Configured::default(),
            clock: LogClock::of(clock),
        }
    }

    /// A copy of the whole state, to start actors from.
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
            self.clock.unlogged_steps().pop_front();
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
            self.running.handles.remove(name);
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

    /// The group's project context, and the latest event of each group whose servers the context
    /// counts.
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

    pub fn overview(&self, name: &GroupName) -> Option<Overview> {
        self.group(name, |group| {
            Overview::of(
                group,
                &self.project(&group.settings().project),
                self.clock.is_undecided(group),
            )
        })
    }

    pub fn overviews(&self) -> Vec<Overview> {
        self.group_names()
            .iter()
            .filter_map(|name| self.overview(name))
            .collect()
    }

    /// Watches the number of the last durable event. A subscriber reads the events from the log.
    pub fn subscribe(&self) -> watch::Receiver<Seq> {
        self.head.subscribe()
    }
}
