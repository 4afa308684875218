//! What a group's last day of decisions shows about its settings. Only advice reads this.

use serde::{Deserialize, Serialize};
use tidemark_events::{
    Amount, Cap, Decision, Metric, Minute, Mode, PINNED_PERCENT, RemoveCause, Settings, Verdict,
};

use crate::fleet::Fleet;
use crate::load::figure::Fine;
use crate::load::history::History;

/// A scale-out is not judged if its servers do not count within this time.
const LONGEST_TRIAL_MINUTES: u32 = 60;
pub const REMEMBERED_MINUTES: u32 = 24 * 60;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub resizes: Vec<Resize>,
    pub trial: Option<Trial>,
    pub in_vain: Option<InVain>,
    /// When the CPU last stayed pinned after a scale-out, and the cap that withheld more servers.
    pub slowed: Option<(Minute, Cap)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resize {
    pub minute: Minute,
    pub grew: bool,
    pub reached_max: bool,
}

/// A scale-out whose effect is not known yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub minute: Minute,
    pub metric: Metric,
    pub mean: Amount,
    pub counted: u32,
    pub requests: Option<Fine>,
    /// The last cap that withheld servers meanwhile.
    pub withheld_by: Option<Cap>,
}

/// A scale-out that did not lower the metric that asked for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InVain {
    pub minute: Minute,
    pub metric: Metric,
    pub before: Amount,
    pub after: Amount,
}

impl Activity {
    pub(super) fn note(
        &mut self,
        settings: &Settings,
        history: &History,
        fleet: &Fleet,
        decision: &Decision,
    ) {
        if decision.mode != Mode::Live {
            return;
        }
        self.judge_trial(history, decision);
        let Decision {
            minute,
            size,
            granted,
            counted,
            ..
        } = *decision;
        let follows_load = |cause| matches!(cause, RemoveCause::ScaleIn | RemoveCause::AboveMax);
        let is_growth = granted > fleet.replacements_owed
            && fleet.ordered_rollout().is_none()
            && decision
                .removed
                .iter()
                .all(|it| it.cause != RemoveCause::Finished);
        if is_growth || decision.removed.iter().any(|it| follows_load(it.cause)) {
            let reached_max =
                is_growth && size + granted == settings.max && size + granted > decision.floor;
            let resizes = &mut self.resizes;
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
                requests: requests_in(history, minute),
                withheld_by: None,
            };
            self.trial.get_or_insert(trial);
        }
        if let Some(trial) = &mut self.trial
            && let Some(test) = decision.caps.iter().find(|it| it.withheld > 0)
        {
            trial.withheld_by = Some(test.cap);
        }
    }

    /// The advice to lift a cap ends when that cap is changed.
    pub(super) fn follow_settings(&mut self, old: &Settings, new: &Settings) {
        self.slowed.take_if(|(_, cap)| match cap {
            Cap::Max => old.max != new.max,
            Cap::RateCap => old.rate_cap != new.rate_cap,
            Cap::CostGuard => old.cost_guard != new.cost_guard,
            Cap::MonthlyCeiling => old.monthly_ceiling != new.monthly_ceiling,
            _ => false,
        });
    }

    fn judge_trial(&mut self, history: &History, decision: &Decision) -> Option<()> {
        self.trial
            .take_if(|trial| trial.minute + LONGEST_TRIAL_MINUTES < decision.minute);
        let trial = self.trial.as_ref()?;
        let test = decision
            .scale_out
            .iter()
            .find(|it| it.metric == trial.metric && it.verdict != Verdict::Unmeasured)?;
        let counted = history
            .counted(test.until + 1 - test.minutes)?
            .servers
            .len() as u128;
        let (before, after) = (u128::from(trial.counted), test.mean?);
        if counted <= before {
            return None;
        }
        // Traffic that grew half as much as the group did explains the figure by itself.
        let requests = trial.requests.zip(requests_in(history, decision.minute));
        let was_outgrown =
            requests.is_some_and(|(then, now)| now.0 * 2 * before > then.0 * (before + counted));
        let in_vain = InVain {
            minute: trial.minute,
            metric: trial.metric.clone(),
            before: trial.mean,
            after,
        };
        let is_in_vain = after >= trial.mean && !was_outgrown;
        let is_pinned = is_pinned(history, test.until);
        if is_pinned {
            self.slowed = trial.withheld_by.map(|cap| (decision.minute, cap));
        }
        self.in_vain =
            (is_in_vain && !(is_pinned && trial.metric == Metric::Cpu)).then_some(in_vain);
        self.trial.take().map(drop)
    }
}

/// A pinned CPU hides how much load there is, so more servers cannot be seen to lower it.
fn is_pinned(history: &History, minute: Minute) -> bool {
    let cpu = history.figure(&Metric::Cpu, minute);
    cpu.is_some_and(|cpu| cpu.value.amount() >= Amount::whole(PINNED_PERCENT))
}

fn requests_in(history: &History, minute: Minute) -> Option<Fine> {
    history
        .figure(&Metric::Requests, minute)
        .map(|figure| figure.load)
}
