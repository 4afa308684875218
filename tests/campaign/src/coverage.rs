//! How often each fault, trouble, event type and step of a server's life occurred.

use std::collections::BTreeMap;
use std::fmt;

use strum::{VariantArray, VariantNames};
use tidemark_engine::State;
use tidemark_engine::server::{StageName, TRANSITIONS};
use tidemark_events::{Commit, Event, ServerName};
use tidemark_query::verify::Verification;
use tidemark_sim::cloud::{Effect, QueryFault};
use tidemark_sim::rehearsal::CrashSwitch;

use super::Violation;
use super::fault_log::Instant;
use super::faults::{ERRORS, FaultKind, KNOWN};
use super::watch::Look;

/// The transitions that no fault of the campaign brings about often enough to count on.
const RARE: &[(StageName, StageName)] = &[
    (StageName::Finished, StageName::Healthy),
    (StageName::Finished, StageName::Unhealthy),
    (StageName::StartFailed, StageName::Healthy),
    (StageName::StartFailed, StageName::Finished),
    (StageName::Chosen, StageName::Preparing),
    (StageName::Rebuilding, StageName::Finished),
];

const ONLY_IN_OLD_LOGS: [&str; 1] = ["firewalls_unpinned"];

/// The troubles that only one kind of fault can cause, which shows that it struck home.
const TROUBLES: [&str; 17] = [
    "job_running",
    "metrics_late",
    "busy_unknown",
    "firewall_restored",
    "hook_failing",
    "placement_groups_full",
    "selector_lagging",
    "another_controller",
    "budget_spent",
    "clock_skew",
    "file_conflict",
    "image_rolled_back",
    "not_in_file",
    "not_ready",
    "overloaded",
    "placement",
    "reload_failed",
];

#[derive(Default)]
pub struct Coverage(BTreeMap<(&'static str, String), u64>);

impl Coverage {
    pub(super) fn note(&mut self, section: &'static str, name: impl Into<String>) {
        self.count(section, name, 1);
    }

    pub(super) fn count(&mut self, section: &'static str, name: impl Into<String>, times: u64) {
        *self.0.entry((section, name.into())).or_default() += times;
    }

    pub fn add(&mut self, other: Self) {
        other
            .0
            .into_iter()
            .for_each(|(key, count)| *self.0.entry(key).or_default() += count);
    }

    pub(super) fn note_troubles<'a>(&mut self, looks: impl Iterator<Item = &'a Look>) {
        let mut minutes = BTreeMap::<&str, u64>::new();
        for kind in looks.flat_map(|look| &look.troubles) {
            *minutes.entry(kind.into()).or_default() += 1;
        }
        for (code, minutes) in minutes {
            self.count("trouble", code, minutes);
        }
    }

    /// Folds the log again, which also recomputes every decision.
    pub(super) fn replay(&mut self, log: &[(Instant, Commit)]) -> Result<(), Violation> {
        let (mut state, mut verification) = (State::default(), Verification::default());
        let mut kinds = BTreeMap::<&str, u64>::new();
        for (at, commit) in log {
            verification.check(&state, commit);
            if verification.mismatched > 0 {
                return Err(Violation::new(
                    *at,
                    "replay",
                    format!("event {} cannot be recomputed", commit.first),
                ));
            }
            let mut before = stages(&state, commit);
            for event in &commit.events {
                // A reused server goes on under a new name.
                if let Event::ServerReused { server, name, .. } = event
                    && let Some(stage) = before.remove(&server.name)
                {
                    before.insert(name.clone(), stage);
                }
            }
            state.apply(commit);
            for (name, to) in stages(&state, commit) {
                if let Some(from) = before.get(&name).filter(|from| **from != to) {
                    self.note("transition", format!("{from} -> {to}"));
                }
            }
            for event in &commit.events {
                *kinds.entry(event.kind()).or_default() += 1;
            }
        }
        for (kind, times) in kinds {
            self.count("event", kind, times);
        }
        Ok(())
    }

    /// What should have occurred and never did.
    pub fn gaps(&self) -> Vec<String> {
        let errors = ERRORS
            .iter()
            .flat_map(|(_, code)| [format!("{code} before"), format!("{code} after")]);
        let errors = errors.filter(|it| {
            !it.ends_with("defined before") && !it.ends_with("target_not_found before")
        });
        let kinds = FaultKind::VARIANTS
            .iter()
            .map(|kind| <&str>::from(kind).to_owned());
        let begun = kinds
            .chain(KNOWN.map(|fault| fault.to_string()))
            .map(|name| ("fault", name));
        let effects = Effect::VARIANTS
            .iter()
            .chain(CrashSwitch::KINDS)
            .copied()
            .chain(QueryFault::VARIANTS.iter().map(<&str>::from))
            .map(str::to_owned);
        let faults = begun.chain(errors.chain(effects).map(|name| ("hit", name)));
        let events = Event::kinds()
            .iter()
            .filter(|kind| !ONLY_IN_OLD_LOGS.contains(kind))
            .map(|kind| ("event", (*kind).to_owned()));
        let mut steps = Vec::new();
        for (from, to) in TRANSITIONS {
            for from in *from {
                let usual = to.iter().filter(|to| !RARE.contains(&(*from, **to)));
                steps.extend(usual.map(|to| ("transition", format!("{from} -> {to}"))));
            }
        }
        let troubles = TROUBLES.map(|code| ("trouble", code.to_owned()));
        let lacking = faults
            .chain(troubles)
            .chain(events)
            .chain(steps)
            .filter(|key| !self.0.contains_key(key));
        lacking
            .map(|(section, name)| format!("{section} {name}"))
            .collect()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|((section, name), count)| writeln!(f, "{count:>10}  {section} {name}"))
    }
}

fn stages(state: &State, commit: &Commit) -> BTreeMap<ServerName, StageName> {
    let group = commit
        .group
        .as_ref()
        .and_then(|name| state.groups.get(name));
    group
        .iter()
        .flat_map(|group| group.managed())
        .filter_map(|member| Some((member.name.clone(), member.stage_name()?)))
        .collect()
}
