//! What the log says of a group's load.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidemark_events::{Metric, Minute, Miss, Source};

use super::forecast::Forecaster;
use super::gaps::Gaps;
use super::history::History;
use super::queue::QueueState;
use super::source::SourceState;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub history: History,
    pub server_metrics: SourceState,
    pub balancer_metrics: SourceState,
    pub misses: BTreeMap<Metric, Miss>,
    /// When each metric that a rule reads was first wanted.
    pub watched_since: BTreeMap<Metric, Minute>,
    pub stale_since: BTreeMap<Metric, Minute>,
    pub gaps: Gaps,
    pub forecaster: Forecaster,
    pub queue: QueueState,
}

impl Load {
    /// `None` for the sources that answer with the present moment.
    pub fn source(&self, source: Source) -> Option<&SourceState> {
        match source {
            Source::Servers => Some(&self.server_metrics),
            Source::LoadBalancer => Some(&self.balancer_metrics),
            Source::NodeExporter | Source::Prometheus | Source::Command | Source::Url => None,
        }
    }

    pub fn delay_minutes(&self, source: Source) -> u32 {
        self.source(source).map_or(0, SourceState::delay_minutes)
    }
}
