use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidemark_events::{Balancer, Blueprint, Metric, Minute, Miss, Problem, Seed, Stranger, Tariff};

use super::source::SourceState;

/// What was last read from Hetzner, apart from servers and metrics.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CloudView {
    pub read_in: Option<Minute>,
    pub inventory_error: Option<String>,
    pub balancer: Option<Balancer>,
    pub seed: Option<Seed>,
    pub seed_lost: bool,
    pub strangers: Vec<Stranger>,
    pub blueprint: Option<Blueprint>,
    pub template_problems: Vec<Problem>,
    pub tariff: Option<Tariff>,
    pub server_metrics: SourceState,
    pub balancer_metrics: SourceState,
    pub misses: BTreeMap<Metric, Miss>,
}
