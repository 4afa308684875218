//! One minute's decision: the rules propose, and the shared guards have the last word.

mod auto;
mod caps;
mod episodes;
mod growth;
mod healing;
mod orders;
mod shrink;

use std::sync::Arc;

use tidemark_events::{Decision, Event, Minute, Mode, Removal, RemoveCause, Skip, Stop, Time};

pub(crate) use orders::surplus;

use crate::group::count;
use crate::paid_hour::paid_until;
use crate::polling::DEADLINE_SECOND;
use crate::window::{Direction, Window};
use crate::{Group, Member, Project, REVISION, ScheduleRun};

/// A group whose inventory is older than this decides nothing.
const OLDEST_INVENTORY_MINUTES: u32 = 3;

/// What a decision needs to know beyond its own group.
#[derive(Clone, Debug, Default)]
pub struct ProjectContext {
    pub project: Project,
    /// The servers of all the project's groups, in whatever phase.
    pub project_servers: u32,
}

/// What every part of one decision looks at.
#[derive(Clone, Copy)]
struct Moment<'a> {
    group: &'a Group,
    context: &'a ProjectContext,
    minute: Minute,
    scheduled: Option<ScheduleRun>,
}

/// The decision, then everything that follows from it, to be stored as one commit.
pub fn decide(group: &Group, context: &ProjectContext, minute: Minute) -> Vec<Event> {
    let moment = Moment {
        group,
        context,
        minute,
        scheduled: group.scheduled(minute),
    };
    if let Some(cause) = moment.skip() {
        let mut events = vec![Event::DecisionSkipped { minute, cause }];
        episodes::stale_metrics(moment, &mut events);
        return events;
    }
    let mut decision = moment.open_decision();
    let healing = healing::plan(moment);
    decision.removed = healing.removals;
    let is_shrinking = orders::shrink(moment, &mut decision);
    let additions = growth::grow(moment, healing.replacements, is_shrinking, &mut decision);
    let renewal = orders::renew(moment, &mut decision);
    shrink::shrink(moment, &mut decision);

    let decision = Arc::new(decision);
    let mut events = vec![Event::Decided(decision.clone())];
    episodes::announce(moment, &decision, &mut events);
    if decision.mode != Mode::Observe {
        let removals = decision.removed.iter();
        events.extend(removals.map(|it| Event::RemovalStarted {
            server: it.server.clone(),
            cause: it.cause,
        }));
        events.extend(additions);
    }
    events.extend(renewal.into_iter().chain(orders::end_retirement(group)));
    events
}

impl Group {
    /// Whether its servers and their health were read recently enough to decide on.
    pub fn has_recent_inventory(&self, minute: Minute) -> bool {
        self.cloud
            .read_in
            .is_some_and(|read| minute < read + OLDEST_INVENTORY_MINUTES)
    }
}

impl Moment<'_> {
    /// A decision is replayed from its minute alone, so it takes the latest second it can have.
    fn now(self) -> Time {
        self.minute.second(DEADLINE_SECOND)
    }

    fn skip(self) -> Option<Skip> {
        if self.context.project.general_paused_since.is_some() {
            return Some(Skip::RateLimited);
        }
        (!self.group.has_recent_inventory(self.minute)).then_some(Skip::NoRecentInventory)
    }

    /// What keeps the group from doing anything at all.
    fn standstill(self) -> Option<Stop> {
        if self.group.settings().mode == Mode::Paused {
            Some(Stop::Paused)
        } else if self.group.orders.retirement.is_some() {
            Some(Stop::Retiring)
        } else {
            (!self.group.cloud.strangers.is_empty()).then_some(Stop::Strangers)
        }
    }

    fn open_decision(self) -> Decision {
        let Self {
            group,
            context,
            minute,
            scheduled,
        } = self;
        let test = |rule| {
            Window::of(group, &context.project, rule, Direction::Out, minute).test(
                group,
                rule,
                Direction::Out,
            )
        };
        let forecast = auto::forecast(self);
        let scale_out = match (group.settings().auto, &forecast) {
            (None, _) => group.scale_out_rules().map(test).collect(),
            (Some(_), None) => auto::unmeasured(self, Direction::Out, false),
            (Some(_), Some(_)) => Vec::new(),
        };
        Decision {
            minute,
            revision: REVISION,
            seen: group.seq.max(context.project.seq),
            mode: group.settings().mode,
            size: group.size(),
            counted: count(group.serving(minute)),
            floor: group.floor(scheduled, minute),
            scale_out,
            forecast,
            scale_in: Vec::new(),
            headroom: Vec::new(),
            last_change: if episodes::schedule(self).is_some() {
                minute
            } else {
                group.memory.last_change
            },
            needed: 0,
            asked: 0,
            granted: 0,
            caps: Vec::new(),
            removed: Vec::new(),
            out_stopped_by: Vec::new(),
            in_stopped_by: Vec::new(),
        }
    }

    fn removal(self, member: &Member, cause: RemoveCause) -> Removal {
        let paid_until = member
            .info
            .as_ref()
            .map(|info| paid_until(info.created, self.now()));
        Removal {
            server: member.server(),
            cause,
            outdated: self.group.is_outdated(member),
            paid_until,
        }
    }
}
