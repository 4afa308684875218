//! Which minutes of each metric can be expected by now.

use tidemark_events::{Metric, Minute, Source};

use super::history::OLDEST_END_MINUTES;
use super::polling::{Intervals, reads_its_balancer};
use super::state::Load;
use crate::server::Setup;

/// A group's readings, with its rules and how often its project polls.
#[derive(Clone, Copy)]
pub struct Metrics<'a> {
    pub setup: &'a Setup,
    pub load: &'a Load,
    pub intervals: Intervals,
}

impl Metrics<'_> {
    /// The minutes between two reads of this source.
    pub fn interval_of(self, source: Source) -> u32 {
        let intervals = self.intervals;
        match source {
            Source::Servers => intervals.servers,
            Source::LoadBalancer if !intervals.stretched => 1,
            Source::LoadBalancer if reads_its_balancer(self.setup) => intervals.balancer,
            Source::LoadBalancer => intervals.unread_balancer,
            Source::NodeExporter | Source::Prometheus | Source::Command | Source::Url => 1,
        }
    }

    /// How old a source's newest final minute can be while all is well.
    pub fn usual_age_minutes(self, source: Source) -> u32 {
        self.interval_of(source).saturating_sub(1) + self.load.delay_minutes(source)
    }

    /// The minute of the source's last read, unless the next one is due.
    pub fn current_poll(self, source: Source, now: Minute) -> Option<Minute> {
        let polled = self.load.source(source)?.polled_in?;
        (polled <= now && now < polled + self.interval_of(source)).then_some(polled)
    }

    /// The newest minute for which the metric's source should have delivered a final reading.
    pub fn expected_until(self, metric: &Metric, now: Minute) -> Minute {
        let source = metric.source();
        self.current_poll(source, now).unwrap_or(now) - self.load.delay_minutes(source)
    }

    /// Whether a window that ends at `until` is too old to act on.
    pub fn is_too_old(self, metric: &Metric, until: Minute, now: Minute) -> bool {
        now > until + OLDEST_END_MINUTES + self.load.delay_minutes(metric.source())
    }
}
