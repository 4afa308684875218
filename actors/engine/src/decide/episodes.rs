//! Conditions that last: each gets an event when it starts and one when it ends, not one a minute.

use tidemark_events::{
    Cap, CapTest, Decision, Event, HoldBack, Metric, Minute, Mode, Reason, Warning, WarningKind,
};

use super::situation::Situation;
use crate::fleet::placement;
use crate::group::Group;
use crate::load::gaps::STALE_AFTER_DECISIONS;
use crate::load::staleness;
use crate::server::busy;
use crate::size::zero;

pub(super) fn schedule(situation: &Situation<'_>) -> Vec<Event> {
    let (now, before) = (situation.scheduled, situation.group.sizing.scheduled);
    let mut events = Vec::new();
    if now.floor != before.floor {
        events.push(match now.floor {
            Some((servers, until)) => Event::ScheduleStarted { servers, until },
            None => Event::ScheduleEnded,
        });
    }
    if now.off_hours != before.off_hours {
        events.push(match now.off_hours {
            Some((max, until)) => Event::OffHoursStarted { max, until },
            None => Event::OffHoursEnded,
        });
    }
    events
}

pub(super) fn warnings(situation: &Situation<'_>) -> Vec<Event> {
    let (group, mut events) = (situation.group, Vec::new());
    // Only `adopt` clears this warning.
    if let Some(reversals) = group.fleet.twin.too_many_reversals(situation.minute)
        && group.warnings.get(WarningKind::AnotherController).is_none()
    {
        events.push(Event::WarningRaised {
            warning: Warning::AnotherController { reversals },
        });
    }
    let unknown = busy::unknown_warning(&group.servers, situation.now);
    events.extend(group.warnings.change(WarningKind::BusyUnknown, unknown));
    let long_jobs = busy::long_job_warning(&group.servers, situation.now);
    events.extend(group.warnings.change(WarningKind::JobRunning, long_jobs));
    let late = staleness::late_warning(situation.metrics);
    events.extend(group.warnings.change(WarningKind::MetricsLate, late));
    let images = placement::rollbacks_due(group.setup(), &group.fleet.placements);
    let rollback = (!images.is_empty()).then_some(Warning::ImageRolledBack { images });
    events.extend(
        group
            .warnings
            .change(WarningKind::ImageRolledBack, rollback),
    );
    events
}

/// `decision` is `None` in a minute whose decision was skipped.
pub(super) fn stale_metrics(situation: &Situation<'_>, decision: Option<&Decision>) -> Vec<Event> {
    let group = situation.group;
    let mut events = Vec::new();
    for metric in group.load.stale_since.keys() {
        if !group.setup().reads(metric) {
            events.push(Event::MetricsRestored {
                metric: metric.clone(),
            });
        }
    }
    for (metric, watched_since) in &group.load.watched_since {
        if group.setup().reads(metric) {
            events.extend(stale_episode(situation, decision, metric, *watched_since));
        }
    }
    events
}

fn stale_episode(
    situation: &Situation<'_>,
    decision: Option<&Decision>,
    metric: &Metric,
    watched_since: Minute,
) -> Option<Event> {
    let (group, load) = (situation.group, &situation.group.load);
    let newest = load.history.newest_figure(metric);
    let is_overdue =
        |last| staleness::is_overdue(situation.metrics, metric, last, situation.minute);
    let has_gaps = match decision {
        Some(decision) => {
            load.gaps
                .running_with(group.setup(), metric, watched_since, decision)
                >= STALE_AFTER_DECISIONS
        }
        None => load.gaps.has_lasted(metric),
    };
    if load.stale_since.contains_key(metric) {
        let is_expected = group.settings().is_total(metric)
            || !zero::is_dormant(&group.servers, situation.minute);
        let is_restored = !is_expected || !(has_gaps || is_overdue(newest?));
        return is_restored.then(|| Event::MetricsRestored {
            metric: metric.clone(),
        });
    }
    let last = newest.map_or(watched_since, |newest| newest.max(watched_since));
    let (since, cause) = if is_overdue(last) {
        let since = if newest == Some(last) { last + 1 } else { last };
        (since, staleness::cause(load, metric))
    } else if has_gaps {
        let since = situation.minute + 1 - STALE_AFTER_DECISIONS;
        (since, staleness::cause_of_gaps(load, metric))
    } else {
        return None;
    };
    Some(Event::MetricsWentStale {
        metric: metric.clone(),
        since,
        cause: Some(cause),
    })
}

pub(super) fn hold_backs(group: &Group, decision: &Decision) -> Vec<Event> {
    // A refusal's episode lasts through the retries, until a retry creates a server.
    let refused = placement::standing_refusal(&group.fleet.placements, decision.minute);
    let is_retrying =
        |cap| Some(cap) == refused && group.managed().any(|member| member.info().is_none());
    // With nothing granted, a cap that still has a free slot is not the cause.
    let has_a_free_slot = |test: &CapTest| {
        matches!(test.cap, Cap::RateCap | Cap::CostGuard)
            && decision.granted == 0
            && test.used < test.limit
    };
    let binds = |test: &&CapTest| {
        (test.withheld > 0 && !has_a_free_slot(test)) || Some(test.cap) == refused
    };
    // A group that only observes adds nothing, whatever its caps allow.
    let acts = decision.mode != Mode::Observe;
    let holding = || decision.caps.iter().filter(|_| acts).filter(binds);
    let open = &group.episodes.hold_backs;
    let mut events = Vec::new();
    for (_, HoldBack { cap, .. }) in open {
        if holding().all(|test| test.cap != *cap) && !is_retrying(*cap) {
            events.push(Event::HoldBackEnded { cap: *cap });
        }
    }
    for test in holding() {
        let numbers = Box::new(hold_back(group, decision, test));
        match open.iter().find(|(_, open)| open.cap == test.cap) {
            None => events.push(Event::HoldBackStarted(numbers)),
            Some((_, open)) if *open != *numbers && test.withheld > 0 => {
                events.push(Event::HoldBackChanged(numbers))
            }
            Some(_) => {}
        }
    }
    events
}

fn hold_back(group: &Group, decision: &Decision, test: &CapTest) -> HoldBack {
    let Decision {
        needed,
        size,
        asked,
        granted,
        ..
    } = *decision;
    let CapTest {
        cap,
        limit,
        spent,
        ceiling,
        frees_at,
        ..
    } = *test;
    let used = test.used_after(granted);
    HoldBack {
        cap,
        needed,
        size,
        asked,
        granted,
        used,
        limit,
        spent,
        ceiling,
        frees_at,
        detail: detail(group, cap, decision.minute),
    }
}

fn detail(group: &Group, cap: Cap, minute: Minute) -> Option<Reason> {
    if cap == Cap::Template
        && let Some(problem) = group.setup().template_problems.first()
    {
        return Some(Reason::Text(problem.to_string()));
    }
    let backoff = placement::common_backoff(&group.fleet.placements, minute)?;
    (backoff.cap == cap).then(|| backoff.detail.clone())
}
