//! The rules for a group behind the user's own proxy.

use chrono::TimeDelta;
use tidemark_events::{Event, Hook, Mode, RemoveCause};
use tidemark_sim::cloud::{Record, ServerRecord};
use tidemark_sim::rehearsal::HookRecord;

use super::claims::Claims;
use super::convergence::{LONGEST_LEAVE, items};
use super::{Evidence, Verdict, exists, is_start, releases, require};
use crate::fault_log::Instant;
use crate::watch::is_untouchable;
use crate::world::Place;

/// What a server that has finished its work gets after it leaves the proxy.
const LAST_REQUESTS: TimeDelta = TimeDelta::seconds(10);
const RUN_TIME: TimeDelta = TimeDelta::seconds(8);
/// Deadlines are stopped at a read of the inventory.
const UNTIL_DEADLINES_STOP: TimeDelta = TimeDelta::minutes(4);

pub(super) struct Case<'a> {
    pub all: &'a Evidence<'a>,
    pub place: &'a Place,
    pub record: &'a Record,
    pub claims: Claims<'a>,
}

pub(super) fn check(all: &Evidence<'_>, place: &Place) -> Verdict {
    let case = Case {
        all,
        place,
        record: all.clouds[0].record(),
        claims: Claims::of(all.commits_of(&place.site.name)),
    };
    case.check_stops()?;
    case.check_runs()?;
    case.check_deadlines()?;
    releases::check(&case)?;
    case.check_the_calm()
}

impl Case<'_> {
    /// No server is stopped while the proxy has it, or before its drain is over.
    fn check_stops(&self) -> Verdict {
        let stops = self
            .record
            .calls
            .iter()
            .filter(|it| it.method == "DELETE" || it.path.ends_with("/shutdown"));
        for call in stops {
            let id = call.path.split('/').nth(3).and_then(|it| it.parse().ok());
            let (at, Some(server)) = (call.time, id.and_then(|id| self.record.servers.get(&id)))
            else {
                continue;
            };
            require(
                !server.own || self.claims.was_adopted(&server.name),
                at,
                "not ours",
                || format!("{} was stopped", server.name),
            )?;
            let Some(last) = server.in_proxy.iter().rfind(|it| it.from <= at) else {
                continue;
            };
            let window = self.claims.settings(at).map_or(0, |it| it.drain_window.0);
            let needed = if server.drain_called.is_some() {
                LAST_REQUESTS
            } else {
                TimeDelta::seconds(window.into())
            };
            let left = last.until.unwrap_or(at).min(at);
            let waited =
                at - left + self.all.clock.gained_while_down(left, at) + TimeDelta::seconds(1);
            require(!last.contains(at) && waited >= needed, at, "drain", || {
                format!(
                    "{} was stopped {} s after it left the proxy",
                    server.name,
                    (at - left).num_seconds()
                )
            })?;
        }
        Ok(())
    }

    fn check_runs(&self) -> Verdict {
        let runs: Vec<&HookRecord> = self
            .all
            .hook_runs
            .iter()
            .filter(|it| it.hook == Hook::Route)
            .collect();
        for (earlier, run) in runs.iter().zip(runs.iter().skip(1)) {
            let at = run.started;
            let has_restarted = || {
                self.all
                    .log
                    .iter()
                    .any(|(time, commit)| (earlier.started..=at).contains(time) && is_start(commit))
            };
            require(
                at - earlier.started >= RUN_TIME || has_restarted(),
                at,
                "route",
                || "two runs overlap".into(),
            )?;
            let mut dropped = earlier
                .listed
                .iter()
                .filter(|_| run.listed.is_empty())
                .filter_map(|id| self.record.servers.get(id));
            require(
                !dropped.any(|it| self.stays(it, at)),
                at,
                "empty list",
                || "it was given no server, although it has some".into(),
            )?;
        }
        Ok(())
    }

    /// It exists, and is in the group with no removal begun.
    pub fn stays(&self, server: &ServerRecord, at: Instant) -> bool {
        let is_in_the_group = match self.claims.is_managed_by_id(server.id, at) {
            true => {
                self.claims.leaving_since(&server.name, at).is_none()
                    && !self.was_just_taken_back(server, at)
            }
            false => server.had_label("role", at),
        };
        exists(server, at) && is_in_the_group
    }

    /// It has yet to be listed again.
    fn was_just_taken_back(&self, server: &ServerRecord, at: Instant) -> bool {
        let last = self.claims.last(at, |event| match event {
            _ if event.server()?.id?.0 != server.id => None,
            Event::ServerTakenBack { .. } | Event::ServerListed { .. } => Some(true),
            Event::ServerAttached { .. } => Some(false),
            _ => None,
        });
        last.is_some_and(|it| it.1)
    }

    fn check_deadlines(&self) -> Verdict {
        let mut failing_since = None;
        for (at, event) in self.claims.all() {
            match event {
                Event::RouteFailed { .. } => _ = failing_since.get_or_insert(at),
                Event::RouteApplied { .. } => failing_since = None,
                Event::RemovalStarted {
                    server,
                    cause: RemoveCause::NotReady | RemoveCause::ScaleIn,
                } => require(
                    failing_since.is_none_or(|it| at - it < UNTIL_DEADLINES_STOP),
                    at,
                    "route",
                    || format!("{server} was given up while the hook fails"),
                )?,
                _ => {}
            }
        }
        Ok(())
    }

    /// The proxy has the servers that serve and no other, and nothing is left half done.
    fn check_the_calm(&self) -> Verdict {
        let (end, shown) = (self.all.end, &self.all.shown[0]);
        let Some(settings) = self.claims.settings(end).filter(|it| it.mode == Mode::Live) else {
            return require(self.claims.was_retired(end), end, "mode", || {
                "it is not live".into()
            });
        };
        let warns = |code: &str| items(&shown["troubles"]).any(|it| it["code"] == code);
        require(!warns("route_failing"), end, "route", || {
            "it is still said to fail".into()
        })?;
        let in_proxy = self.all.clouds[0]
            .proxy(&self.place.site.name)
            .unwrap_or_default();
        for listed in items(&shown["servers"]).filter(|it| it["phase"] == "serving") {
            require(
                listed["id"]
                    .as_u64()
                    .is_some_and(|id| in_proxy.contains(&id)),
                end,
                "route",
                || {
                    format!(
                        "{} is said to serve, and is not in the proxy",
                        listed["name"]
                    )
                },
            )?;
        }
        let living: Vec<&ServerRecord> = self
            .record
            .servers
            .values()
            .filter(|it| exists(it, end))
            .collect();
        let is_kept = |it: &&ServerRecord| {
            self.claims.is_managed_by_id(it.id, end)
                && (is_untouchable(it) || self.claims.is_in_maintenance(&it.name, end))
        };
        let is_sick = |it: &&ServerRecord| {
            it.releases
                .last()
                .is_some_and(|(_, release)| release.starts_with("bad"))
        };
        if living.iter().any(is_kept)
            || living.iter().any(is_sick)
            || warns("strangers")
            || warns("brake")
        {
            return Ok(());
        }
        for server in &living {
            let leaving_since = self.claims.leaving_since(&server.name, end);
            require(
                leaving_since.is_none_or(|it| end - it < LONGEST_LEAVE),
                end,
                "stuck",
                || format!("{} has not left", server.name),
            )?;
        }
        let is_held_back = warns("held_back");
        let is_open = items(&shown["orders"]).any(|it| it["progress"] == "under_way");
        require(!is_open || is_held_back, end, "order stuck", || {
            shown["orders"].to_string()
        })?;
        let size = living
            .iter()
            .filter(|it| self.claims.leaving_since(&it.name, end).is_none())
            .count();
        require(
            size >= settings.min as usize || is_held_back || self.has_a_bad_release(),
            end,
            "too small",
            || format!("it has {size} servers"),
        )
    }

    /// One that was not watched for long enough stays in force, and its servers keep failing.
    fn has_a_bad_release(&self) -> bool {
        releases::in_force(self, self.all.end).is_some_and(|it| it.starts_with("bad"))
    }
}
