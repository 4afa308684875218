//! How many servers a decision needed. Every part of an explanation gives this one number.

use tidemark_engine::Group;
use tidemark_engine::load::figure::Fine;
use tidemark_events::{Decision, RuleTest, Stop};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Need {
    /// With the floor and any replacements. `None` where the load is unknown and nothing else settles it.
    pub servers: Option<u32>,
    /// What the load alone would take.
    pub of_the_load: Option<u32>,
}

impl Need {
    /// `group` is as the decision found it.
    pub fn of(group: &Group, decision: &Decision) -> Self {
        let named = named_by_the_policy(decision);
        let estimates = decision.scale_out.iter();
        let of_the_load = named.or_else(|| estimates.filter_map(|it| estimate(group, it)).max());
        let servers = if named.is_some() || decision.asked > 0 {
            Some(decision.needed)
        } else {
            // No rule holds, so the decision records only its floor, and needs no more than it has.
            let at_the_floor = (decision.floor > 0 && decision.size <= decision.floor).then_some(0);
            let fitted = of_the_load.or(at_the_floor);
            fitted.map(|it| it.min(decision.size).max(decision.floor))
        };
        Self {
            servers,
            of_the_load,
        }
    }

    /// The verb for one part's own figure, which the floor or another rule may have outweighed.
    pub(crate) fn verb_for(self, servers: u32) -> &'static str {
        match self.servers == Some(servers) {
            true => "needs",
            false => "would take",
        }
    }
}

fn named_by_the_policy(decision: &Decision) -> Option<u32> {
    if let Some(queue) = &decision.queue {
        return queue.needs;
    }
    if let Some(wake) = &decision.wake {
        return Some(wake.needs);
    }
    if decision.out_stopped_by.contains(&Stop::Asleep) {
        return Some(0);
    }
    match &decision.forecast {
        // A group that may be empty keeps its last server while work waits, and drops it once none does.
        Some(forecast) if decision.floor == 0 && forecast.needs.min(decision.needed) == 0 => {
            Some(decision.needed.min(1))
        }
        Some(forecast) => Some(forecast.needs),
        None => decision.scale_out.iter().filter_map(|it| it.needs).max(),
    }
}

/// The mean load of a rule's window, shared out so that each server is at the rule's threshold.
fn estimate(group: &Group, test: &RuleTest) -> Option<u32> {
    let window = (test.until + 1 - test.minutes).through(test.until);
    let figures = window.filter_map(|minute| group.load.history.figure(&test.metric, minute));
    let loads: Vec<u128> = figures.map(|it| it.load.0).collect();
    let per_server = Fine::from(test.threshold).0 * loads.len() as u128;
    let servers = (per_server > 0).then(|| loads.iter().sum::<u128>().div_ceil(per_server))?;
    u32::try_from(servers).ok()
}
