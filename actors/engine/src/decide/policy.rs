//! What the policy makes of the load. The floor, the caps and the guards come later.

use tidemark_events::{Forecast, HeadroomTest, Metric, Minute, Rule, RuleTest};

use super::{Situation, auto};
use crate::rules::window::{Direction, Window};
use crate::state::history::Fine;

/// After a removal, the load must stay under this share of the threshold that would undo it.
const HEADROOM_PERCENT: u32 = 90;

#[derive(Default)]
pub(super) struct Proposal {
    pub scale_out: Vec<RuleTest>,
    pub scale_in: Vec<RuleTest>,
    pub headroom: Vec<HeadroomTest>,
    pub forecast: Option<Forecast>,
    /// The oldest of the scale-in windows' newest figures.
    pub newest_figure: Option<Minute>,
}

impl Proposal {
    /// The servers that the load needs, if the policy says.
    pub fn needs(&self) -> Option<u32> {
        match &self.forecast {
            Some(forecast) => Some(forecast.needs),
            None => self.scale_out.iter().filter_map(|test| test.needs).max(),
        }
    }
}

pub(super) fn propose(situation: &Situation<'_>) -> Proposal {
    let group = situation.group;
    if group.settings().auto.is_some() {
        return auto::propose(situation);
    }
    let mut proposal = Proposal::default();
    for rule in group.scale_out_rules() {
        let window = window(situation, rule, Direction::Out);
        proposal
            .scale_out
            .push(window.test(group, rule, Direction::Out));
    }
    for rule in group.scale_in_rules() {
        let window = window(situation, rule, Direction::In);
        proposal
            .scale_in
            .push(window.test(group, rule, Direction::In));
        if let Some(figures) = window.figures {
            let oldest = proposal.newest_figure.get_or_insert(figures.newest);
            *oldest = figures.newest.min(*oldest);
        }
    }
    proposal.headroom = headroom(situation, 1);
    proposal
}

/// Each scale-out rule against so many servers fewer, over the longest scale-in window.
pub(super) fn headroom(situation: &Situation<'_>, fewer: u32) -> Vec<HeadroomTest> {
    let group = situation.group;
    let Some(minutes) = group.scale_in_rules().map(|rule| rule.minutes).max() else {
        return Vec::new();
    };
    let test = |rule| headroom_under(situation, rule, minutes, fewer);
    group.scale_out_rules().map(test).collect()
}

pub(super) fn window(situation: &Situation<'_>, rule: &Rule, direction: Direction) -> Window {
    Window::of(
        situation.group,
        &situation.context.project,
        rule,
        direction,
        situation.minute,
    )
}

/// Would the last `minutes` have stayed clear of this scale-out rule?
fn headroom_under(
    situation: &Situation<'_>,
    rule: &Rule,
    minutes: u32,
    fewer: u32,
) -> HeadroomTest {
    let window = window(
        situation,
        &Rule {
            minutes,
            ..rule.clone()
        },
        Direction::In,
    );
    let after_removal = match window.figures {
        // A removed server's memory does not move to the others.
        Some(figures) if rule.metric == Metric::Memory => Some(figures.highest),
        Some(figures) if situation.counted > fewer => {
            Some(figures.highest_load.divided(situation.counted - fewer))
        }
        _ => None,
    };
    let limit = Fine(Fine::from(rule.threshold).0 * u128::from(HEADROOM_PERCENT) / 100);
    HeadroomTest {
        fewer,
        metric: rule.metric.clone(),
        after_removal: after_removal.map(Fine::amount),
        limit: limit.amount(),
        verdict: window.verdict(|_| after_removal.is_some_and(|after| after < limit)),
    }
}
