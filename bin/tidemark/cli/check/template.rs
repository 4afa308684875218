//! The tests of what a group's new servers would be made from.

use tidemark_actors::inspector::Inspector;
use tidemark_engine::Group;
use tidemark_engine::fleet::spread;
use tidemark_engine::server::routing::selector::selects;
use tidemark_engine::server::routing::{Route, labels};
use tidemark_events::{Blueprint, Problem};
use tidemark_hetzner::Error;
use tidemark_query::words::{auto_deleted_ips, counted, list, unusable};

use super::findings::{Findings, Outcome};
use super::group::until_live;

const PLACEMENT_GROUP_LIMIT: usize = 10;

pub(super) async fn check(
    found: &mut Findings,
    group: &Group,
    inspector: &Inspector,
) -> Result<(), Error> {
    let name = group.name();
    let blueprint = match inspector.blueprint(group).await? {
        Ok(Some(blueprint)) => blueprint,
        Ok(None) => {
            let text = "there is no template; going live needs one, such as template = { \
                        image_selector = \"app=web\" }; networks are tested with it";
            found.add(name, "image", until_live(group), text);
            return Ok(());
        }
        Err(problems) => {
            for problem in problems {
                found.add(
                    name,
                    test_of(&problem),
                    if test_of(&problem) == "addresses" {
                        Outcome::Failed
                    } else {
                        until_live(group)
                    },
                    problem.to_string(),
                );
            }
            return Ok(());
        }
    };

    let images = blueprint
        .placements
        .iter()
        .map(|it| format!("{it} from image {}", it.image));
    let is_spread = spread::locations(group.settings()).len() > 1;
    let images = list(images, if is_spread { "and" } else { "or else" });
    found.add(name, "image", Outcome::Passed, images);
    for it in &blueprint.unusable {
        found.add(name, test_of(&it.problem), until_live(group), unusable(it));
    }
    if let Some(pool) = &blueprint.options.primary_ips {
        found.add(
            name,
            "addresses",
            Outcome::Passed,
            format!("each new server gets a free Primary IPv4 of {pool:?}"),
        );
    }
    let firewalls = count_firewalls(group, &blueprint, inspector).await?;
    found.add(
        name,
        "networks",
        Outcome::Passed,
        networks(group, &blueprint, firewalls),
    );
    for (test, text) in warnings(group, &blueprint, firewalls, inspector) {
        found.add(name, test, Outcome::Warned, text);
    }
    Ok(())
}

fn test_of(problem: &Problem) -> &'static str {
    match problem.field.trim_start_matches("template.") {
        "image" | "image_selector" => "image",
        "networks" | "use_private_ip" => "networks",
        "primary_ips" => "addresses",
        _ => "template",
    }
}

/// Those that its labels bring count too. A server with no public address gets none.
async fn count_firewalls(
    group: &Group,
    blueprint: &Blueprint,
    inspector: &Inspector,
) -> Result<usize, Error> {
    if !blueprint.is_public() {
        return Ok(0);
    }
    let mut firewalls = blueprint.options.firewalls.clone();
    let labels = group.owner().added_to(&blueprint.options.labels);
    for (id, selector) in inspector.firewall_selectors().await? {
        if selects(&selector, &labels) && !firewalls.contains(&id) {
            firewalls.push(id);
        }
    }
    Ok(firewalls.len())
}

fn networks(group: &Group, blueprint: &Blueprint, firewalls: usize) -> String {
    let options = &blueprint.options;
    let balancer = group.setup().balancer.as_ref();
    let joining = balancer.and_then(|it| labels::joining(&options.labels, group.owner(), it).ok());
    let reached = match joining.filter(|labels| !labels.is_empty()) {
        Some(labels) => {
            let each = labels.iter().map(|(key, value)| format!("{key}={value}"));
            format!(
                "it joins the load balancer by {}, once it is ready",
                list(each, "and")
            )
        }
        None if Route::is_by_hook(group.setup()) => format!(
            "it joins your proxy by the route hook, {}",
            if group.settings().ready.is_some() {
                "once it passes `ready`"
            } else {
                "as soon as it runs"
            }
        ),
        None if options.use_private_ip => "reached on the private address".into(),
        None => "reached on the public address".into(),
    };
    format!(
        "{} and {}; {reached}",
        counted(options.networks.len(), "network"),
        counted(firewalls, "firewall")
    )
}

fn warnings(
    group: &Group,
    blueprint: &Blueprint,
    firewalls: usize,
    inspector: &Inspector,
) -> Vec<(&'static str, String)> {
    let mut warnings = Vec::new();
    for image in &blueprint.deprecated_images {
        warnings.push((
            "image",
            format!(
                "the image {image} is deprecated, and Hetzner will withdraw it; choose a newer one"
            ),
        ));
    }
    if !blueprint.auto_deleted_ips.is_empty() {
        warnings.push(("addresses", auto_deleted_ips(&blueprint.auto_deleted_ips)));
    }
    if Route::is_by_hook(group.setup()) && group.settings().ready.is_none() {
        let text = "new servers would get traffic before their application is up, and none would be healed; set `ready`";
        warnings.push(("route", text.into()));
    }
    if firewalls == 0 && blueprint.is_public() {
        let text = "new servers have a public address and no firewall, so every port is open; set template.firewalls";
        warnings.push(("firewall", text.into()));
    }
    if blueprint.options.ssh_keys.is_empty() {
        let text = "with no SSH key, Hetzner mails a root password for each new server; set template.ssh_keys";
        warnings.push(("SSH key", text.into()));
    }
    if let Some(file) = inspector.ignored_user_data(group) {
        warnings.push(("user data", format!(
            "cloud-init would ignore {file}; begin it with the line #cloud-config, or with #! for a script"
        )));
    }
    let room = blueprint.placement_groups().count() * PLACEMENT_GROUP_LIMIT;
    if room > 0 && group.settings().max as usize > room {
        warnings.push(("template", format!(
            "a placement group holds {PLACEMENT_GROUP_LIMIT} servers, so past {room} new ones are created outside; list more in placement_group"
        )));
    }
    warnings
}
