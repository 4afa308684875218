//! What a group's last day of decisions shows about its settings. Only advice reads this.

use serde::{Deserialize, Serialize};
use tidemark_events::{Amount, Decision, Metric, Minute, Mode, RemoveCause, Verdict};

use crate::Group;
use crate::history::Fine;

pub(crate) const REMEMBERED_MINUTES: u32 = 24 * 60;
/// Added servers that do not count by then cannot be judged.
const LONGEST_TRIAL_MINUTES: u32 = 60;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Activity {
    pub resizes: Vec<Resize>,
    trial: Option<Trial>,
    pub in_vain: Option<InVain>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Resize {
    pub minute: Minute,
    pub grew: bool,
    pub reached_max: bool,
}

/// A scale-out whose effect is not known yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Trial {
    minute: Minute,
    metric: Metric,
    mean: Amount,
    counted: u32,
    requests: Option<Fine>,
}

/// A scale-out that did not lower the metric that asked for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct InVain {
    pub minute: Minute,
    pub metric: Metric,
    pub before: Amount,
    pub after: Amount,
}

impl Group {
    pub(crate) fn note_activity(&mut self, decision: &Decision) {
        if decision.mode != Mode::Live {
            return;
        }
        self.judge_trial(decision);
        let Decision {
            minute,
            size,
            granted,
            counted,
            ..
        } = *decision;
        let is_surplus = |cause| matches!(cause, RemoveCause::ScaleIn | RemoveCause::AboveMax);
        let is_growth = granted > self.memory.replacements_owed && self.orders.renewal.is_none();
        if is_growth || decision.removed.iter().any(|it| is_surplus(it.cause)) {
            let reached_max = is_growth
                && size + granted == self.settings().max
                && size + granted > decision.floor;
            let resizes = &mut self.memory.activity.resizes;
            resizes.retain(|it| it.minute + REMEMBERED_MINUTES > minute);
            resizes.push(Resize {
                minute,
                grew: granted > 0,
                reached_max,
            });
        }
        let asker = decision
            .scale_out
            .iter()
            .find(|test| granted > 0 && test.needs == Some(decision.needed));
        if let Some((metric, mean)) = asker.and_then(|test| Some((test.metric.clone(), test.mean?)))
        {
            let trial = Trial {
                minute,
                metric,
                mean,
                counted,
                requests: self.requests_in(minute),
            };
            self.memory.activity.trial.get_or_insert(trial);
        }
    }

    fn judge_trial(&mut self, decision: &Decision) -> Option<()> {
        self.memory
            .activity
            .trial
            .take_if(|trial| trial.minute + LONGEST_TRIAL_MINUTES < decision.minute);
        let trial = self.memory.activity.trial.as_ref()?;
        let test = decision
            .scale_out
            .iter()
            .find(|it| it.metric == trial.metric && it.verdict != Verdict::Unmeasured)?;
        let counted = self
            .history
            .counted(test.until + 1 - test.minutes)?
            .servers
            .len() as u128;
        let (before, after) = (u128::from(trial.counted), test.mean?);
        if counted <= before {
            return None;
        }
        // Traffic that grew half as much as the group did explains the figure by itself.
        let requests = trial.requests.zip(self.requests_in(decision.minute));
        let was_outgrown =
            requests.is_some_and(|(then, now)| now.0 * 2 * before > then.0 * (before + counted));
        let in_vain = InVain {
            minute: trial.minute,
            metric: trial.metric.clone(),
            before: trial.mean,
            after,
        };
        self.memory.activity.in_vain = (after >= trial.mean && !was_outgrown).then_some(in_vain);
        self.memory.activity.trial.take().map(drop)
    }

    fn requests_in(&self, minute: Minute) -> Option<Fine> {
        self.history
            .figure(&Metric::Requests, minute)
            .map(|figure| figure.load)
    }
}
