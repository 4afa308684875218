//! What the configuration asks the daemon to run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use secrecy::SecretString;
use tidemark_events::{GroupName, Keys, ProjectName};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub projects: BTreeMap<ProjectName, ProjectPlan>,
    pub groups: BTreeMap<GroupName, Keys>,
    pub webhooks: Vec<crate::Webhook>,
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
            Self::Environment(name) => (
                format!("the environment variable {name}"),
                std::env::var(name).unwrap_or_default(),
            ),
            Self::File(path) => {
                let place = format!("the token_file {}", path.display());
                let bytes =
                    std::fs::read(path).map_err(|error| format!("cannot read {place}: {error}"))?;
                (place, encoding_rs::UTF_8.decode(&bytes).0.into())
            }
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
