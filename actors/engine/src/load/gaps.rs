//! Windows that stay unmeasured, even where later reads fill their gaps.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidemark_events::{Decision, Metric, Minute, RuleTest, Verdict};

use crate::server::Setup;

/// A metric is stale once one of its windows has gone unmeasured in this many decisions in a row.
pub const STALE_AFTER_DECISIONS: u32 = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gaps {
    /// For each metric, in how many decisions in a row one of its windows has gone unmeasured.
    running: BTreeMap<Metric, u32>,
    /// The first and last minute of the current unbroken run of decisions. Nothing was read before.
    decided: (Minute, Minute),
    /// Before this minute, no server was read, or a server that counted is gone.
    servers_from: Minute,
    /// Before this minute, running servers stood in because none served. No scale-in rule reads the
    /// figures of stand-ins.
    serving_from: Minute,
}

impl Gaps {
    pub fn has_lasted(&self, metric: &Metric) -> bool {
        self.running
            .get(metric)
            .is_some_and(|it| *it >= STALE_AFTER_DECISIONS)
    }

    /// In how many decisions in a row, this one included, a window of the metric has lacked figures
    /// that could be expected. The metric has been wanted since `watched_since`.
    pub fn running_with(
        &self,
        setup: &Setup,
        metric: &Metric,
        watched_since: Minute,
        decision: &Decision,
    ) -> u32 {
        let mut from = watched_since.max(self.run_began(decision.minute));
        if !(setup.settings().is_total(metric) && setup.can_be_empty()) {
            from = from.max(self.servers_from);
        }
        let is_a_gap = |test: &RuleTest, from: Minute| {
            test.metric == *metric
                && test.verdict == Verdict::Unmeasured
                && test.missing > 0
                && test.until + 1 - test.minutes >= from
        };
        let has_a_gap = |tests: &[RuleTest], from| tests.iter().any(|it| is_a_gap(it, from));
        match has_a_gap(&decision.scale_out, from)
            || has_a_gap(&decision.scale_in, from.max(self.serving_from))
        {
            true => self
                .running
                .get(metric)
                .map_or(1, |it| it.saturating_add(1)),
            false => 0,
        }
    }

    fn run_began(&self, now: Minute) -> Minute {
        let (first, last) = self.decided;
        if now == last + 1 { first } else { now }
    }

    pub(super) fn note(
        &mut self,
        setup: &Setup,
        watched_since: &BTreeMap<Metric, Minute>,
        decision: &Decision,
    ) {
        let running = watched_since.iter().filter_map(|(metric, since)| {
            let running = self.running_with(setup, metric, *since, decision);
            (running > 0).then(|| (metric.clone(), running))
        });
        self.running = running.collect();
        self.decided = (self.run_began(decision.minute), decision.minute);
    }

    pub(crate) fn expect_servers_from(&mut self, minute: Minute) {
        self.servers_from = self.servers_from.max(minute);
    }

    pub(crate) fn expect_serving_from(&mut self, minute: Minute) {
        self.serving_from = self.serving_from.max(minute);
    }

    pub(super) fn follow_clock(&mut self, now: Minute) {
        *self = Self {
            servers_from: now,
            ..Self::default()
        };
    }
}
