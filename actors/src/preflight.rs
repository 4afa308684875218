//! Checks groups that are new to the log against Hetzner, before anything is recorded or bought.

use std::collections::BTreeMap;

use tidemark_engine::settings::{change, misfits};
use tidemark_engine::{Group, Inventory, Project, State, reconcile};
use tidemark_events::{Commit, Event, GroupName, Mode, Problem, ProjectName, Settings, Span};
use tidemark_hetzner::{Error, Handling};

use crate::blueprint::{Inputs, Lookup, Unresolved};
use crate::budget::{Budget, Purpose};
use crate::daemon::in_group;
use crate::pollers::inventory::{list_balancers, list_servers};
use crate::{Outside, Plan, StartError};

const TRIES: u32 = 3;

/// A group that the log already has is not checked: trouble with it must not stop a restart.
pub async fn preflight(plan: &Plan, state: &State, outside: &Outside) -> Result<(), StartError> {
    check(plan, state, outside, |_, _| false).await
}

/// A running daemon loses nothing by refusing a file, so it also checks names that have changed.
pub(crate) async fn before_reload(plan: &Plan, state: &State, outside: &Outside) -> Result<(), StartError> {
    let names = |it: &Settings| (it.load_balancer.clone(), it.seed.clone(), it.template.clone());
    check(plan, state, outside, |old, new| names(old) != names(new)).await
}

async fn check(
    plan: &Plan,
    state: &State,
    outside: &Outside,
    is_like_new: impl Fn(&Settings, &Settings) -> bool,
) -> Result<(), StartError> {
    let mut problems = Vec::new();
    let mut newcomers: BTreeMap<ProjectName, Vec<Group>> = BTreeMap::new();
    for (name, keys) in &plan.groups {
        let known = state.groups.get(name);
        match change::from_file(known, keys, &plan.project_names()) {
            Err(found) => problems.extend(in_group(name, found)),
            Ok(change) => {
                let group = change.and_then(|event| Group::found(&state.log_id, &unrecorded(name, vec![event])));
                if let Some(group) =
                    group.filter(|new| known.is_none_or(|old| is_like_new(old.settings(), new.settings())))
                {
                    newcomers.entry(group.settings().project.clone()).or_default().push(group);
                }
            }
        }
    }
    for (name, project) in &plan.projects {
        let budget = Budget::start(name, project, &Project::default(), outside, None).map_err(StartError::Token)?;
        let Some(groups) = newcomers.remove(name) else { continue };
        let Some(inventory) = take_inventory(name, &budget, &groups, outside).await? else { continue };
        let known = state
            .groups
            .values()
            .filter(|group| group.settings().project == *name && plan.groups.contains_key(group.name()));
        let mut taken: BTreeMap<u64, GroupName> =
            known.filter_map(|it| Some((it.cloud.balancer.as_ref()?.id, it.name().clone()))).collect();
        for mut group in groups {
            group.apply(&unrecorded(group.name(), reconcile(&group, &inventory, &Default::default())));
            let mut found = examine(&group, &Lookup { outside, budget: &budget, purpose: Purpose::Act }).await;
            if let Some(other) = group.cloud.balancer.as_ref().and_then(|it| taken.insert(it.id, group.name().clone()))
                && other != *group.name()
            {
                found.push(Problem::new(
                    "load_balancer",
                    format!("is already that of the group {other}; each group needs its own"),
                ));
            }
            problems.extend(in_group(group.name(), found));
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(StartError::Settings(problems)) }
}

fn unrecorded(group: &GroupName, events: Vec<Event>) -> Commit {
    Commit { first: 1, at: Default::default(), project: None, group: Some(group.clone()), events }
}

/// `None` if Hetzner is there but having trouble, which the daemon is built to sit out.
async fn take_inventory(
    project: &ProjectName,
    budget: &Budget,
    groups: &[Group],
    outside: &Outside,
) -> Result<Option<Inventory>, StartError> {
    let read = async || {
        let servers = list_servers(budget, Purpose::Act).await?;
        let needed = groups.iter().any(|group| group.settings().load_balancer.is_some());
        let balancers = if needed { list_balancers(budget, Purpose::Act).await? } else { Vec::new() };
        Ok::<_, Error>(Inventory { began: outside.clock.now(), servers, balancers, ..Inventory::default() })
    };
    let mut outcome = read().await;
    for _ in 1..TRIES {
        if outcome.as_ref().is_err_and(|error| error.handling() == Handling::Retry) {
            outside.clock.sleep(Span(1)).await;
            outcome = read().await;
        }
    }
    let Err(error) = outcome else { return Ok(outcome.ok()) };
    match (error.handling(), &error) {
        (Handling::BadToken, _) => Err(StartError::Token(format!(
            "the token of project {project} was rejected ({error}); create a new one in the Hetzner Console"
        ))),
        (Handling::Lasting | Handling::NotFound, _) | (_, Error::Transport(_)) => {
            Err(StartError::Unreachable { project: project.clone(), error })
        }
        _ => {
            tracing::warn!(%project, "new groups start unchecked: {error}");
            Ok(None)
        }
    }
}

async fn examine(group: &Group, lookup: &Lookup<'_>) -> Vec<Problem> {
    if let Some(cause) = &group.cloud.trouble {
        return vec![Problem::new("load_balancer", cause)];
    }
    let is_live = group.settings().mode == Mode::Live;
    let all_misfits = group.cloud.balancer.iter().flat_map(|balancer| misfits(group.settings(), &group.mark, balancer));
    let mut problems: Vec<Problem> = all_misfits.filter(|problem| !problem.field.starts_with("template")).collect();
    // What only going live needs is a warning until then.
    if is_live && let Err(Unresolved::Refused(more)) = lookup.resolve(&Inputs::of(group)).await {
        problems.extend(more);
    }
    problems
}
