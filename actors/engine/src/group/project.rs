use serde::{Deserialize, Serialize};
use tidemark_events::{ClockStep, Commit, Event, Pool, Seq, Time};

use super::warnings::Warnings;
use crate::load::polling::Intervals;

/// What the log says of one Hetzner project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub seq: Seq,
    pub reserve: u32,
    pub max_servers: Option<u32>,
    pub intervals: Intervals,
    pub intervals_since: Time,
    pub general_paused_since: Option<Time>,
    pub actions_paused_since: Option<Time>,
    pub token_trouble: Option<String>,
    pub token_trouble_since: Time,
    /// The fingerprint of the token that was last shown to be this project's.
    pub accepted_token: Option<String>,
    pub warnings: Warnings,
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
            self.warnings.apply(event, commit.at);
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
                    balancer_minutes,
                    unread_balancer_minutes,
                } => {
                    if self.intervals.stretched != *stretched {
                        self.intervals_since = commit.at;
                    }
                    self.intervals = Intervals {
                        servers: *interval_minutes,
                        balancer: *balancer_minutes,
                        unread_balancer: *unread_balancer_minutes,
                        stretched: *stretched,
                    };
                }
                Event::ClockStepped(step) => self.follow_clock(*step),
                Event::RateLimitHit { pool } => *self.pause(*pool) = Some(commit.at),
                Event::RateLimitCleared { pool } => *self.pause(*pool) = None,
                Event::TokenRejected { cause } => {
                    if self.token_trouble.is_none() {
                        self.token_trouble_since = commit.at;
                    }
                    self.token_trouble = Some(cause.clone());
                }
                Event::TokenAccepted { fingerprint } => {
                    (self.token_trouble, self.accepted_token) = (None, Some(fingerprint.clone()))
                }
                _ => {}
            }
        }
    }

    fn follow_clock(&mut self, step: ClockStep) {
        let pauses = [
            &mut self.general_paused_since,
            &mut self.actions_paused_since,
        ];
        let others = [&mut self.intervals_since, &mut self.token_trouble_since];
        for since in pauses.into_iter().flatten().chain(others) {
            step.move_time(since);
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
            intervals: Intervals::EVERY_MINUTE,
            intervals_since: Time::default(),
            token_trouble_since: Time::default(),
            warnings: Warnings::default(),
            general_paused_since: None,
            actions_paused_since: None,
            token_trouble: None,
            accepted_token: None,
        }
    }
}
