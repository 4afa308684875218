//! Checks groups that are new to the log against Hetzner, before anything is recorded or bought.

use std::collections::BTreeMap;

use tidemark_engine::{Group, Inventory, State};
use tidemark_events::{Mode, Problem, ProjectName, Settings};
use tidemark_hetzner::{Error, Handling};
use tidemark_settings::{change, nothing_left_to_wake, shared_balancer, unreadable_metrics};

use crate::inspector::{Inspector, survey, unrecorded};
use crate::{Environment, Plan, StartError};

/// A group that the log already has is not checked, because its problems must not stop a restart.
pub async fn preflight(
    plan: &Plan,
    state: &State,
    environment: &Environment,
) -> Result<(), StartError> {
    check(plan, state, environment, |_, _| false).await
}

/// Also checks a group whose load balancer, seed or template has changed, or that an edit leaves
/// with nothing to wake it. A running daemon loses nothing by refusing a file.
pub(crate) async fn before_reload(
    plan: &Plan,
    state: &State,
    environment: &Environment,
) -> Result<(), StartError> {
    let names = |it: &Settings| {
        (
            it.load_balancer.clone(),
            it.seed.clone(),
            it.template.clone(),
        )
    };
    let wakers = |it: &Settings| (it.min, it.schedules.clone(), it.scale_out.clone());
    let minute = environment.clock.now().minute();
    check(plan, state, environment, |old, new| {
        let has_counted_on_a_passed_schedule = [true, false]
            .into_iter()
            .any(|counts_requests| nothing_left_to_wake(new, counts_requests, minute).is_some());
        names(old) != names(new) || (wakers(old) != wakers(new) && has_counted_on_a_passed_schedule)
    })
    .await
}

async fn check(
    plan: &Plan,
    state: &State,
    environment: &Environment,
    is_like_new: impl Fn(&Settings, &Settings) -> bool,
) -> Result<(), StartError> {
    let environment = &environment.with_file(plan, state);
    let mut problems = Vec::new();
    let mut newcomers: BTreeMap<ProjectName, Vec<Group>> = BTreeMap::new();
    for (name, keys) in &plan.groups {
        let known = state.groups.get(name);
        match change::from_file(known, keys, &plan.project_names()) {
            Err(found) => problems.extend(found.into_iter().map(|it| it.in_group(name))),
            Ok(change) => {
                let group = change.and_then(|event| {
                    let events = [event].into_iter().chain(plan.hooks_change(name, None));
                    Group::found(&state.log_id, &unrecorded(name, state.at, events.collect()))
                });
                if let Some(group) = group.filter(|new| {
                    known.is_none_or(|old| is_like_new(old.settings(), new.settings()))
                }) {
                    newcomers
                        .entry(group.settings().project.clone())
                        .or_default()
                        .push(group);
                }
            }
        }
    }
    for (name, project) in &plan.projects {
        let inspector = Inspector::start(name, project, environment).map_err(StartError::Token)?;
        let Some(groups) = newcomers.remove(name) else {
            continue;
        };
        let Some(inventory) = take_inventory(name, &inspector, &groups).await? else {
            continue;
        };
        let known = state.groups.values().filter(|group| {
            group.settings().project == *name && plan.groups.contains_key(group.name())
        });
        let mut earlier: Vec<Group> = known.cloned().collect();
        for mut group in groups {
            survey(&mut group, &inventory);
            let stuck = |it: &Group| {
                let counts_requests = it.setup().counts_requests();
                nothing_left_to_wake(it.settings(), counts_requests, inventory.began.minute())
            };
            // A schedule that passed while it was in force is no reason to refuse the file.
            let was_stuck = state.groups.get(group.name()).and_then(stuck).is_some();
            let found = examine(&group, &inspector)
                .await
                .into_iter()
                .chain(stuck(&group).filter(|_| !was_stuck))
                .chain(shared_balancer(&group, &earlier));
            problems.extend(found.map(|it| it.in_group(group.name())));
            earlier.retain(|it| it.name() != group.name());
            earlier.push(group);
        }
    }
    if problems.is_empty() {
        Ok(())
    } else {
        Err(StartError::Settings(problems))
    }
}

/// `None` if Hetzner answers with a temporary error, which the daemon is built to wait out.
async fn take_inventory(
    project: &ProjectName,
    inspector: &Inspector,
    groups: &[Group],
) -> Result<Option<Inventory>, StartError> {
    let outcome = inspector
        .inventory(
            groups
                .iter()
                .any(|group| group.settings().load_balancer.is_some()),
        )
        .await;
    let Err(error) = outcome else {
        return Ok(outcome.ok());
    };
    match (error.handling(), &error) {
        (Handling::BadToken, _) => Err(StartError::Token(format!(
            "the token of project {project} was rejected ({error}); create a new one in the \
             Hetzner Console"
        ))),
        (Handling::Lasting | Handling::NotFound, _) | (_, Error::Transport(_)) => {
            Err(StartError::Unreachable {
                project: project.clone(),
                error,
            })
        }
        _ => {
            tracing::warn!(%project, "new groups start unchecked: {error}");
            Ok(None)
        }
    }
}

async fn examine(group: &Group, inspector: &Inspector) -> Vec<Problem> {
    if let Some(cause) = &group.episodes.inventory_error {
        return vec![Problem::new("load_balancer", cause)];
    }
    let is_live = group.settings().mode == Mode::Live;
    let mut problems: Vec<_> = group
        .setup()
        .balancer
        .iter()
        .flat_map(|it| unreadable_metrics(group.settings(), it))
        .collect();
    // Only a live group is refused for its template. Until it is live, the problem is a warning.
    if is_live && let Ok(Err(more)) = inspector.blueprint(group).await {
        problems.extend(more);
    }
    problems
}
