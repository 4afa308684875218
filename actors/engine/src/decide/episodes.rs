//! Conditions that last: each gets an event when it starts and one when it ends, not one a minute.

use tidemark_events::{Cap, CapTest, Decision, Event, HoldBack, Metric, Minute, Source};

use super::Moment;
use crate::{Group, Life};

/// A metric is stale this long after a figure was due.
const STALE_AFTER_MINUTES: u32 = 2;

pub(super) fn announce(moment: Moment<'_>, decision: &Decision, events: &mut Vec<Event>) {
    let group = moment.group;
    stale_metrics(moment, events);
    events.extend(schedule(moment));
    match (group.memory.braked, group.episodes.brake_since) {
        (true, None) => {
            let (unhealthy, servers) = group.outage();
            events.push(Event::BrakeEngaged { unhealthy, servers });
        }
        (false, Some(_)) => events.push(Event::BrakeLifted),
        _ => {}
    }
    let newly_failed = group
        .members
        .iter()
        .filter(|member| member.life == Life::Failed { announced: false });
    events.extend(newly_failed.map(|member| Event::ServerFailed {
        server: member.server(),
    }));
    hold_backs(group, decision, events);
}

pub(super) fn schedule(moment: Moment<'_>) -> Option<Event> {
    let in_force = moment.scheduled.map(|run| (run.servers, run.until));
    let news = in_force.map_or(Event::ScheduleEnded, |(servers, until)| {
        Event::ScheduleStarted { servers, until }
    });
    (in_force != moment.group.episodes.schedule).then_some(news)
}

pub(super) fn stale_metrics(moment: Moment<'_>, events: &mut Vec<Event>) {
    let group = moment.group;
    let open = &group.episodes.stale_since;
    for metric in open.keys().filter(|metric| !group.reads(metric)) {
        events.push(Event::MetricsRestored {
            metric: metric.clone(),
        });
    }
    for (metric, watched_since) in group
        .memory
        .watched_since
        .iter()
        .filter(|(metric, _)| group.reads(metric))
    {
        let newest = group.history.newest_figure(metric);
        let is_overdue = |last: Minute| moment.minute >= last + patience_minutes(moment, metric);
        if open.contains_key(metric) {
            events.extend(
                newest
                    .filter(|it| !is_overdue(*it))
                    .map(|_| Event::MetricsRestored {
                        metric: metric.clone(),
                    }),
            );
            continue;
        }
        let last = newest.map_or(*watched_since, |newest| newest.max(*watched_since));
        if is_overdue(last) {
            let cause = group
                .cloud
                .misses
                .get(metric)
                .map(|miss| miss.cause.clone());
            let since = if newest == Some(last) {
                last + 1
            } else {
                last.max(group.history.start())
            };
            events.push(Event::MetricsWentStale {
                metric: metric.clone(),
                since,
                cause,
            });
        }
    }
}

fn patience_minutes(moment: Moment<'_>, metric: &Metric) -> u32 {
    let interval = if metric.source() == Source::Servers {
        moment.context.project.interval_minutes
    } else {
        1
    };
    interval + STALE_AFTER_MINUTES
}

fn hold_backs(group: &Group, decision: &Decision, events: &mut Vec<Event>) {
    // A refusal's episode lasts through its retries, until one of them makes a server.
    let refused = group.memory.refused.as_ref().map(|backoff| backoff.cap);
    let is_retrying =
        |cap| Some(cap) == refused && group.managed().any(|member| member.info.is_none());
    let holding = || {
        decision
            .caps
            .iter()
            .filter(|test| test.withheld > 0 || Some(test.cap) == refused)
    };
    let open = &group.episodes.hold_backs;
    for (_, HoldBack { cap, .. }) in open {
        if holding().all(|test| test.cap != *cap) && !is_retrying(*cap) {
            events.push(Event::HoldBackEnded { cap: *cap });
        }
    }
    for test in holding() {
        let numbers = hold_back(group, decision, test);
        match open.iter().find(|(_, open)| open.cap == test.cap) {
            None => events.push(Event::HoldBackStarted(Box::new(numbers))),
            Some((_, open)) if *open != numbers && test.withheld > 0 => {
                events.push(Event::HoldBackChanged(Box::new(numbers)))
            }
            Some(_) => {}
        }
    }
}

fn hold_back(group: &Group, decision: &Decision, test: &CapTest) -> HoldBack {
    let backoffs = group
        .memory
        .refused
        .iter()
        .chain(&group.memory.failed_boots);
    let detail = match test.cap {
        Cap::Template => group
            .cloud
            .template_problems
            .first()
            .map(ToString::to_string),
        cap => backoffs
            .filter(|backoff| backoff.cap == cap)
            .map(|backoff| backoff.detail.clone())
            .next(),
    };
    let Decision {
        needed,
        size,
        asked,
        granted,
        ..
    } = *decision;
    let CapTest {
        cap,
        used,
        limit,
        spent,
        ceiling,
        frees_at,
        ..
    } = *test;
    let used = used
        .zip(limit)
        .map(|(before, limit)| before.max(limit.min(before + granted)));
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
        detail,
    }
}
