//! What happened to a group, in sentences. A condition that lasts is one entry.

use std::collections::HashMap;

use serde::Serialize;
use tidemark_engine::Group;
use tidemark_engine::fleet::brake::Outage;
use tidemark_engine::load::staleness;
use tidemark_events::{
    Cap, Commit, Event, GroupName, Keys, Metric, Minute, Mode, Pool, ProjectName, Record,
    ServerName, Time, WarningKind,
};
use utoipa::ToSchema;

use crate::effect::changed_keys;
use crate::{trouble, words};

#[derive(Debug, Serialize, ToSchema)]
pub struct Timeline {
    #[schema(value_type = String)]
    pub group: GroupName,
    #[schema(value_type = String)]
    pub since: Time,
    #[schema(value_type = String)]
    pub until: Time,
    pub entries: Vec<Entry>,
    #[serde(skip)]
    project: Option<ProjectName>,
    #[serde(skip)]
    open: Vec<(Episode, usize)>,
    #[serde(skip)]
    last_minute: Option<Minute>,
    /// Each managed server's latest decision.
    #[serde(skip)]
    decided_in: HashMap<ServerName, Minute>,
    /// For each exchange whose create has no outcome yet, the server that it is to replace.
    #[serde(skip)]
    exchanges: HashMap<ServerName, ServerName>,
    #[serde(skip)]
    keys: Option<Keys>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Entry {
    /// Null for an episode that began before the timeline, and for `not_running`.
    pub seq: Option<u64>,
    #[schema(value_type = String)]
    pub at: Time,
    /// The type of the event that began it, or `not_running` for minutes without any.
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub text: String,
    pub trouble: bool,
    /// What to do, where it begins something that keeps the group from its work.
    pub next_step: Option<String>,
    /// The end of an episode.
    #[schema(value_type = Option<String>)]
    pub until: Option<Time>,
    /// An episode that has not ended.
    pub ongoing: bool,
    /// The minute whose decision added or removed the server that it is about.
    #[schema(value_type = Option<String>)]
    pub decided_in: Option<Minute>,
    /// For a change of settings: each key that was written, with its old and its new value.
    pub changes: Vec<String>,
    /// The requested servers that it is about, if it is about nothing else.
    #[serde(skip)]
    requests: Vec<ServerName>,
}

#[derive(Clone, Debug, PartialEq)]
enum Episode {
    HoldBack(Cap),
    Stale(Metric),
    Brake,
    Schedule,
    OffHours,
    RateLimit(Pool),
    Undecided,
    Warning(WarningKind),
    /// In observe mode, the same advice minute after minute.
    Would(String),
}

impl Timeline {
    /// `before` is the group as it was at `since`, if it existed.
    pub fn starting(name: &GroupName, before: Option<&Group>, since: Time, until: Time) -> Self {
        let project = before.map(|group| group.settings().project.clone());
        let mut timeline = Self {
            group: name.clone(),
            since,
            until,
            entries: Vec::new(),
            project,
            open: Vec::new(),
            last_minute: before.and_then(|group| group.decisions.last_minute),
            decided_in: HashMap::new(),
            exchanges: HashMap::new(),
            keys: before.map(|group| group.config().keys.clone()),
        };
        let Some(group) = before else { return timeline };
        let leaving = group.managed().filter(|it| it.is_leaving());
        timeline
            .decided_in
            .extend(leaving.filter_map(|it| Some((it.name.clone(), it.leaving()?.chosen_in))));
        let held = group
            .episodes
            .hold_backs
            .iter()
            .map(|(since, it)| (*since, Event::HoldBackStarted(it.clone().into())));
        let stale = group.load.stale_since.iter();
        let stale = stale.map(|(it, &since)| {
            (
                since,
                Event::MetricsWentStale {
                    metric: it.clone(),
                    since,
                    cause: Some(staleness::present_cause(&group.load, it)),
                },
            )
        });
        let Outage {
            unhealthy,
            in_service: servers,
        } = Outage::of(&group.servers);
        let brake = group
            .fleet
            .brake
            .since
            .map(|since| (since, Event::BrakeEngaged { unhealthy, servers }));
        let warnings = group.warnings.0.iter().cloned();
        let warnings =
            warnings.map(|(since, warning)| (since.minute(), Event::WarningRaised { warning }));
        let minute = group.episodes.since.skipping.minute();
        let skipping = group
            .decisions
            .skipping
            .map(|cause| (minute, Event::DecisionSkipped { minute, cause }));
        for (since, event) in held
            .chain(stale)
            .chain(brake)
            .chain(warnings)
            .chain(skipping)
        {
            timeline.take(Record {
                seq: 0,
                at: since.start(),
                project: None,
                group: Some(name),
                event: &event,
            });
        }
        timeline
            .entries
            .iter_mut()
            .for_each(|entry| entry.seq = None);
        timeline
    }

    /// When the oldest of the episodes began that are under way at its start.
    pub fn oldest_episode(&self) -> Option<Time> {
        self.entries.iter().map(|entry| entry.at).min()
    }

    /// Drops what was over before `since`.
    pub fn cut(mut self, since: Time) -> Self {
        self.since = since;
        self.open.clear();
        self.entries
            .retain(|it| it.at >= since || it.ongoing || it.until >= Some(since));
        self
    }

    pub fn add(&mut self, commit: &Commit) {
        match &commit.group {
            Some(name) if *name == self.group => self.project.clone_from(&commit.project),
            None if self.project.is_some()
                && (commit.project.is_none() || commit.project == self.project) => {}
            _ => return,
        }
        self.note_silence(commit);
        let first_entry = self.entries.len();
        commit.records().for_each(|record| self.take(record));
        self.note_requests(commit, first_entry);
    }

    /// A decision that only adds servers is forgotten with the last of them.
    fn note_requests(&mut self, commit: &Commit, first_entry: usize) {
        let only_adds = match commit.events.first() {
            Some(Event::Decided(it)) => it.removed.is_empty(),
            first => matches!(first, Some(Event::QueueDecided(_))),
        };
        let entry = self.entries.get_mut(first_entry);
        if let Some(entry) =
            entry.filter(|it| only_adds && it.seq == Some(commit.first) && !it.ongoing)
        {
            let added = commit.events.iter().filter_map(Event::addition);
            entry.requests = added.map(|(name, _)| name.clone()).collect();
        }
    }

    /// A try that never reached Hetzner, for the cause of a lasting hold-back, is part of that episode.
    fn forget_try(&mut self, server: &ServerName, cap: Cap) -> bool {
        let held = self
            .open
            .iter()
            .find(|(episode, _)| *episode == Episode::HoldBack(cap));
        let Some(&(_, began)) = held else {
            return false;
        };
        for index in (began + 1..self.entries.len()).rev() {
            let requests = &mut self.entries[index].requests;
            if !requests.contains(server) {
                continue;
            }
            requests.retain(|it| it != server);
            if requests.is_empty() {
                self.entries.remove(index);
                for (_, later) in self.open.iter_mut().filter(|(_, it)| *it > index) {
                    *later -= 1;
                }
            }
        }
        true
    }

    /// Minutes in which the daemon did not run leave no event of their own.
    fn note_silence(&mut self, commit: &Commit) {
        let minute = match commit.events.first() {
            Some(Event::Decided(it)) => it.minute,
            Some(Event::DecisionSkipped { minute, .. }) => *minute,
            Some(Event::ClockStepped(_)) => {
                self.last_minute = None;
                return;
            }
            _ => return,
        };
        let Some(first) = self
            .last_minute
            .replace(minute)
            .map(|last| last + 1)
            .filter(|first| *first + 1 < minute)
        else {
            return;
        };
        let text = format!(
            "no decision since {first}, for {}: Tidemark was stopped, stalled or cut off from its log",
            words::counted(minute.0 - first.0, "minute")
        );
        self.entries.push(Entry {
            seq: None,
            at: commit.at,
            kind: "not_running",
            text,
            trouble: true,
            next_step: None,
            until: None,
            ongoing: false,
            decided_in: None,
            changes: Vec::new(),
            requests: Vec::new(),
        });
    }

    fn take(&mut self, record: Record<'_>) {
        if let Some(server) = record.event.added_or_removed() {
            self.decided_in.insert(server.clone(), record.at.minute());
        }
        match record.event {
            Event::ExchangeTried {
                server, replaces, ..
            } => {
                self.exchanges
                    .insert(server.name.clone(), replaces.name.clone());
            }
            Event::CreateRefused {
                server, refusal, ..
            } => {
                self.exchanges.remove(&server.name);
                if let Some(cap @ (Cap::Hook | Cap::Template | Cap::PrimaryIps)) = refusal.cap()
                    && self.forget_try(&server.name, cap)
                {
                    return;
                }
            }
            _ => {}
        }
        let (begins, ends) = match record.event {
            Event::HoldBackStarted(it) => (Some(Episode::HoldBack(it.cap)), None),
            Event::HoldBackEnded { cap } => (None, Some(Episode::HoldBack(*cap))),
            Event::MetricsWentStale { metric, .. } => (Some(Episode::Stale(metric.clone())), None),
            Event::MetricsRestored { metric } => (None, Some(Episode::Stale(metric.clone()))),
            Event::BrakeEngaged { .. } => (Some(Episode::Brake), None),
            Event::BrakeLifted => (None, Some(Episode::Brake)),
            Event::ScheduleStarted { .. } => (Some(Episode::Schedule), Some(Episode::Schedule)),
            Event::ScheduleEnded => (None, Some(Episode::Schedule)),
            Event::OffHoursStarted { .. } => (Some(Episode::OffHours), Some(Episode::OffHours)),
            Event::OffHoursEnded => (None, Some(Episode::OffHours)),
            Event::RateLimitHit { pool } => (Some(Episode::RateLimit(*pool)), None),
            Event::RateLimitCleared { pool } => (None, Some(Episode::RateLimit(*pool))),
            Event::WarningRaised { warning } => (Some(Episode::Warning(warning.kind())), None),
            Event::WarningCleared { warning } => (None, Some(Episode::Warning(*warning))),
            Event::DecisionSkipped { .. } => (Some(Episode::Undecided), None),
            Event::Decided(decision) => {
                let advises = decision.mode == Mode::Observe && words::is_noteworthy(record.event);
                let would = advises.then(|| Episode::Would(words::action(decision)));
                let is_over =
                    |it: &Episode| matches!(it, Episode::Would(_)) && Some(it) != would.as_ref();
                self.close(record.at, |it| *it == Episode::Undecided || is_over(it));
                (would, None)
            }
            _ => (None, None),
        };
        let has_ended_one = ends.is_some_and(|ending| self.close(record.at, |it| *it == ending));
        match begins {
            Some(episode) if self.open.iter().any(|(open, _)| *open == episode) => {}
            Some(episode) => {
                self.open.push((episode, self.entries.len()));
                self.push(record, true);
            }
            None if !has_ended_one && words::is_noteworthy(record.event) => {
                self.push(record, false)
            }
            None => {}
        }
    }

    fn close(&mut self, at: Time, is_over: impl Fn(&Episode) -> bool) -> bool {
        let before = self.open.len();
        for (_, index) in self.open.extract_if(.., |(episode, _)| is_over(episode)) {
            (self.entries[index].until, self.entries[index].ongoing) = (Some(at), false);
        }
        self.open.len() < before
    }

    fn push(&mut self, record: Record<'_>, ongoing: bool) {
        let Record { seq, at, event, .. } = record;
        let (kind, mut text, trouble) = (
            event.kind(),
            words::sentence(event),
            words::is_trouble(event),
        );
        if let Event::ServerCreated { server, .. } = event
            && let Some(dearer) = self.exchanges.remove(&server.name)
        {
            text = words::created_in_exchange(event, &dearer);
        }
        let mut changes = Vec::new();
        if let Event::SettingsChanged(change) = event
            && let Some(earlier) = self.keys.replace(change.keys.clone())
        {
            changes = changed_keys(&earlier.0, &change.keys.0);
        }
        self.entries.push(Entry {
            changes,
            seq: Some(seq),
            at,
            kind,
            text,
            trouble,
            next_step: trouble::next_step_after(&record),
            until: None,
            ongoing,
            decided_in: event
                .server()
                .and_then(|it| self.decided_in.get(&it.name))
                .copied(),
            requests: Vec::from_iter(event.server().map(|it| it.name.clone())),
        });
    }
}

impl Entry {
    /// The text, and for an episode how long it lasted.
    pub fn sentence(&self) -> String {
        let minutes =
            |until: Time| words::counted((until.minute().0 - self.at.minute().0).max(0), "minute");
        match self.until {
            Some(until) => format!(
                "{}; for {}, until {}",
                self.text,
                minutes(until),
                until.minute().clock()
            ),
            None if self.ongoing => match &self.next_step {
                Some(step) => format!("{}; not over yet. Next: {step}", self.text),
                None => format!("{}; not over yet", self.text),
            },
            None if self.changes.is_empty() => self.text.clone(),
            None => format!("{}. Keys: {}", self.text, self.changes.join("; ")),
        }
    }
}
