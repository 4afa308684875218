use serde::{Deserialize, Serialize};
use tidemark_events::{Commit, Event, Pool, Seq, Time};

/// What the log says of one Hetzner project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub seq: Seq,
    pub reserve: u32,
    pub max_servers: Option<u32>,
    /// Minutes between two reads of server metrics.
    pub interval_minutes: u32,
    pub stretched: bool,
    pub general_paused_since: Option<Time>,
    pub actions_paused_since: Option<Time>,
    pub token_trouble: Option<String>,
    /// The fingerprint of the token that was last shown to be this project's.
    pub accepted_token: Option<String>,
}

/// What a decision needs to know beyond its own group.
#[derive(Clone, Debug, Default)]
pub struct ProjectContext {
    pub project: Project,
    /// The servers of all the project's groups, in whatever phase.
    pub project_servers: u32,
}

impl Project {
    pub const DEFAULT_RESERVE: u32 = 180;

    pub fn apply(&mut self, commit: &Commit) {
        self.seq = commit.last();
        for event in &commit.events {
            match event {
                Event::ProjectConfigured {
                    reserve,
                    max_servers,
                } => {
                    (self.reserve, self.max_servers) = (*reserve, *max_servers);
                }
                Event::PollingChanged {
                    interval_minutes,
                    stretched,
                } => {
                    (self.interval_minutes, self.stretched) = (*interval_minutes, *stretched);
                }
                Event::RateLimitHit { pool } => *self.pause(*pool) = Some(commit.at),
                Event::RateLimitCleared { pool } => *self.pause(*pool) = None,
                Event::TokenRejected { cause } => self.token_trouble = Some(cause.clone()),
                Event::TokenAccepted { fingerprint } => {
                    (self.token_trouble, self.accepted_token) = (None, Some(fingerprint.clone()))
                }
                _ => {}
            }
        }
    }

    fn pause(&mut self, pool: Pool) -> &mut Option<Time> {
        match pool {
            Pool::General => &mut self.general_paused_since,
            Pool::Action => &mut self.actions_paused_since,
        }
    }
}

impl Default for Project {
    fn default() -> Self {
        Self {
            seq: 0,
            reserve: Self::DEFAULT_RESERVE,
            max_servers: None,
            interval_minutes: 1,
            stretched: false,
            general_paused_since: None,
            actions_paused_since: None,
            token_trouble: None,
            accepted_token: None,
        }
    }
}
