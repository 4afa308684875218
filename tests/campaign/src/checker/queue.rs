//! The rules for a group under `queue`. A reused server changes its name, so they go by ids.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use tidemark_events::{AddCause, Event, Hook, QueueDecision, Settings};
use tidemark_sim::cloud::{Call, Record, ServerRecord};
use tidemark_sim::rehearsal::HookRecord;

use super::claims::Claims;
use super::convergence::items;
use super::drills::is_a_drills;
use super::jobs::Removal;
use super::{Evidence, Verdict, exists, require};
use crate::fault_log::Instant;
use crate::watch::is_untouchable;
use crate::world::Place;

/// A reading is used for 30 s, and writing the decision may take a moment.
const OLDEST_READING: TimeDelta = TimeDelta::seconds(35);
/// The longest boot, the application's start, a rebuild that leaves the server off, hooks and a read.
const LONGEST_START: TimeDelta = TimeDelta::seconds(120 + 15 + 35 + 40);
/// A slow answer to the look before a destructive call may be this old.
const SLOWEST_ANSWER: TimeDelta = TimeDelta::seconds(60);

struct Case<'a> {
    all: &'a Evidence<'a>,
    place: &'a Place,
    record: &'a Record,
    claims: Claims<'a>,
}

pub(super) fn check(all: &Evidence<'_>, place: &Place) -> Verdict {
    let case = Case {
        all,
        place,
        record: all.clouds[0].record(),
        claims: Claims::of(all.commits_of(&place.site.name)),
    };
    for server in case.record.servers.values() {
        case.check_work(server)?;
        case.check_rebuilds(server)?;
    }
    case.check_additions()?;
    case.check_cost_guard()?;
    case.check_registrations()?;
    case.check_the_calm()?;
    let mut calls = case.record.calls.iter();
    calls.try_for_each(|call| {
        require(
            !call.path.ends_with("/metrics") || case.is_for_a_drill(call),
            call.time,
            "unused metric",
            || format!("{} was read", call.path),
        )
    })
}

impl Case<'_> {
    fn check_work(&self, server: &ServerRecord) -> Verdict {
        let name = &server.name;
        if let Some(job) = &server.job_cut_off {
            let removal = Removal::of(self.all, &self.claims, server, job);
            let is_allowed = removal.is_some_and(|it| it.could_not_wait());
            require(is_allowed, job.at, "job", || {
                format!(
                    "{name} was stopped with a job that began at {}",
                    job.began.format("%T")
                )
            })?;
        }
        match server.used_disk_started {
            Some(at) => require(false, at, "clean disk", || {
                format!("{name} was started with a disk that had had a job")
            }),
            None => Ok(()),
        }
    }

    fn check_rebuilds(&self, server: &ServerRecord) -> Verdict {
        let mut names = BTreeSet::new();
        for rebuild in &server.rebuilds {
            let (at, name) = (rebuild.at, &rebuild.name);
            let holds = |is_so, fault: &str| {
                require(is_so, at, "rebuild", || {
                    format!("{name} was rebuilt {fault}")
                })
            };
            holds(names.insert(name), "twice under that name")?;
            let was_ours = |at| server.had_label("tidemark-log", at);
            holds(
                was_ours(at) || was_ours(at - SLOWEST_ANSWER),
                "without Tidemark's labels",
            )?;
            if is_a_drills(name) {
                continue;
            }
            holds(rebuild.was_off, "while it ran")?;
            let gave_that_name = |event: &Event| match event {
                Event::ServerReused {
                    server: it,
                    name: new,
                    ..
                } => (it.id?.0 == server.id && **new == **name).then_some(()),
                _ => None,
            };
            holds(
                self.claims.last(at, gave_that_name).is_some(),
                "under a name that no decision gave it",
            )?;
            let is_registered = self.runs(Hook::BeforeCreate, name).any(|it| {
                it.succeeded
                    .is_some_and(|it| it.timestamp() <= at.timestamp())
            });
            holds(
                is_registered || !self.place.hooks.contains(&Hook::BeforeCreate),
                "without before_create",
            )?;
        }
        Ok(())
    }

    fn check_additions(&self) -> Verdict {
        let mut settings = None;
        for (at, event) in self.claims.all() {
            match (event, settings) {
                (Event::SettingsChanged(change), _) => settings = Some(&change.settings),
                (Event::QueueDecided(decision), Some(settings)) => {
                    self.check_decision(decision, settings, at)?
                }
                (
                    Event::ServerRequested { cause, .. } | Event::ServerReused { cause, .. },
                    Some(settings),
                ) if !matches!(cause, AddCause::Drill | AddCause::Renewal) => {
                    let reused = event.server().and_then(|it| Some(it.id?.0));
                    let size = self
                        .record
                        .servers
                        .values()
                        .filter(|it| reused != Some(it.id))
                        .filter(|it| self.is_at_work(it, at))
                        .count();
                    require(size < settings.max as usize, at, "max", || {
                        format!("it added to {size} servers at work")
                    })?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// It runs, and the log has not given it up.
    fn is_at_work(&self, server: &ServerRecord, at: Instant) -> bool {
        let stays = |event: &Event| match event {
            _ if event.server()?.id?.0 != server.id => None,
            Event::RemovalStarted { .. }
            | Event::ServerFailed { .. }
            | Event::ServerDisowned { .. }
            | Event::StartFailed { .. } => Some(false),
            Event::ServerTakenBack { .. } | Event::ServerReused { .. } => Some(true),
            _ => None,
        };
        server.was_running(at)
            && !is_a_drills(&server.name)
            && self.claims.is_managed_by_id(server.id, at)
            && self.claims.last(at, stays).is_none_or(|it| it.1)
    }

    fn check_decision(
        &self,
        decision: &QueueDecision,
        settings: &Settings,
        at: Instant,
    ) -> Verdict {
        let Some((queue, last)) = settings.queue.as_ref().zip(decision.read.readings.last()) else {
            return require(false, at, "queue", || {
                "it decided with no policy or no reading".into()
            });
        };
        let answered_since = |since: Instant| {
            let answers = self.record.queue_answers.iter();
            answers
                .filter(move |(when, _)| (since..=at).contains(when))
                .map(|(_, total)| *total as f64)
        };
        let (claimed, total) = (last.total.to_f64(), decision.total.to_f64());
        require(
            answered_since(at - OLDEST_READING).any(|it| it == claimed),
            at,
            "queue",
            || format!("it claims a total of {claimed}, which the queue had not answered"),
        )?;
        // The newest answer may be on its way.
        let delay = TimeDelta::seconds(queue.delay.0.into());
        let lower = answered_since(at - delay + OLDEST_READING)
            .filter(|it| *it < total)
            .count();
        require(lower <= 1, at, "delay", || {
            format!("the total was under {total} within the delay")
        })?;
        let size = f64::from(decision.size + decision.granted);
        require(
            size <= (total + f64::from(queue.spare)).max(decision.needed.into()),
            at,
            "queue",
            || format!("it grew to {size} for a total of {total}"),
        )
    }

    /// A rebuild uses no slot.
    fn check_cost_guard(&self) -> Verdict {
        let first = self
            .claims
            .settings(self.all.log.first().map_or(self.all.end, |it| it.0) + TimeDelta::minutes(1));
        let Some(guard) = first.and_then(|it| it.cost_guard) else {
            return Ok(());
        };
        let was_acknowledged = |it: &&ServerRecord| {
            let mut all = self.claims.all();
            all.any(|(_, event)| matches!(event, Event::ServerCreated { info, .. } if info.id.0 == it.id))
        };
        let bought: Vec<Instant> = self
            .record
            .servers
            .values()
            .filter(was_acknowledged)
            .map(|it| it.created)
            .collect();
        let most = guard.servers.of(0) as usize;
        for (&first, &last) in bought.iter().zip(bought.iter().skip(most)) {
            let apart = last - first
                + self.all.clock.gained_while_down(first, last)
                + TimeDelta::minutes(1);
            require(
                apart.num_seconds() > guard.within.0.into()
                    || self.claims.forgotten_at(last) >= first,
                last,
                "cost guard",
                || format!("{} servers since {first}", most + 1),
            )?;
        }
        Ok(())
    }

    /// Each name that `before_create` ran for is a server's at the end, or `after_delete` has cleared it.
    fn check_registrations(&self) -> Verdict {
        if !self.place.hooks.contains(&Hook::AfterDelete) {
            return Ok(());
        }
        let end = self.all.end;
        for run in self
            .all
            .hook_runs
            .iter()
            .filter(|it| it.hook == Hook::BeforeCreate)
        {
            let name = &run.server;
            let is_in_use = self
                .record
                .servers
                .values()
                .any(|it| it.name == *name && exists(it, end));
            let was_handed_over = self.claims.all().any(
                |(_, it)| matches!(it, Event::ServerDisowned { server } if *server.name == **name),
            );
            let is_cleared = self
                .runs(Hook::AfterDelete, name)
                .any(|it| it.started >= run.started);
            require(
                is_in_use || is_cleared || was_handed_over,
                end,
                "hook",
                || format!("{name} went without after_delete"),
            )?;
        }
        Ok(())
    }

    /// The last jobs each get a server at once, and then only the spare ones stay.
    fn check_the_calm(&self) -> Verdict {
        let end = self.all.end;
        let Some((settings, queue)) = self
            .claims
            .settings(end)
            .and_then(|it| Some((it, it.queue.as_ref()?)))
        else {
            return require(false, end, "queue", || {
                "the group has no such policy".into()
            });
        };
        let longest_wait = LONGEST_START + TimeDelta::seconds(queue.delay.0.into());
        let is_kept =
            |it: &&ServerRecord| is_untouchable(it) || self.claims.is_in_maintenance(&it.name, end);
        let living = || self.record.servers.values().filter(|it| exists(it, end));
        // "While one exists, the group creates and removes nothing."
        let is_a_stranger = |it: &ServerRecord| {
            it.labels.contains_key("tidemark-log") && !self.claims.is_managed_by_id(it.id, end)
        };
        let mut troubles = items(&self.all.shown[0]["troubles"]);
        if living().any(is_a_stranger) && troubles.any(|it| it["code"] == "strangers") {
            return Ok(());
        }
        // Servers that the user holds on to may fill `max`.
        if living().filter(is_kept).count() == 0 && !self.claims.was_retired(end) {
            for job in self.record.queued.iter().rev().take(3) {
                require(
                    job.began.is_some_and(|it| it - job.arrived <= longest_wait),
                    job.arrived + longest_wait,
                    "waiting job",
                    || {
                        format!(
                            "the job of {} began at {:?}",
                            job.arrived.format("%T"),
                            job.began
                        )
                    },
                )?;
            }
        }
        let (left, wanted) = (
            living().filter(|it| !is_kept(it)).count(),
            queue.spare.max(settings.min),
        );
        require(left <= wanted as usize, end, "convergence", || {
            format!("{left} servers are left, where {wanted} are wanted")
        })
    }

    fn is_for_a_drill(&self, call: &Call) -> bool {
        let mut drills = self
            .record
            .servers
            .values()
            .filter(|it| is_a_drills(&it.name));
        drills.any(|it| exists(it, call.time) || call.path.contains(&format!("/{}/", it.id)))
    }

    fn runs(&self, hook: Hook, server: &str) -> impl Iterator<Item = &HookRecord> {
        self.all
            .hook_runs
            .iter()
            .filter(move |it| it.hook == hook && it.server == server)
    }
}
