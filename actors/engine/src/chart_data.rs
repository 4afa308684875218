//! A group minute by minute, for charts.

use std::collections::BTreeMap;

use tidemark_events::{Amount, Metric, Minute};

use crate::Group;

pub struct ChartData {
    pub from: Minute,
    /// Per server, for each metric that a rule read. `None` where a minute has no figure.
    pub figures: BTreeMap<Metric, Vec<Option<Amount>>>,
    pub minutes: Vec<MinuteSummary>,
}

#[derive(Clone, Copy, Default)]
pub struct MinuteSummary {
    /// After the minute's decision. `None` where there was none.
    pub size: Option<u32>,
    pub counted: Option<u32>,
    pub is_held_back: bool,
    pub is_stale: bool,
}

impl ChartData {
    pub fn blank(from: Minute, until: Minute) -> Self {
        Self {
            from,
            figures: BTreeMap::new(),
            minutes: vec![MinuteSummary::default(); from.through(until).count()],
        }
    }

    fn index(&self, minute: Minute) -> Option<usize> {
        usize::try_from(minute.0 - self.from.0)
            .ok()
            .filter(|index| *index < self.minutes.len())
    }

    /// Notes the group's latest minute, and the figures of those whose readings are `settled`.
    pub fn take(&mut self, group: &Group, settled: impl Iterator<Item = Minute>) {
        if let Some((minute, index)) = group
            .last_minute()
            .and_then(|minute| Some((minute, self.index(minute)?)))
        {
            let decision = group
                .memory
                .last_decision
                .as_ref()
                .filter(|it| it.minute == minute);
            self.minutes[index] = MinuteSummary {
                size: decision.map(|_| group.size()),
                counted: decision.map(|it| it.counted),
                is_held_back: !group.episodes.hold_backs.is_empty(),
                is_stale: !group.episodes.stale_since.is_empty(),
            };
        }
        for minute in settled {
            let Some(index) = self.index(minute) else {
                continue;
            };
            for metric in group.scale_out_rules().map(|rule| &rule.metric) {
                let figures = self
                    .figures
                    .entry(metric.clone())
                    .or_insert_with(|| vec![None; self.minutes.len()]);
                figures[index] = group
                    .history
                    .figure(metric, minute)
                    .map(|figure| figure.value.amount());
            }
        }
    }
}
