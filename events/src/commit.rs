use serde::{Deserialize, Serialize};

use crate::{Event, GroupName, ProjectName, Seq, Time};

/// Events that are stored together or not at all. They share a time and a subject.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub first: Seq,
    pub at: Time,
    pub project: Option<ProjectName>,
    pub group: Option<GroupName>,
    pub events: Vec<Event>,
}

/// One event with its place in the log.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub seq: Seq,
    pub at: Time,
    pub project: Option<&'a ProjectName>,
    pub group: Option<&'a GroupName>,
    pub event: &'a Event,
}

impl Commit {
    /// The sequence number that the following commit starts with.
    pub fn next(&self) -> Seq {
        self.first + self.events.len() as Seq
    }

    pub fn last(&self) -> Seq {
        self.next().saturating_sub(1)
    }

    /// Whether the commit records a clock step, which concerns every project and group.
    pub fn steps_the_clock(&self) -> bool {
        matches!(self.events.first(), Some(Event::ClockStepped(_)))
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.events
            .iter()
            .zip(self.first..)
            .map(|(event, seq)| Record {
                seq,
                at: self.at,
                project: self.project.as_ref(),
                group: self.group.as_ref(),
                event,
            })
    }
}

impl Record<'_> {
    /// The group or the project that the event is about.
    pub fn subject(&self) -> Option<&str> {
        self.group.map(|it| &**it).or(self.project.map(|it| &**it))
    }
}
