//! Keeps what the last day's decisions show about a group's settings, for advice.

use tidemark_events::{
    Amount, Cap, Decision, Metric, Minute, Mode, PINNED_PERCENT, RemoveCause, Settings, Verdict,
};

use crate::Group;
use crate::state::activity::{Activity, InVain, REMEMBERED_MINUTES, Resize, Trial};
use crate::state::history::Fine;

/// Added servers that do not count by then cannot be judged.
const LONGEST_TRIAL_MINUTES: u32 = 60;

pub(super) fn note(group: &mut Group, decision: &Decision) {
    if decision.mode != Mode::Live {
        return;
    }
    judge_trial(group, decision);
    let Decision {
        minute,
        size,
        granted,
        counted,
        ..
    } = *decision;
    let follows_load = |cause| matches!(cause, RemoveCause::ScaleIn | RemoveCause::AboveMax);
    let is_growth = granted > group.memory.replacements_owed
        && group.orders.renewal.is_none()
        && decision
            .removed
            .iter()
            .all(|it| it.cause != RemoveCause::Finished);
    if is_growth || decision.removed.iter().any(|it| follows_load(it.cause)) {
        let reached_max =
            is_growth && size + granted == group.settings().max && size + granted > decision.floor;
        let resizes = &mut group.memory.activity.resizes;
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
    if let Some((metric, mean)) = asker.and_then(|test| Some((test.metric.clone(), test.mean?))) {
        let trial = Trial {
            minute,
            metric,
            mean,
            counted,
            requests: requests_in(group, minute),
            withheld_by: None,
        };
        group.memory.activity.trial.get_or_insert(trial);
    }
    if let Some(trial) = &mut group.memory.activity.trial
        && let Some(test) = decision.caps.iter().find(|it| it.withheld > 0)
    {
        trial.withheld_by = Some(test.cap);
    }
}

/// The advice to lift a cap ends when that cap is changed.
pub(super) fn follow_settings(activity: &mut Activity, old: &Settings, new: &Settings) {
    activity.slowed.take_if(|(_, cap)| match cap {
        Cap::Max => old.max != new.max,
        Cap::RateCap => old.rate_cap != new.rate_cap,
        Cap::CostGuard => old.cost_guard != new.cost_guard,
        Cap::MonthlyCeiling => old.monthly_ceiling != new.monthly_ceiling,
        _ => false,
    });
}

fn judge_trial(group: &mut Group, decision: &Decision) -> Option<()> {
    group
        .memory
        .activity
        .trial
        .take_if(|trial| trial.minute + LONGEST_TRIAL_MINUTES < decision.minute);
    let trial = group.memory.activity.trial.as_ref()?;
    let test = decision
        .scale_out
        .iter()
        .find(|it| it.metric == trial.metric && it.verdict != Verdict::Unmeasured)?;
    let counted = group
        .history
        .counted(test.until + 1 - test.minutes)?
        .servers
        .len() as u128;
    let (before, after) = (u128::from(trial.counted), test.mean?);
    if counted <= before {
        return None;
    }
    // Traffic that grew half as much as the group did explains the figure by itself.
    let requests = trial.requests.zip(requests_in(group, decision.minute));
    let was_outgrown =
        requests.is_some_and(|(then, now)| now.0 * 2 * before > then.0 * (before + counted));
    let in_vain = InVain {
        minute: trial.minute,
        metric: trial.metric.clone(),
        before: trial.mean,
        after,
    };
    let is_in_vain = after >= trial.mean && !was_outgrown;
    let is_pinned = is_pinned(group, test.until);
    if is_pinned {
        group.memory.activity.slowed = trial.withheld_by.map(|cap| (decision.minute, cap));
    }
    group.memory.activity.in_vain =
        (is_in_vain && !(is_pinned && trial.metric == Metric::Cpu)).then_some(in_vain);
    group.memory.activity.trial.take().map(drop)
}

/// A pinned CPU hides how much load there is, so more servers cannot be seen to lower it.
fn is_pinned(group: &Group, minute: Minute) -> bool {
    let cpu = group.history.figure(&Metric::Cpu, minute);
    cpu.is_some_and(|cpu| cpu.value.amount() >= Amount::whole(PINNED_PERCENT))
}

fn requests_in(group: &Group, minute: Minute) -> Option<Fine> {
    group
        .history
        .figure(&Metric::Requests, minute)
        .map(|figure| figure.load)
}
