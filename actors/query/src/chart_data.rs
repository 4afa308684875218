//! A group minute by minute, for charts.

use tidemark_engine::{Group, count};
use tidemark_events::{Metric, Minute, PastLoad};

pub struct ChartData {
    /// Of the counted servers, for each metric that a rule read.
    pub load: PastLoad,
    pub minutes: Vec<MinuteSummary>,
}

#[derive(Clone, Default)]
pub struct MinuteSummary {
    /// After the minute's decision. `None` where there was none.
    pub size: Option<u32>,
    pub counted: Option<u32>,
    pub is_held_back: bool,
    pub stale: Vec<Metric>,
}

impl ChartData {
    pub fn blank(from: Minute, until: Minute) -> Self {
        let load = PastLoad::blank(from, until);
        Self {
            minutes: vec![MinuteSummary::default(); load.servers.len()],
            load,
        }
    }

    /// Notes the group's latest minute, and the figures of those whose readings are `settled`.
    pub fn take(&mut self, group: &Group, settled: impl Iterator<Item = Minute>) {
        if let Some(minute) = group.decisions.last_minute
            && let Some(index) = self.load.index_of(minute)
        {
            let decision = group
                .decisions
                .last
                .as_ref()
                .filter(|it| it.minute == minute);
            self.minutes[index] = MinuteSummary {
                size: decision.map(|_| group.size()),
                counted: decision.map(|it| it.counted),
                is_held_back: !group.episodes.hold_backs.is_empty(),
                stale: group.load.stale_since.keys().cloned().collect(),
            };
        }
        for minute in settled {
            let (Some(index), Some(counted)) = (
                self.load.index_of(minute),
                group.load.history.counted(minute),
            ) else {
                continue;
            };
            self.load.servers[index] = count(counted.servers.iter());
            for rule in group.setup().scale_out_rules() {
                let (history, metric) = (&group.load.history, &rule.metric);
                let load = match history.figure(metric, minute) {
                    Some(figure) => Some(figure.load),
                    None if group.settings().is_total(metric) => {
                        history.reading(metric, None, minute)
                    }
                    None => None,
                };
                if let Some(load) = load {
                    self.load.set(metric, index, load.amount());
                }
            }
        }
    }

    /// What the rules see. With no server counted that is the whole total, as a first one would have it.
    pub fn per_server(&self, metric: &Metric, index: usize) -> Option<f64> {
        let whole = || Some(self.load.load(metric, index)?.to_f64());
        self.load.per_server(metric, index).or_else(whole)
    }
}
