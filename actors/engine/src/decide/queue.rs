//! The `queue` policy in a minute's decision.

use tidemark_events::{Amount, Queue, QueueTest, Rule, RuleTest, Verdict};

use super::proposal::Proposal;
use super::situation::Situation;
use crate::load::queue;
use crate::load::window::{Direction, Window};

pub(super) fn propose(situation: &Situation<'_>, policy: &Queue) -> Proposal {
    let (group, settings) = (situation.group, situation.group.settings());
    let needs = |total: Amount| queue::needs(policy, settings.wake_above, total);
    let mut proposal = Proposal::default();
    let mut test = QueueTest {
        metric: policy.metric.clone(),
        total: None,
        needs: None,
        highest: None,
        keeps: None,
    };
    if let Some((_, total)) = group.load.queue.total.filter(|it| it.0 == situation.minute) {
        (test.total, test.needs) = (Some(total), Some(needs(total)));
    }
    for rule in settings.scale_out.iter().filter(|_| test.total.is_none()) {
        let window = situation.window(rule, Direction::Out);
        proposal
            .scale_out
            .push(unmeasured(situation, &window, rule, Direction::Out));
    }
    for rule in &settings.scale_in {
        let window = situation.window(rule, Direction::In);
        match window
            .figures
            .filter(|_| window.measured && test.total.is_some())
        {
            Some(figures) => {
                let highest = figures.highest_load.amount();
                // Keep the last server if a minute is missing, since that minute may have had work.
                let least = u32::from(window.missing > 0);
                (test.highest, test.keeps) = (Some(highest), Some(needs(highest).max(least)));
            }
            None => proposal
                .scale_in
                .push(unmeasured(situation, &window, rule, Direction::In)),
        }
    }
    Proposal {
        overridden: test.needs,
        queue: Some(test),
        ..proposal
    }
}

fn unmeasured(
    situation: &Situation<'_>,
    window: &Window,
    rule: &Rule,
    direction: Direction,
) -> RuleTest {
    RuleTest {
        verdict: Verdict::Unmeasured,
        needs: None,
        ..window.test(situation.metrics, rule, direction)
    }
}
