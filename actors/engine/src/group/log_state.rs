//! Everything that the log says.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tidemark_events::{Commit, Event, GroupName, LogId, ProjectName, Seq, Time};

use super::files::AppliedFiles;
use super::project::{Project, ProjectContext};
use super::state::Group;

/// Everything that the log says, up to `seq`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub log_id: LogId,
    pub seq: Seq,
    pub at: Time,
    pub projects: BTreeMap<ProjectName, Project>,
    pub groups: BTreeMap<GroupName, Group>,
    /// Groups that were forgotten. Their events are still in the log.
    pub forgotten_groups: BTreeSet<GroupName>,
    /// The event and the new time of each step of the clock.
    pub clock_steps: Vec<(Seq, Time)>,
    pub files: AppliedFiles,
}

impl State {
    pub fn apply(&mut self, commit: &Commit) {
        self.seq = commit.last();
        self.at = commit.at;
        self.files.apply(commit);
        if let Some(name) = &commit.group {
            if let Some(group) = self.groups.get_mut(name) {
                group.apply(commit);
                if group.is_forgotten {
                    self.groups.remove(name);
                    self.forgotten_groups.insert(name.clone());
                }
            } else if let Some(group) = Group::found(&self.log_id, commit) {
                self.groups.insert(name.clone(), group);
            }
        } else if let Some(name) = &commit.project {
            self.projects.entry(name.clone()).or_default().apply(commit);
        } else if let Some(Event::LogCreated { log_id }) = commit.events.first() {
            self.log_id = log_id.clone();
        } else if commit.steps_the_clock() {
            self.clock_steps.push((commit.first, commit.at));
            for project in self.projects.values_mut() {
                project.apply(commit);
            }
            for group in self.groups.values_mut() {
                group.apply(commit);
            }
        }
    }

    pub fn context(&self, group: &Group) -> ProjectContext {
        let name = &group.settings().project;
        let siblings = self
            .groups
            .values()
            .filter(|other| other.settings().project == *name);
        ProjectContext {
            project: self.projects.get(name).cloned().unwrap_or_default(),
            project_servers: siblings.map(Group::server_count).sum(),
        }
    }
}
