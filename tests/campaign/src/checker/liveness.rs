//! Never stuck in silence: a group that lacks something gets on with it, or names the true cause.

use super::hooks;
use std::collections::BTreeSet;
use tidemark_events::Hook;

use chrono::TimeDelta;
use tidemark_events::{Event, Mode, Order, Settings, Time};
use tidemark_query::trouble::Kind;

use super::needs::Shortage;
use super::roster::Read;
use super::{Case, Verdict, brake, causes, require};
use crate::fault_log::Instant;
use crate::watch::Look;

/// The longest window, a delay of 5 minutes, and the reads that it takes to learn a delay.
const PATIENCE_MINUTES: u32 = 15;
/// While a server is on its way, or another is being healed: their deadlines, and a few reads.
const PATIENCE_WHILE_BUSY_MINUTES: u32 = 25;
/// A group decides nothing on an older inventory.
const OLDEST_READ: TimeDelta = TimeDelta::minutes(3);

pub(super) fn check(case: &Case<'_>, looks: &[Look]) -> Verdict {
    let mut watch = Watch::default();
    let mut before = Instant::MIN_UTC;
    for look in looks {
        case.claims
            .between(before, look.at)
            .for_each(|event| watch.follow(event));
        if case.all.clock.unbroken_since(look.at) > before {
            watch.stalls = Stalls::default();
        }
        if let Some(settings) = watch.settings {
            let known_since = *watch.known_since.get_or_insert(look.at);
            check_minutes(case, known_since, look.at)?;
            watch.judge(case, settings, look, before)?;
        }
        before = look.at;
    }
    Ok(())
}

/// Each whole minute that the daemon ran has a decision, or a reason for none.
fn check_minutes(case: &Case<'_>, known_since: Instant, at: Instant) -> Verdict {
    let clock = &case.all.clock;
    let now = Time::from(clock.time(at));
    let ran_for = at - clock.unbroken_since(at).max(known_since);
    // Looks are not evenly spaced, so each covers two minutes.
    for minute in [now.minute() - 2, now.minute() - 1] {
        // A daemon whose clock fell behind while it was down may have decided it long ago.
        let is_for_it = |event: &Event| match event {
            Event::Decided(decision) if decision.minute == minute => Some(true),
            Event::DecisionSkipped { minute: it, .. } if *it == minute => Some(true),
            Event::ClockStepped(_) => Some(false),
            _ => None,
        };
        let is_whole = now.0 - minute.start().0 < ran_for.num_seconds();
        require(
            !is_whole || case.claims.last(at, is_for_it).is_some_and(|it| it.1),
            at,
            "silent minute",
            || format!("{} has no decision and no reason", minute.clock()),
        )?;
    }
    Ok(())
}

/// Minutes in a row without progress or a true cause.
#[derive(Default)]
struct Stalls {
    reading: u32,
    growth: u32,
    healing: u32,
}

#[derive(Default)]
struct Watch<'a> {
    settings: Option<&'a Settings>,
    known_since: Option<Instant>,
    frozen_until: Option<Time>,
    is_retiring: bool,
    /// The servers that have been healthy since they last joined.
    arrived: BTreeSet<u64>,
    /// At the last look.
    down: BTreeSet<u64>,
    stalls: Stalls,
}

impl<'a> Watch<'a> {
    fn follow(&mut self, event: &'a Event) {
        match event {
            Event::GroupForgotten => *self = Self::default(),
            Event::SettingsChanged(change) => {
                self.settings = Some(&change.settings);
                self.is_retiring &= change.settings.mode != Mode::Observe;
                self.stalls = Stalls::default();
            }
            Event::ClockStepped(step) => self
                .frozen_until
                .iter_mut()
                .for_each(|it| step.move_time(it)),
            Event::OrderGiven { order, .. } => match order {
                // Deadlines start afresh after it, even if it is over by the next look.
                Order::Freeze { until } => {
                    self.frozen_until = Some(*until);
                    (self.stalls.growth, self.stalls.healing) = (0, 0);
                }
                Order::EndFreeze => self.frozen_until = None,
                Order::Retire { .. } => self.is_retiring = true,
                _ => {}
            },
            Event::ServerCreated { .. }
            | Event::ServerTakenBack { .. }
            | Event::ServerAdopted { .. } => {
                (self.stalls.growth, self.stalls.healing) = (0, 0);
            }
            Event::RemovalStarted { server, .. } => {
                self.arrived
                    .retain(|id| server.id.is_none_or(|it| it.0 != *id));
                (self.stalls.growth, self.stalls.healing) = (0, 0);
            }
            _ => {}
        }
    }

    fn judge(
        &mut self,
        case: &Case<'_>,
        settings: &Settings,
        look: &Look,
        before: Instant,
    ) -> Verdict {
        let at = look.at;
        let read = case
            .roster
            .last_read(at)
            .filter(|it| at - it.at <= OLDEST_READ);
        let is_stopped = look
            .troubles
            .iter()
            .any(|it| causes::stops_the_group(case, *it, at));
        let told = || format!("its troubles are {:?}", look.troubles);
        count(&mut self.stalls.reading, read.is_none() && !is_stopped);
        require(self.stalls.reading <= PATIENCE_MINUTES, at, "blind", || {
            format!("it has no inventory, and {}", told())
        })?;
        // With the host's wrong time and no other, the readings are not those of the present.
        if is_stopped
            || settings.mode != Mode::Live
            || self.is_retiring
            || case.all.clock.is_wrong(at)
        {
            (self.stalls.growth, self.stalls.healing) = (0, 0);
            return Ok(());
        }
        // Deadlines count only the minutes that were read.
        let Some(read) = read.filter(|it| it.at > before) else {
            return Ok(());
        };
        self.follow_health(read);
        let moment = Moment {
            case,
            settings,
            look,
            read,
            is_frozen: self
                .frozen_until
                .is_some_and(|it| case.all.clock.time(at) < it.utc()),
        };

        let is_awaiting = !read.members.possibly.is_subset(&self.arrived);
        let shortage = Shortage::of(case, settings, read, moment.size(), at);
        let shortage = shortage.filter(|it| !moment.explains(it));
        count(&mut self.stalls.growth, shortage.is_some());
        require(
            self.stalls.growth
                <= patience(is_awaiting) + causes::minutes_past_the_usual_delay(case, at),
            at,
            "stalled",
            || {
                format!(
                    "{shortage:?} for {} minutes, and {}",
                    self.stalls.growth,
                    told()
                )
            },
        )?;

        let mut dead = read.down.intersection(&self.arrived);
        let dead = dead.find(|id| moment.must_heal(**id));
        count(&mut self.stalls.healing, dead.is_some());
        require(
            self.stalls.healing <= PATIENCE_WHILE_BUSY_MINUTES,
            at,
            "not healed",
            || {
                format!(
                    "{dead:?} is down for {} minutes, and {}",
                    self.stalls.healing,
                    told()
                )
            },
        )
    }

    /// A server that goes down stays capacity until it has failed, and one that arrives is progress.
    fn follow_health(&mut self, read: &Read) {
        if !read.down.is_subset(&self.down) || !read.healthy.surely.is_subset(&self.arrived) {
            self.stalls.growth = 0;
        }
        self.down.clone_from(&read.down);
        self.arrived.retain(|id| read.members.possibly.contains(id));
        self.arrived.extend(&read.healthy.surely);
    }
}

fn count(minutes: &mut u32, is_stalled: bool) {
    *minutes = if is_stalled { *minutes + 1 } else { 0 };
}

fn patience(is_busy: bool) -> u32 {
    if is_busy {
        PATIENCE_WHILE_BUSY_MINUTES
    } else {
        PATIENCE_MINUTES
    }
}

/// A live group that can read its inventory, at one look.
struct Moment<'a> {
    case: &'a Case<'a>,
    settings: &'a Settings,
    look: &'a Look,
    read: &'a Read,
    is_frozen: bool,
}

impl Moment<'_> {
    /// The user's freeze keeps unhealthy servers in the size.
    fn size(&self) -> usize {
        let members = &self.read.members.possibly;
        match self.is_frozen {
            true => members.len(),
            false => members.difference(&self.read.down).count(),
        }
    }

    /// Unhealthy servers still meet the floor. Against the load they count only once relief failed.
    fn is_braked(&self, shortage: &Shortage) -> bool {
        let (case, settings, read) = (self.case, self.settings, self.read);
        let has_failed = || {
            let with_all = Shortage::of(
                case,
                settings,
                read,
                read.members.possibly.len(),
                self.look.at,
            );
            brake::has_relief_failed(case, settings, read)
                && with_all.is_none_or(|it| it.overloads.is_empty())
        };
        read.may_brake() && (shortage.overloads.is_empty() || has_failed())
    }

    fn explains(&self, shortage: &Shortage) -> bool {
        let (case, read, at) = (self.case, self.read, self.look.at);
        let hangs =
            |hook: &Hook| *hook <= Hook::BeforeServe && hooks::has_failed_lately(case, *hook, at);
        if self.look.awaited_hooks.iter().any(hangs) {
            return true;
        }
        let is_for_load = !shortage.overloads.is_empty();
        self.look.troubles.iter().any(|trouble| match *trouble {
            Kind::HeldBack(cap) | Kind::BackingOff(cap) => {
                causes::is_reached(case, self.settings, cap, at)
            }
            Kind::StepFailing => causes::has_step_failed(case, at),
            Kind::SelectorLagging => causes::has_selector_lagged(case, at),
            Kind::HealthUnknown => causes::hides_a_server(case, read),
            Kind::Stale(source) => {
                shortage.overloads.contains(&source) && causes::is_stale(case, source, at)
            }
            Kind::Brake => self.is_braked(shortage),
            Kind::Overloaded => {
                !is_for_load
                    && read
                        .down
                        .iter()
                        .any(|id| causes::is_overloaded(case, read, *id))
            }
            _ => false,
        })
    }

    fn must_heal(&self, id: u64) -> bool {
        let (case, read, at) = (self.case, self.read, self.look.at);
        let Some(server) = case.cloud.record().servers.get(&id) else {
            return false;
        };
        let is_explained = |trouble: &Kind| match trouble {
            Kind::Brake => read.may_brake() && read.running.possibly.contains(&id),
            Kind::Overloaded => read
                .down
                .iter()
                .any(|id| causes::is_overloaded(case, read, *id)),
            Kind::HealthUnknown => causes::hides_a_server(case, read),
            Kind::Protected | Kind::Relabelled => self.look.untouchable.contains(&id),
            Kind::SelectorLagging => causes::has_selector_lagged(case, at),
            Kind::AnotherController => causes::was_undone(case, at),
            Kind::StepFailing => causes::has_step_failed(case, at),
            _ => false,
        };
        !self.is_frozen
            && case.claims.is_managed(&server.name, at)
            && !case.claims.is_in_maintenance(&server.name, at)
            && !self.look.troubles.iter().any(is_explained)
    }
}
