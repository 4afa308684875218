//! The tests of one project: its token and its budget, then each of its groups.

use tidemark_actors::inspector::{self, Inspector};
use tidemark_actors::{Environment, ProjectPlan};
use tidemark_engine::Group;
use tidemark_engine::load::polling::{Intervals, Sources};
use tidemark_events::ProjectName;
use tidemark_query::words::counted;

use super::findings::{Findings, Outcome};
use super::group;
use crate::cli::survey;

pub(super) async fn check(
    found: &mut Findings,
    name: &ProjectName,
    plan: &ProjectPlan,
    mut groups: Vec<Group>,
    environment: &Environment,
) {
    let inspector = match Inspector::start(name, plan, environment) {
        Ok(inspector) => inspector,
        Err(why) => return found.add(name, "token", Outcome::Failed, why),
    };
    let inventory = match inspector.inventory(true).await {
        Ok(inventory) => inventory,
        Err(error) => {
            return found.add(
                name,
                "token",
                Outcome::Failed,
                format!("{error}; {}", survey::remedy(&error)),
            );
        }
    };
    let seen = format!(
        "{} and {}",
        counted(inventory.servers.len(), "server"),
        counted(inventory.balancers.len(), "load balancer")
    );
    found.add(
        name,
        "token",
        Outcome::Passed,
        format!("it sees {seen}; write access is not tested until the first create"),
    );

    if let Some(level) = inspector.level().await {
        let mut sources = Sources {
            other_calls: 3,
            ..Sources::default()
        };
        for group in groups.iter() {
            sources.add(group.setup(), group.settings().max);
        }
        let interval = Intervals::fitting(sources, level.limit);
        let (left, every) = (
            format!(
                "{} of {} calls an hour are left",
                level.remaining, level.limit
            ),
            counted(interval.servers, "minute"),
        );
        let (outcome, text) = match () {
            () if level.remaining <= plan.reserve => (
                Outcome::Failed,
                format!(
                    "{left}, within the reserve of {}; find the tool that spends them",
                    plan.reserve
                ),
            ),
            () if interval.stretched => (
                Outcome::Warned,
                format!(
                    "{left}; at max, CPU is read only every {every}. Ask Hetzner for a higher limit"
                ),
            ),
            () => (
                Outcome::Passed,
                format!("{left}; at max, CPU is read every {every}"),
            ),
        };
        found.add(name, "budget", outcome, text);
    }
    for group in &mut groups {
        inspector::survey(group, &inventory);
    }
    for (index, it) in groups.iter().enumerate() {
        if let Err(error) = group::check(found, it, &groups[..index], &inspector).await {
            found.add(
                it.name(),
                "template",
                Outcome::Failed,
                format!("{error}; {}", survey::remedy(&error)),
            );
        }
    }
}
