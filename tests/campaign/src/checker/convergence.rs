//! The end of the calm: nothing is lost, and nothing is stuck.
//!
//! The overview excuses nothing here. Each cause for standing still is found in the cloud, and the
//! overview must then name it.

use chrono::TimeDelta;
use serde_json::Value;
use tidemark_events::{Event, Mode, RemoveCause, Settings};
use tidemark_sim::cloud::ServerRecord;

use super::causes::is_overloaded;
use super::roster::Read;
use super::{Case, Verdict, Violation, exists, is_seed, require, size};
use crate::fault_log::Instant;
use crate::watch::is_untouchable;

/// A paid hour and a drain.
pub(super) const LONGEST_LEAVE: TimeDelta = TimeDelta::minutes(70);

/// A group after the calm.
pub(super) struct End<'a> {
    pub case: &'a Case<'a>,
    pub settings: &'a Settings,
    pub last_read: &'a Read,
    pub shown: &'a Value,
}

pub(super) fn check(case: &Case<'_>) -> Verdict {
    let at = case.all.end;
    if !case.all.plan.groups.contains_key(&case.name().into()) {
        // A group with no server to model new ones on is refused.
        let has_seed =
            case.place.is_worker || case.servers().any(|it| is_seed(it) && exists(it, at));
        return require(!has_seed, at, "file", || "it could not be put back".into());
    }
    let (Some(settings), Some(last_read)) = (case.claims.settings(at), case.roster.reads.last())
    else {
        let text = "the group has no settings or no inventory".into();
        return Err(Violation::new(at, "not deciding", text));
    };
    let shown = items(&case.all.shown).find(|it| it["name"] == case.name());
    let end = End {
        case,
        settings,
        last_read,
        shown: shown.unwrap_or(&Value::Null),
    };
    check_each_minute(case)?;
    end.check_overview()?;
    if end.has_unknown_servers() {
        // Another controller may be at work, so the group creates and removes nothing.
        return Ok(());
    }
    if settings.mode != Mode::Live {
        // The calm sets every group to live, and only the end of a retirement undoes that.
        return require(case.claims.was_retired(at), at, "mode", || {
            format!("it is in {} mode", settings.mode)
        });
    }
    end.check_servers()?;
    end.check_orders()?;
    size::check(&end)
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Each of the last 60 whole minutes has one decision, and a read of the inventory.
fn check_each_minute(case: &Case<'_>) -> Verdict {
    let (end, roster) = (case.all.end, &case.roster);
    let last = case.all.clock.time(end).timestamp() / 60;
    for minute in last - 60..last {
        let decisions = roster
            .decisions
            .iter()
            .filter(|it| it.at > end - LONGEST_LEAVE);
        let decisions = decisions.filter(|it| it.decision.minute.0 == minute);
        let decisions = decisions.count();
        let is_read = roster.reads.iter().any(|it| it.minute.0 == minute);
        require(decisions == 1 && is_read, end, "not deciding", || {
            let age = last - minute;
            format!("{age} minutes ago: {decisions} decisions; inventory read: {is_read}")
        })?;
    }
    Ok(())
}

impl End<'_> {
    fn check_overview(&self) -> Verdict {
        let (at, warnings) = (self.case.all.end, &self.shown["warnings"]);
        require(
            !self.warns("step_failing") || self.has_too_many_targets() || self.keeps_a_misfit(),
            at,
            "stuck",
            || format!("a step still fails: {warnings}"),
        )?;
        require(!self.warns("another_controller"), at, "twin", || {
            "it still suspects one".into()
        })?;
        let has_unknown = self.has_unknown_servers();
        require(self.warns("strangers") == has_unknown, at, "orphan", || {
            format!("labelled servers that are not in the log: {has_unknown}; {warnings}")
        })?;
        let ailing = self.last_read.ailing();
        require(
            !self.warns("brake") || self.last_read.may_brake(),
            at,
            "brake",
            || format!("it is still on, with {ailing} servers ailing"),
        )?;
        for listed in items(&self.shown["servers"]) {
            let is_real = self.living().any(|server| listed["name"] == *server.name);
            // A request that was made before the unknown server came waits with everything else.
            let is_new = self.case.claims.between(at - TimeDelta::minutes(1), at).any(|event| matches!(event, Event::ServerRequested { server, .. } if listed["name"] == *server.name));
            let is_waiting = (has_unknown || is_new) && listed["id"].is_null();
            require(is_real || is_waiting, at, "ghost", || {
                format!("{} does not exist", listed["name"])
            })?;
        }
        let (claimed, counted) = (&self.shown["counted"], &self.last_read.counted);
        // A removal may have begun since the last read, and a warm-up may have ended.
        let since = self
            .case
            .claims
            .between(self.last_read.at - TimeDelta::seconds(1), at);
        let removed = since
            .filter(|it| matches!(it, Event::RemovalStarted { .. }))
            .count();
        let mut range =
            counted.surely.len().saturating_sub(removed)..=self.last_read.healthy.possibly.len();
        require(range.any(|it| *claimed == it), at, "counted", || {
            format!("the overview counts {claimed}, and the cloud's answers give {counted:?}")
        })
    }

    fn check_servers(&self) -> Verdict {
        let (case, at) = (self.case, self.case.all.end);
        let warnings = self.shown["warnings"].to_string();
        for server in self.managed() {
            let name = &server.name;
            let is_named = [' ', ':', ',']
                .iter()
                .any(|next| warnings.contains(&format!("{name}{next}")));
            let is_well = match case.claims.leaving_since(name, at) {
                Some(since) => {
                    at - self.free_since(server, since) < LONGEST_LEAVE + self.wait_for_jobs()
                }
                None => {
                    self.serves(server)
                        || self.is_within_deadlines(server)
                        || (self.settings.ephemeral && self.served_lately(server))
                }
            };
            let is_held = (is_named && (is_untouchable(server) || self.cannot_join(server)))
                || self.is_in_maintenance(server)
                || self.is_braked()
                || self.is_overloaded(server);
            require(is_well || is_held, at, "stuck", || {
                format!("{name} neither serves nor leaves; warnings: {warnings}")
            })?;
        }
        Ok(())
    }

    fn check_orders(&self) -> Verdict {
        // `replace` and `retire` go on under the brake.
        let is_braked = self.is_braked() && self.open_orders().all(|it| it["order"] == "scale");
        let is_held = is_braked || size::is_capped(self) || self.managed().any(is_untouchable);
        require(
            !self.has_open_order() || is_held,
            self.case.all.end,
            "order stuck",
            || self.shown["orders"].to_string(),
        )
    }

    /// `adopt` can give a group more servers than its load balancer takes.
    fn has_too_many_targets(&self) -> bool {
        let site = &self.case.place.site;
        let mut names = self.managed().map(|it| &it.name);
        self.case.cloud.targets(&site.name).len() >= site.max_targets
            && names.any(|name| self.case.claims.was_adopted(name))
    }

    /// An adopted server that the load balancer has never taken, and that the user keeps in maintenance.
    fn keeps_a_misfit(&self) -> bool {
        let claims = &self.case.claims;
        self.managed().any(|it| {
            claims.was_adopted(&it.name)
                && it.attachments.is_empty()
                && claims.is_in_maintenance(&it.name, self.case.all.end)
        })
    }

    /// An adopted server may also lack the address by which a selector would take it in.
    fn cannot_join(&self, server: &ServerRecord) -> bool {
        let was_never_selected = self.case.claims.was_adopted(&server.name)
            && server.attachments.is_empty()
            && self.warns("selector_lagging");
        was_never_selected || self.has_too_many_targets()
    }

    /// Its hook and its jobs may each take a window.
    fn wait_for_jobs(&self) -> TimeDelta {
        let window = TimeDelta::seconds(self.settings.drain_window.0.into());
        window * 2 * i32::from(self.case.place.has_busy())
    }

    /// A scale-in or an exchange waits for a job without limit.
    fn free_since(&self, server: &ServerRecord, leaving_since: Instant) -> Instant {
        let is_for_scale_in = |event: &Event| match event {
            Event::RemovalStarted { server: it, cause } if *it.name == *server.name => Some(
                matches!(cause, RemoveCause::ScaleIn | RemoveCause::Exchanged),
            ),
            _ => None,
        };
        let removal = self.case.claims.last(self.case.all.end, is_for_scale_in);
        let last_job = server
            .jobs
            .last()
            .filter(|_| removal.is_some_and(|it| it.1));
        leaving_since.max(last_job.and_then(|it| it.until).unwrap_or(leaving_since))
    }

    fn warns(&self, code: &str) -> bool {
        items(&self.shown["warnings"]).any(|it| it["code"] == code)
    }

    fn living(&self) -> impl Iterator<Item = &ServerRecord> {
        let servers = self.case.servers();
        servers.filter(|server| exists(server, self.case.all.end))
    }

    fn is_managed(&self, server: &ServerRecord) -> bool {
        self.case.claims.is_managed(&server.name, self.case.all.end)
    }

    pub fn managed(&self) -> impl Iterator<Item = &ServerRecord> {
        self.living().filter(|server| self.is_managed(server))
    }

    fn has_unknown_servers(&self) -> bool {
        self.living()
            .any(|it| it.labels.contains_key("tidemark-log") && !self.is_managed(it))
    }

    fn serves(&self, server: &ServerRecord) -> bool {
        self.last_read.healthy.possibly.contains(&server.id)
    }

    /// An ephemeral server may have finished since.
    fn served_lately(&self, server: &ServerRecord) -> bool {
        let mut reads = self.case.roster.reads.iter().rev().take(2);
        reads.any(|it| it.running.possibly.contains(&server.id))
    }

    /// The readiness deadline, and the time that healing waits.
    fn is_within_deadlines(&self, server: &ServerRecord) -> bool {
        let at = self.case.all.end;
        let taken_back = self.case.claims.last(at, |event| match event {
            Event::ServerTakenBack { server: it, .. } => (*it.name == *server.name).then_some(()),
            _ => None,
        });
        let reads = &self.case.roster.reads;
        let healthy = reads
            .iter()
            .rfind(|it| it.healthy.possibly.contains(&server.id));
        let since = taken_back.map_or(server.created, |(at, ())| at);
        // Deadlines are counted at reads, and acted on at the next decision.
        let is_within = |since, seconds: u32| {
            at - since < TimeDelta::seconds(seconds.into()) + TimeDelta::minutes(3)
        };
        is_within(since, self.settings.readiness_deadline.0)
            || healthy.is_some_and(|read| is_within(read.at, self.settings.heal_after.0))
    }

    /// It is healed only once others serve.
    fn is_overloaded(&self, server: &ServerRecord) -> bool {
        self.warns("overloaded") && is_overloaded(self.case, self.last_read, server.id)
    }

    fn is_in_maintenance(&self, server: &ServerRecord) -> bool {
        self.case
            .claims
            .is_in_maintenance(&server.name, self.case.all.end)
    }

    /// `check_overview` has held the warning against the cloud.
    pub fn is_braked(&self) -> bool {
        self.warns("brake")
    }

    /// `check_orders` allows one only where the cloud shows what holds it up.
    pub fn has_open_order(&self) -> bool {
        self.open_orders().next().is_some()
    }

    fn open_orders(&self) -> impl Iterator<Item = &Value> {
        items(&self.shown["orders"]).filter(|order| order["progress"] == "under_way")
    }

    /// For long enough that a read has shown it and a decision has followed, however answers lag.
    fn is_idle(&self, server: &ServerRecord) -> bool {
        let since = self.case.all.end - TimeDelta::minutes(4);
        server.jobs.last().is_none_or(|it| it.until < Some(since))
    }

    /// Whether a scale-in has a server to take.
    pub fn has_spare(&self) -> bool {
        self.managed().any(|server| {
            self.last_read.counted.surely.contains(&server.id)
                && self.is_idle(server)
                && !is_untouchable(server)
                && !self.is_in_maintenance(server)
        })
    }
}
