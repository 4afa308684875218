//! What a daemon takes from its configuration file alone, and never from the log.

use std::collections::BTreeMap;

use tidemark_engine::State;
use tidemark_events::{GroupName, Keys, Problem, Settings};
use tidemark_settings::{HostNames, change, file_sources, undefined_sources};

use crate::Plan;
use crate::sources::{Described, Endpoint};

#[derive(Default)]
pub(crate) struct FileParts {
    /// The Prometheus sources. Settings hold only their names, so no change of settings can send a
    /// secret elsewhere.
    pub prometheus: BTreeMap<String, Endpoint>,
    sources: BTreeMap<GroupName, BTreeMap<String, Described>>,
    pub host_names: HostNames,
}

impl FileParts {
    pub fn of(plan: &Plan, state: &State) -> Self {
        // Adds the keys in force too, which may come from an earlier file or another daemon's.
        let in_force = state.groups.values();
        let in_force = in_force.filter_map(|group| change::applied_file_keys(group.config()));
        let mut host_names = HostNames::default();
        for keys in plan.groups.values().chain(in_force) {
            host_names.add_group(keys);
        }
        for endpoint in plan.prometheus.values() {
            host_names.add_address(&endpoint.url);
        }
        Self {
            prometheus: plan.prometheus.clone(),
            sources: plan.sources.clone(),
            host_names,
        }
    }

    /// `key` is `busy` or `metrics.NAME`.
    pub fn source(&self, group: &GroupName, key: &str) -> Option<&Described> {
        self.sources.get(group)?.get(key)
    }

    /// A problem for each key that names something which the file does not.
    pub fn lacks(&self, group: &GroupName, settings: &Settings, keys: &Keys) -> Vec<Problem> {
        let names: Vec<&str> = self.prometheus.keys().map(String::as_str).collect();
        let mut problems = undefined_sources(settings, &names);
        problems.extend(self.host_names.problems(keys));
        for (key, kind) in file_sources(settings) {
            if self.source(group, &key).map(Described::kind) != Some(kind) {
                let message = format!(
                    "the configuration file has no {kind} for it; write one there, and run `tidemark reload`"
                );
                problems.push(Problem::new(format!("{key}.{kind}"), message));
            }
        }
        problems
    }
}
