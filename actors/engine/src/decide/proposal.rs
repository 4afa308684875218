//! What the policy proposes for the current load.

use tidemark_events::{Forecast, HeadroomTest, Minute, QueueTest, RuleTest, Wake};

#[derive(Default)]
pub(super) struct Proposal {
    pub scale_out: Vec<RuleTest>,
    pub scale_in: Vec<RuleTest>,
    pub headroom: Vec<HeadroomTest>,
    pub forecast: Option<Forecast>,
    pub queue: Option<QueueTest>,
    /// For an empty group with known totals: the total that needs the most servers, possibly 0.
    pub wake: Option<Wake>,
    /// The servers needed, if the queue or the rules for scaling to zero decide that.
    pub overridden: Option<u32>,
    /// The oldest of the scale-in windows' newest figures.
    pub newest_figure: Option<Minute>,
}

impl Proposal {
    /// The servers that stay, under a policy that names a size.
    pub fn keeps(&self) -> Option<u32> {
        match &self.queue {
            Some(queue) => queue.keeps.map(|it| it.max(queue.needs.unwrap_or(0))),
            None => self.needs(),
        }
    }

    /// The servers that the load needs, if the policy says.
    pub fn needs(&self) -> Option<u32> {
        if self.overridden.is_some() {
            return self.overridden;
        }
        match &self.forecast {
            Some(forecast) => Some(forecast.needs),
            None => self.scale_out.iter().filter_map(|test| test.needs).max(),
        }
    }
}
