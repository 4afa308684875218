//! What the configuration asks the daemon to run.

use crate::Secret;
use crate::hooks::Hooks;
use crate::sources::{Described, Endpoint};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use tidemark_engine::Group;
use tidemark_events::Event;

use secrecy::SecretString;
use tidemark_events::{GroupName, Keys, ProjectName};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub projects: BTreeMap<ProjectName, ProjectPlan>,
    pub groups: BTreeMap<GroupName, Keys>,
    pub webhooks: Vec<crate::Webhook>,
    pub heartbeat: Option<SecretString>,
    /// Settings change through the file alone.
    pub file_only: bool,
    pub hooks: BTreeMap<GroupName, Hooks>,
    pub prometheus: BTreeMap<String, Endpoint>,
    /// Each group's commands and URLs, under `busy` or `metrics.NAME`.
    pub sources: BTreeMap<GroupName, BTreeMap<String, Described>>,
    /// The environment variables that the file names as holding secrets.
    pub secret_variables: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub struct ProjectPlan {
    pub endpoint: String,
    pub token: TokenSource,
    pub reserve: u32,
    pub max_servers: Option<u32>,
}

#[derive(Clone, Debug)]
pub enum TokenSource {
    Environment(String),
    File(PathBuf),
    Fixed(SecretString),
}

impl Plan {
    /// The event that tells the log which hooks the group has, unless `known` has them already.
    pub(crate) fn hooks_change(&self, name: &GroupName, known: Option<&Group>) -> Option<Event> {
        let configured = self.hooks.get(name).into_iter();
        let hooks: Vec<_> = configured
            .flat_map(|it| it.commands.keys().copied())
            .collect();
        (hooks != known.map_or(&[][..], |group| &group.setup().hooks))
            .then_some(Event::HooksConfigured { hooks })
    }

    /// A hash of all that the log takes from the file, whatever order the file has it in.
    pub(crate) fn fingerprint(&self) -> String {
        let projects = self
            .projects
            .iter()
            .map(|(name, it)| (name, it.reserve, it.max_servers));
        let hooks = self.groups.keys().map(|name| self.hooks_change(name, None));
        let mut all = serde_json::json!([
            self.groups,
            projects.collect::<Vec<_>>(),
            hooks.collect::<Vec<_>>(),
            self.webhooks
                .iter()
                .map(crate::Webhook::fingerprint)
                .collect::<BTreeSet<_>>(),
        ]);
        all.sort_all_objects();
        crate::secret::fingerprint(&[&all.to_string()])
    }

    pub fn project_names(&self) -> Vec<ProjectName> {
        self.projects.keys().cloned().collect()
    }
}

impl TokenSource {
    pub fn read(&self) -> Result<SecretString, String> {
        const REMEDY: &str =
            "create an API token in the Hetzner Console, under Security, and put it there";
        let (place, text) = match self {
            Self::Fixed(token) => return Ok(token.clone()),
            Self::Environment(name) => Secret::Environment(name.clone()).place_and_text()?,
            Self::File(path) => Secret::File(path.clone())
                .place_and_text()
                .map_err(|why| format!("token_file: {why}"))?,
        };
        match text.trim() {
            "" => Err(format!("{place} holds no token; {REMEDY}")),
            token if token.len() <= 1024 && token.chars().all(|it| it.is_ascii_graphic()) => {
                Ok(token.into())
            }
            _ => Err(format!("{place} must hold the token and nothing else")),
        }
    }
}
