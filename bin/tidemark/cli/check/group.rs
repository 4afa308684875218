//! The tests of one group.

use tidemark_actors::inspector::Inspector;
use tidemark_engine::Group;
use tidemark_engine::size::zero;
use tidemark_events::{Health, Mode};
use tidemark_hetzner::Error;
use tidemark_query::words::{counted, list};
use tidemark_settings::{nothing_left_to_wake, shared_balancer, unreadable_metrics};

use super::findings::{Findings, Outcome};

/// What only going live needs is a warning until then.
pub(super) fn until_live(group: &Group) -> Outcome {
    if group.settings().mode == Mode::Observe {
        Outcome::Warned
    } else {
        Outcome::Failed
    }
}

pub(super) async fn check(
    found: &mut Findings,
    group: &Group,
    earlier: &[Group],
    inspector: &Inspector,
) -> Result<(), Error> {
    if let Some(cause) = &group.episodes.inventory_error {
        found.add(group.name(), "servers", Outcome::Failed, cause);
        return Ok(());
    }
    servers(found, group);
    balancer(found, group, earlier);
    hooks(found, group);
    super::readings::check(found, group, inspector).await;
    super::template::check(found, group, inspector).await?;

    let stock = inspector.stock(group).await?;
    let (text, remedy) = (
        list(stock.iter().map(|it| &it.text), "and"),
        "add a template.fallback, or choose another type",
    );
    match stock.iter().position(|it| it.can_be_ordered) {
        Some(0) => found.add(group.name(), "stock", Outcome::Passed, text),
        Some(_) => found.add(
            group.name(),
            "stock",
            Outcome::Warned,
            format!("{text}; a fallback would be used"),
        ),
        None if stock.is_empty() => found.add(
            group.name(),
            "stock",
            until_live(group),
            "no type is known; set seed, or template.server_type and location",
        ),
        // Hetzner's word on stock is often wrong, and stock comes back.
        None if stock.iter().any(|it| it.is_offered) => found.add(
            group.name(),
            "stock",
            Outcome::Warned,
            format!("{text}; {remedy}"),
        ),
        None => found.add(
            group.name(),
            "stock",
            until_live(group),
            format!("{text}; {remedy}"),
        ),
    }
    if let Some(seed) = &group.setup().seed {
        let lacking = inspector.what_copies_lack(&seed.name).await?;
        if !lacking.is_empty() {
            let text = format!(
                "{} has {}, which new servers will lack; check that the application does not depend on that",
                seed.name,
                list(lacking, "and")
            );
            found.add(group.name(), "seed", Outcome::Warned, text);
        }
    }
    Ok(())
}

fn servers(found: &mut Findings, group: &Group) {
    let (name, healthy) = (
        group.name(),
        group
            .members()
            .iter()
            .filter(|it| it.health() == Health::Healthy)
            .count(),
    );
    let text = format!(
        "{}, {healthy} healthy",
        counted(group.server_count(), "server")
    );
    match healthy {
        0 if !zero::is_empty(&group.servers) => found.add(
            name,
            "servers",
            Outcome::Warned,
            format!("{text}; check the load balancer's targets or `members`, and the health check"),
        ),
        _ => found.add(name, "servers", Outcome::Passed, text),
    }
    if let Some(seed) = group
        .settings()
        .seed
        .as_ref()
        .filter(|_| group.setup().seed_lost)
    {
        found.add(
            name,
            "seed",
            Outcome::Warned,
            format!("the project has no server {seed:?}; name one of yours"),
        );
    }
    if !group.fleet.strangers.is_empty() {
        let names = list(group.fleet.strangers.iter().map(|it| &it.info.name), "and");
        found.add(
            name,
            "ownership",
            until_live(group),
            format!(
                "this log did not create {names}, despite the group's label; remove them, or run \
                 `tidemark adopt {name}`"
            ),
        );
    }
}

fn balancer(found: &mut Findings, group: &Group, earlier: &[Group]) {
    let (name, max) = (group.name(), group.settings().max);
    let Some(balancer) = &group.setup().balancer else {
        return;
    };
    if let Some(problem) = shared_balancer(group, earlier) {
        found.add(
            name,
            "load balancer",
            Outcome::Failed,
            format!("it {}", problem.message),
        );
    }
    let stuck = nothing_left_to_wake(
        group.settings(),
        balancer.counts_requests,
        group.at.minute(),
    );
    for problem in unreadable_metrics(group.settings(), balancer)
        .into_iter()
        .chain(stuck)
    {
        found.add(name, "metrics", Outcome::Failed, problem.to_string());
    }
    let Some(room) = balancer.room() else { return };
    let text = format!(
        "{} takes {}, and max is {max}",
        balancer.name,
        counted(room, "server")
    );
    match max <= room {
        true => found.add(name, "target limit", Outcome::Passed, text),
        false => found.add(
            name,
            "target limit",
            until_live(group),
            format!("{text}; lower max, or choose a larger load balancer type"),
        ),
    }
}

fn hooks(found: &mut Findings, group: &Group) {
    if !group.setup().hooks.is_empty() {
        let text = format!(
            "the programs of {} exist and are executable; check runs none of them",
            list(&group.setup().hooks, "and")
        );
        found.add(group.name(), "hooks", Outcome::Passed, text);
    }
}
