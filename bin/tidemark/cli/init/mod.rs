mod fallbacks;
mod recipes;

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use tidemark_actors::Plan;
use tidemark_actors::inspector::{self, Inspector};
use tidemark_engine::server::routing::labels;
use tidemark_engine::{Group, Inventory, State};
use tidemark_events::{Balancer, Metric, PastLoad};
use tidemark_hetzner::calls::MOST_SAMPLES;
use tidemark_query::words::{counted, list};
use tidemark_settings::{LONGEST_NAME, MOST_SERVERS};

use super::output::table as text_table;
use super::{Common, survey};
use crate::{Misuse, config};
use recipes::{RECIPES, Recipe};

/// Write a configuration that only observes: for the project's load balancers, or from a recipe
#[derive(Args)]
#[command(after_help = "Example: HCLOUD_TOKEN=... tidemark init --recipe rq")]
pub struct Init {
    /// Write this recipe's configuration and scripts; it needs no load balancer
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = RECIPES.map(|it| it.name))]
    recipe: Option<String>,
    /// List the recipes and exit
    #[arg(long, conflicts_with = "recipe")]
    list_recipes: bool,
}

impl Init {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        if self.list_recipes {
            return list_recipes(common);
        }
        let path = &common.config;
        let exists = || {
            Misuse(format!(
                "{} exists, and is never overwritten; name another file with --config",
                path.display()
            ))
        };
        ensure!(path.symlink_metadata().is_err(), exists());
        let flag = if path.as_os_str() == "tidemark.toml" {
            String::new()
        } else {
            format!(" --config {path:?}")
        };
        let wanted = self.recipe.map(|name| name.to_lowercase());
        if let Some(recipe) = RECIPES.iter().find(|it| Some(it.name) == wanted.as_deref()) {
            return write_recipe(recipe, &flag, common);
        }
        let groups = crate::runtime::block_on(find_groups())?;
        if groups.is_empty() {
            note!(
                "The project has no load balancer, so no file was written. Choose a recipe, and run: tidemark init --recipe NAME{flag}"
            );
            return list_recipes(common);
        }
        let tables: String = groups.iter().map(|(_, table)| table.as_str()).collect();
        let text = format!(
            "# In observe mode Tidemark records what it would do, and changes nothing at Hetzner.\n{tables}"
        );
        let written =
            std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.with_context(|| format!("cannot write {}", path.display()))?;

        let names: Vec<&str> = groups.iter().map(|(name, _)| name.as_str()).collect();
        let next = |_: &_| {
            format!(
                "Wrote {}. Next:\n\n  tidemark check{flag}\n  tidemark report {} --html report.html{flag}\n  tidemark snapshot {1}{flag}",
                path.display(),
                names[0]
            )
        };
        Ok(common.print(
            &json!({ "config": path.to_string_lossy(), "groups": names }),
            next,
        )?)
    }
}

fn list_recipes(common: &Common) -> Result<()> {
    let listed = RECIPES.map(|it| json!({ "name": it.name, "purpose": it.purpose }));
    let rows = RECIPES.map(|it| [it.name.to_owned(), it.purpose.to_owned()]);
    let text = |_: &_| {
        text_table(&["RECIPE", "FOR"], rows.clone())
            .trim_end()
            .to_owned()
    };
    Ok(common.print(&json!({ "recipes": listed }), text)?)
}

fn write_recipe(recipe: &Recipe, flag: &str, common: &Common) -> Result<()> {
    let files =
        crate::runtime::block_on(async { recipe.write(&common.config, &inspector()?).await })?;
    let (files, group): (Vec<_>, _) = (
        files.iter().map(|it| it.to_string_lossy()).collect(),
        recipe.group(),
    );
    let next = |_: &_| {
        format!(
            "Wrote {}.\n\n{}\n\nName your image in the file. Then:\n\n  tidemark check{flag}\n  tidemark run{flag}\n  \
             tidemark set {group} mode=live{flag}   # in another terminal",
            list(&files, "and"),
            recipe.what_to_prepare()
        )
    };
    Ok(common.print(
        &json!({ "config": files[0], "groups": [group], "files": files }),
        next,
    )?)
}

fn inspector() -> Result<Inspector> {
    let (project, environment) = (
        config::default_project()?,
        survey::environment("".as_ref())?,
    );
    Ok(Inspector::start(&"default".into(), &project, &environment).map_err(Misuse)?)
}

/// Each group's name and table.
async fn find_groups() -> Result<Vec<(String, String)>> {
    let inspector = inspector()?;
    let inventory = inspector.inventory(true).await.map_err(survey::explained)?;
    if inventory.balancers.is_empty() {
        return Ok(Vec::new());
    }
    let (mut groups, mut taken) = (Vec::new(), BTreeSet::new());
    let firewalls = inspector
        .firewall_selectors()
        .await
        .map_err(survey::explained)?;
    let firewall_selectors: Vec<String> = firewalls.into_iter().map(|it| it.1).collect();
    for balancer in inventory.balancers.iter().map(|it| &it.balancer) {
        let name = Some(group_name(&balancer.name))
            .filter(|name| !name.is_empty() && taken.insert(name.clone()));
        let name = name.unwrap_or_else(|| format!("group-{}", balancer.id));
        let group = behind(balancer, &name, &inventory)?;
        let estimate = match group.setup().counts_requests() {
            true => inspector
                .recent(&group, MOST_SAMPLES)
                .await
                .map_err(|error| error.to_string())
                .and_then(|past| requests_per_server(&past)),
            false => Err("the load balancer counts no requests".into()),
        };
        note!(
            "{name}: {} behind {}",
            counted(group.server_count(), "server"),
            balancer.name
        );
        if let Err(why) = &estimate {
            note!("{name}: requests_per_server keeps its default, since {why}");
        }
        let mut text =
            table(&group, balancer, estimate) + &template(&group, balancer, &firewall_selectors);
        if let Some(seed) = &group.setup().seed {
            text += &fallbacks::lines(&inspector, &seed.server_type, &seed.location).await?;
        }
        groups.push((name, text));
    }
    Ok(groups)
}

fn behind(balancer: &Balancer, name: &str, inventory: &Inventory) -> Result<Group> {
    let keys = json!({ "load_balancer": balancer.id }).into();
    let plan = Plan {
        projects: [("default".into(), config::default_project()?)].into(),
        ..Plan::default()
    };
    let group = inspector::as_configured(&State::default(), &name.into(), &keys, &plan);
    let mut group = group.map_err(super::assignment::refusal)?;
    inspector::survey(&mut group, inventory);
    Ok(group)
}

fn group_name(balancer: &str) -> String {
    let lower = balancer.to_lowercase();
    let words = lower.split(|letter: char| !letter.is_ascii_alphanumeric());
    let name = words
        .filter(|word| !["", "lb", "loadbalancer"].contains(word))
        .collect::<Vec<_>>()
        .join("-");
    name[..name.len().min(LONGEST_NAME)]
        .trim_end_matches('-')
        .to_owned()
}

fn requests_per_server(past: &PastLoad) -> Result<f64, String> {
    let why = match past.loads.contains_key(&Metric::Cpu) {
        true => "in the last 8 hours the servers were too near idle, or saturated, to estimate it",
        false => "Hetzner has no CPU readings of the last 8 hours",
    };
    past.requests_per_server()
        .map(|requests| requests.round().max(1.0))
        .ok_or(why.into())
}

fn table(group: &Group, balancer: &Balancer, estimate: Result<f64, String>) -> String {
    let seed = group.setup().seed.as_ref().map(|seed| {
        format!(
            "seed = {}  # new servers take its type, location, networks and firewalls\n",
            quoted(&seed.name)
        )
    });
    let requests = match estimate {
        Ok(requests) => {
            format!(
                "requests_per_server = {requests}  # a second at 100% CPU, estimated from the last 8 hours"
            )
        }
        Err(why) => format!("# requests_per_server = 500  # the default, since {why}"),
    };
    let servers = group.server_count();
    let max = (servers * 3)
        .clamp(5, MOST_SERVERS)
        .min(balancer.room().unwrap_or(u32::MAX));
    let min = servers.clamp(1, 2);
    format!(
        "\n[groups.{name}]\nmode = \"observe\"  # \"live\" creates and deletes servers, and needs an image and a read-write token\nload_balancer = {balancer}\n{seed}\
         min = {min}\nmax = {max}  # in all, with your own servers, which are never removed\n\
         preset = \"balanced\"  # or conservative, aggressive, auto\n{requests}\n",
        name = group.name(),
        balancer = quoted(&balancer.name),
        seed = seed.unwrap_or_default(),
        max = max.max(min),
    )
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn template(group: &Group, balancer: &Balancer, firewall_selectors: &[String]) -> String {
    let name = group.name();
    let snapshot = format!("image_selector = \"app={name}\"");
    let own = || group.members().iter().filter_map(|it| it.info());
    let seed = own().find(|it| {
        group
            .setup()
            .seed
            .as_ref()
            .is_some_and(|seed| *seed.name == *it.name)
    });
    let selectors = balancer.selectors.iter().chain(firewall_selectors);
    let mut needed = seed
        .map(|it| labels::needed_by(selectors, &it.labels, &it.labels))
        .unwrap_or_default();
    needed.retain(|key, _| !key.starts_with("hetzner.cloud/"));
    let locations: BTreeSet<&str> = own().map(|it| &*it.location).collect();
    if needed.is_empty() && locations.len() < 2 {
        return format!(
            "\n[groups.{name}.template]\n{snapshot}  # the newest with that label, as `tidemark snapshot` makes it; or image = \"debian-13\"\n"
        );
    }

    let mut text = format!("\n[groups.{name}.template]\n");
    text += &match seed.and_then(|it| it.image) {
        Some(image) => format!(
            "image = \"{image}\"  # the seed's; or {snapshot}, the newest snapshot with that label\n"
        ),
        None => format!("{snapshot}  # the newest snapshot with that label\n"),
    };
    if !needed.is_empty() {
        let key = |key: &String| {
            if key.contains(['.', '/']) {
                quoted(key)
            } else {
                key.clone()
            }
        };
        let each: Vec<_> = needed
            .iter()
            .map(|(name, value)| format!("{} = {}", key(name), quoted(value)))
            .collect();
        text += &format!(
            "labels = {{ {} }}  # by which the load balancer and firewalls select the seed\n",
            each.join(", ")
        );
    }
    if locations.len() > 1 {
        let each: Vec<_> = locations.into_iter().map(quoted).collect();
        text += &format!(
            "locations = [{}]  # where your servers are\n",
            each.join(", ")
        );
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_group_is_named_after_its_load_balancer() {
        let names = ["web-lb", "LB_Shop.eu", "lb", "größe <b>"].map(super::group_name);
        assert_eq!(names, ["web", "shop-eu", "", "gr-e-b"]);
    }
}
