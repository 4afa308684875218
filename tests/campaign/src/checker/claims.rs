//! A group's events, looked up by the cloud's time.

use tidemark_events::{Commit, Event, Order, Settings};

use crate::fault_log::Instant;

/// Without the reads of every minute.
pub(super) struct Claims<'a>(Vec<(Instant, &'a Event)>);

impl<'a> Claims<'a> {
    pub fn of(commits: impl Iterator<Item = (Instant, &'a Commit)>) -> Self {
        let events = commits.flat_map(|(at, it)| it.events.iter().map(move |event| (at, event)));
        Self(
            events
                .filter(|(_, it)| {
                    !matches!(it, Event::MetricsRead { .. } | Event::InventoryRead { .. })
                })
                .collect(),
        )
    }

    pub fn all(&self) -> impl Iterator<Item = (Instant, &'a Event)> {
        self.0.iter().copied()
    }

    /// After `from`, and until `to`.
    pub fn between(&self, from: Instant, to: Instant) -> impl Iterator<Item = &'a Event> + Clone {
        let until = &self.0[..self.0.partition_point(|(at, _)| *at <= to)];
        let after = &until[until.partition_point(|(at, _)| *at <= from)..];
        after.iter().map(|(_, event)| *event)
    }

    /// A group that was forgotten starts afresh, with its caps unused.
    pub fn forgotten_at(&self, by: Instant) -> Instant {
        let last = self.last(by, |it| matches!(it, Event::GroupForgotten).then_some(()));
        last.map_or(Instant::MIN_UTC, |(at, ())| at)
    }

    pub fn is_forgotten(&self, at: Instant) -> bool {
        let says = |event: &Event| match event {
            Event::GroupForgotten => Some(true),
            Event::SettingsChanged(_) => Some(false),
            _ => None,
        };
        self.last(at, says).is_some_and(|it| it.1)
    }

    /// What `read` makes of the last event by then that it makes anything of.
    pub fn last<T>(
        &self,
        by: Instant,
        read: impl Fn(&'a Event) -> Option<T>,
    ) -> Option<(Instant, T)> {
        let known = &self.0[..self.0.partition_point(|(at, _)| *at <= by)];
        known
            .iter()
            .rev()
            .find_map(|(at, event)| Some((*at, read(event)?)))
    }

    pub fn settings(&self, at: Instant) -> Option<&'a Settings> {
        self.last(at, |event| {
            if let Event::SettingsChanged(it) = event {
                Some(&it.settings)
            } else {
                None
            }
        })
        .map(|it| it.1)
    }

    pub fn is_managed(&self, name: &str, at: Instant) -> bool {
        let says = |event: &Event| match event {
            Event::ServerRequested { server, .. } => (*server.name == *name).then_some(true),
            Event::ServerAdopted { info } => (*info.name == *name).then_some(true),
            Event::CreateRefused { server, .. }
            | Event::ServerDeleted { server, .. }
            | Event::ServerDisowned { server } => (*server.name == *name).then_some(false),
            _ => None,
        };
        self.last(at, says).is_some_and(|it| it.1)
    }

    /// A deleted server that is still listed may share its name with a later one.
    pub fn is_managed_by_id(&self, id: u64, at: Instant) -> bool {
        let says = |event: &Event| match event {
            Event::ServerCreated { info, .. } | Event::ServerAdopted { info } => {
                (info.id.0 == id).then_some(true)
            }
            Event::ServerDeleted { server, .. } | Event::ServerDisowned { server } => {
                (server.id?.0 == id).then_some(false)
            }
            _ => None,
        };
        self.last(at, says).is_some_and(|it| it.1)
    }

    pub fn is_in_maintenance(&self, name: &str, at: Instant) -> bool {
        let says = |event: &Event| match event {
            Event::OrderGiven {
                order: Order::Maintenance { server, on },
                ..
            } => (*server.name == *name).then_some(*on),
            _ => None,
        };
        self.last(at, says).is_some_and(|it| it.1)
    }

    /// Whether a retirement, which ends in observe mode, outlasted the calm's setting of the mode.
    pub fn was_retired(&self, at: Instant) -> bool {
        let last_mode = self.last(at, |event| match event {
            Event::SettingsChanged(change) => Some(change.by.who != "calm"),
            _ => None,
        });
        let is_retirement = |event: &Event| match event {
            Event::OrderGiven { order, .. } => matches!(order, Order::Retire { .. }),
            _ => false,
        };
        last_mode.is_some_and(|(_, is_not_the_calms)| is_not_the_calms)
            && self.all().any(|(_, it)| is_retirement(it))
    }

    pub fn was_adopted(&self, name: &str) -> bool {
        self.all()
            .any(|(_, event)| matches!(event, Event::ServerAdopted { info } if *info.name == *name))
    }

    pub fn leaving_since(&self, name: &str, at: Instant) -> Option<Instant> {
        let says = |event: &Event| match event {
            Event::RemovalStarted { server, .. } => (*server.name == *name).then_some(true),
            // A group that was forgotten numbers its servers afresh.
            Event::ServerTakenBack { server, .. } | Event::ServerRequested { server, .. } => {
                (*server.name == *name).then_some(false)
            }
            _ => None,
        };
        self.last(at, says).filter(|it| it.1).map(|it| it.0)
    }
}
