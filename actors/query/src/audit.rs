//! Finds the stretch of the log that an explanation or a timeline is a projection of.

use std::ops::ControlFlow;

use crate::explain::Explanation;
use crate::timeline::Timeline;
use crate::words::no_such_group;
use tidemark_engine::{Group, State};
use tidemark_events::{Event, GroupName, Minute, Seq, Span, Time};
use tidemark_store::{Error, Log};

use crate::clock::{ClockSteps, Position};
use crate::replay;

/// A timeline with no start covers this much.
pub const USUAL_TIMELINE: Span = Span::hours(7 * 24);
/// Of an older episode, the state has the start and the latest cause.
const LONGEST_LOOK_BACK: Span = Span::hours(24);
/// What became of a decision's servers is followed this far.
const LONGEST_AFTERMATH: Span = Span::hours(3 * 24);

#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    /// The log has no such group, minute or event.
    #[error("{0}")]
    NotInLog(String),
    #[error(transparent)]
    Store(#[from] Error),
}

#[derive(Clone, Copy, Debug)]
pub enum Moment {
    Latest,
    At(Time),
    /// The minute of this event.
    Seq(Seq),
}

/// The time of the log's last event.
pub fn end(log: &dyn Log) -> Result<Time, Error> {
    Ok(log
        .read(log.head())?
        .first()
        .map(|commit| commit.at)
        .unwrap_or_default())
}

/// The group as the log's end has it.
pub fn group(log: &dyn Log, name: &GroupName) -> Result<Group, Unanswered> {
    let mut groups = replay::state(log, None)?.groups;
    groups
        .remove(name)
        .ok_or_else(|| Unanswered::NotInLog(no_such_group(name, groups.keys())))
}

pub fn explain(log: &dyn Log, name: &GroupName, moment: Moment) -> Result<Explanation, Unanswered> {
    let minute = minute_of(log, name, moment)?;
    let steps = ClockSteps::of(log)?;
    let end = match moment {
        Moment::Latest => steps.position_near(log.head(), minute.second(59)),
        Moment::At(_) => steps.position(minute.second(59)),
        Moment::Seq(seq) => steps.position_near(seq, minute.second(59)),
    };
    let mut state = replay::state_at(log, end.at(minute.start() - Span(1)))?;
    let (at_the_start, mut earlier) = (state.groups.get(name).cloned(), Vec::new());
    let mut explanation: Option<Explanation> = None;
    replay::scan(log, state.seq + 1, |commit| {
        let is_over = end.is_before(commit);
        if let Some(explanation) = &mut explanation {
            explanation.follow(commit);
            let is_told = (is_over && explanation.is_complete())
                || commit.at > minute.start() + LONGEST_AFTERMATH;
            return if is_told {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            };
        }
        explanation = Explanation::of(&state, name, minute, commit);
        // A decision made in a minute's last second is written in the next.
        if explanation.is_none() && end.at((minute + 1).second(59)).is_before(commit) {
            return ControlFlow::Break(());
        }
        earlier.extend((explanation.is_none() && !is_over).then(|| commit.clone()));
        state.apply(commit);
        ControlFlow::Continue(())
    })?;
    let mut explanation = explanation.map_or_else(|| undecided(log, name, end), Ok)?;
    explanation.look_back(at_the_start.as_ref(), &earlier);
    Ok(explanation)
}

fn undecided(log: &dyn Log, name: &GroupName, end: Position) -> Result<Explanation, Unanswered> {
    let state = replay::state_at(log, end)?;
    let Some(then) = state.groups.get(name) else {
        return too_early(log, name, state);
    };
    Ok(Explanation::undecided(then, end.time.minute()))
}

/// Says when the group begins, from a state that does not have it yet.
fn too_early<T>(log: &dyn Log, name: &GroupName, mut state: State) -> Result<T, Unanswered> {
    group(log, name)?;
    replay::scan(log, state.seq + 1, |commit| {
        state.apply(commit);
        if state.groups.contains_key(name) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    Err(Unanswered::NotInLog(format!(
        "the log of {name} begins at {}; choose a later time",
        state.at
    )))
}

/// Fails where the log has no such minute.
pub fn minute_of(log: &dyn Log, name: &GroupName, moment: Moment) -> Result<Minute, Unanswered> {
    let end = end(log)?;
    match moment {
        Moment::Latest => {
            group(log, name).map(|group| group.decisions.last_minute.unwrap_or(group.at.minute()))
        }
        Moment::At(time) if time.minute() <= end.minute() + 1 => Ok(time.minute()),
        Moment::At(time) => Err(Unanswered::NotInLog(format!(
            "the log ends at {end}, before {time}; choose an earlier time"
        ))),
        Moment::Seq(seq) if (1..=log.head()).contains(&seq) => {
            let commit = log
                .read(seq)?
                .into_iter()
                .next()
                .ok_or(Error::missing(seq))?;
            Ok(match commit.events.first() {
                Some(Event::Decided(decision)) => decision.minute,
                _ => commit.at.minute(),
            })
        }
        Moment::Seq(seq) => Err(Unanswered::NotInLog(format!(
            "the log has events 1 to {}, not {seq}",
            log.head()
        ))),
    }
}

pub fn timeline(
    log: &dyn Log,
    name: &GroupName,
    since: Option<Time>,
    until: Option<Time>,
) -> Result<Timeline, Unanswered> {
    let end = end(log)?;
    let until = until.map_or(end, |until| until.min(end));
    let since = since.unwrap_or(until - USUAL_TIMELINE);
    if since > until {
        let what = if until == end {
            "the log"
        } else {
            "the period"
        };
        return Err(Unanswered::NotInLog(format!(
            "{what} ends at {until}, before {since}; choose an earlier start"
        )));
    }
    let steps = ClockSteps::of(log)?;
    let (start, last) = (steps.position(since), steps.position(until));
    let begin_at = |time: Time| {
        let before = replay::state_at(log, start.at(time - Span(1)))?;
        let timeline = Timeline::starting(name, before.groups.get(name), time, until);
        Ok::<_, Error>((before, timeline))
    };
    let (mut before, mut timeline) = begin_at(since)?;
    // An episode that is under way reads the same in every period, if it is read from its start.
    if let Some(began) = timeline.oldest_episode().filter(|it| *it < since) {
        let earlier = (began - Span::minutes(1)).max(since - LONGEST_LOOK_BACK);
        (before, timeline) = begin_at(earlier)?;
    }
    replay::scan(log, before.seq + 1, |commit| {
        if last.is_before(commit) {
            return ControlFlow::Break(());
        }
        timeline.add(commit);
        ControlFlow::Continue(())
    })?;
    if timeline.entries.is_empty() && !before.groups.contains_key(name) {
        return too_early(log, name, before);
    }
    Ok(timeline.cut(since))
}
