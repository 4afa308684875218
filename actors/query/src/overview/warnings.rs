//! Conditions that need a person. Each code has a row in the manual's page on warnings.

use crate::words;
use serde::Serialize;
use tidemark_engine::rules::brake::Outage;
use tidemark_engine::rules::ownership;
use tidemark_engine::rules::schedule::upcoming;
use tidemark_engine::{Group, Member, Project, next_step};
use tidemark_events::{Event, Mode, Start};
use tidemark_settings::misfits;
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Notice {
    pub code: &'static str,
    pub text: String,
}

pub(super) fn of(group: &Group, project: &Project) -> Vec<Notice> {
    let mut notices = Vec::new();
    let mut warn = |code, text: String| notices.push(Notice { code, text });
    let cloud = &group.cloud;
    if let Some(cause) = &project.token_trouble {
        warn(
            "token",
            words::sentence(&Event::TokenRejected {
                cause: cause.clone(),
            }),
        );
    }
    if let Some(cause) = group.memory.skipping {
        warn(
            "not_deciding",
            format!("the group decides nothing: {}", words::skip(cause)),
        );
    }
    if let Some(cause) = &cloud.inventory_error {
        warn(
            "inventory",
            words::sentence(&Event::InventoryMissed {
                cause: cause.clone(),
            }),
        );
    }
    if project.stretched {
        let interval = words::counted(project.interval_minutes, "minute");
        warn(
            "polling_stretched",
            format!(
                "polling is stretched to fit the API budget: server metrics are read every {interval}"
            ),
        );
    }
    if group.config.file_keys.is_none() {
        warn(
            "not_in_file",
            "the group is no longer in the configuration file; its servers stay".into(),
        );
    }
    if !cloud.strangers.is_empty() {
        warn("strangers", strangers(group));
    }
    if group.is_braked() {
        let Outage {
            unhealthy,
            in_service: servers,
        } = Outage::of(group);
        warn(
            "brake",
            words::sentence(&Event::BrakeEngaged { unhealthy, servers }),
        );
    }
    for schedule in group
        .settings()
        .schedules
        .iter()
        .filter(|it| upcoming(it, group.at.minute()).is_none())
    {
        if let Start::At(date) = schedule.start {
            warn(
                "schedule_passed",
                format!(
                    "the schedule of {} has passed, and can be removed",
                    date.minute()
                ),
            );
        }
    }
    if cloud.seed_lost {
        let text = match &cloud.seed {
            Some(seed) => format!(
                "the seed {} cannot be found; its last known values stay in use",
                seed.name
            ),
            None => format!(
                "the project has no server {:?}; correct seed",
                group.settings().seed.as_deref().unwrap_or_default()
            ),
        };
        warn("seed_lost", text);
    }
    for name in cloud
        .blueprint
        .iter()
        .flat_map(|blueprint| &blueprint.unlisted_types)
    {
        warn(
            "settings",
            format!("template: Hetzner lists no server type \"{name}\", so it is passed over"),
        );
    }
    let misfits = cloud
        .balancer
        .iter()
        .flat_map(|balancer| misfits(group.settings(), &group.owner, balancer));
    for problem in misfits
        .filter(|it| !cloud.template_problems.contains(it))
        .chain(cloud.template_problems.clone())
    {
        warn("settings", problem.to_string());
    }
    for (code, text) in group
        .members
        .iter()
        .filter_map(|member| of_server(group, member))
    {
        warn(code, text);
    }
    notices
}

fn strangers(group: &Group) -> String {
    let strangers = &group.cloud.strangers;
    let names = words::list(strangers.iter().map(|it| &it.info.name), "and");
    let cause = if strangers.iter().all(|it| it.same_log) {
        "with this log's id but no request in it: a copy of a managed server, or a log restored from a backup"
    } else {
        "with another log's id: a second Tidemark, or a lost data folder"
    };
    let name = group.name();
    format!(
        "{names}: labelled for this group {cause}. Nothing is created or removed until that ends or you run `tidemark adopt {name}`"
    )
}

fn of_server(group: &Group, member: &Member) -> Option<(&'static str, String)> {
    let name = &member.name;
    let managed = member.managed.as_ref();
    // A step that is no longer tried must not hide the reason for that.
    let wanted = next_step(group, member, group.at).map(|due| due.step);
    if let Some(step_failure) = managed
        .and_then(|managed| managed.step_failure.as_ref())
        .filter(|step_failure| Some(step_failure.step) == wanted)
    {
        let tries = words::counted(step_failure.failures, "time");
        return Some((
            "step_failing",
            format!(
                "the {} step for {name} has failed {tries}: {}",
                step_failure.step, step_failure.message
            ),
        ));
    }
    let acts = group.settings().mode != Mode::Observe;
    match ownership::obstacle(group, member)
        .filter(|_| acts && managed.is_some_and(|managed| !managed.unclaimed))
    {
        Some(obstacle) => Some((
            obstacle.into(),
            format!("{name} {}", words::obstacle(obstacle)),
        )),
        None => member.has_failed().then(|| {
            (
                "server_failed",
                format!(
                    "{name} has failed; it is no capacity, but counts toward max while it stays"
                ),
            )
        }),
    }
}
