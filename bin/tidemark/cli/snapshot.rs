use anyhow::{Context, Result, anyhow, bail};
use chrono::Utc;
use clap::Args;
use serde_json::json;
use tidemark_actors::inspector::{self, Inspector};
use tidemark_engine::Group;
use tidemark_engine::server::routing::selector::Selector;
use tidemark_events::{Labels, Mode, ServerInfo};
use tidemark_query::words::{list, no_such_group, suggestion};

use super::Common;
use super::shared::question::go_ahead;
use super::shared::survey;
use crate::Misuse;
use crate::config::{Config, assignment};
use crate::random::random_hex;

/// Make an image of the seed, or of another server, without stopping it
#[derive(Args)]
#[command(after_help = "Example: tidemark snapshot web --yes")]
pub struct Snapshot {
    group: String,
    /// The name or id of any server in the project [default: the seed]
    server: Option<String>,
    /// Do not ask before buying it
    #[arg(long, short)]
    yes: bool,
}

impl Snapshot {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        if common.url.is_some() {
            bail!(Misuse("snapshot calls Hetzner itself, so it needs the file and the project's token; leave out --url and TIDEMARK_URL".into()));
        }
        let config = Config::load(&common.config)?;
        let (name, plan) = (self.group.as_str().into(), &config.plan);
        let keys = plan
            .groups
            .get(&name)
            .ok_or_else(|| Misuse(no_such_group(&name, plan.groups.keys())))?;
        let (_, state) = survey::known(&config)?;
        let mut group =
            inspector::as_configured(&state, &name, keys, plan).map_err(assignment::refusal)?;
        let (project, environment) = (
            group.settings().project.clone(),
            survey::environment(&config.folder)?,
        );

        let image = crate::runtime::block_on(async {
            let inspector = Inspector::start(&project, &plan.projects[&project], &environment)
                .map_err(Misuse)?;
            let server = self.find_server(&inspector, &mut group).await?;
            let warning = warning(&inspector, &group, &server).await?;
            match self.yes {
                true => note!("{warning}."),
                false => go_ahead(&warning)?,
            }
            let description = format!(
                "{} from {}, {}",
                self.group,
                server.name,
                Utc::now().format("%F %R UTC")
            );
            let image = inspector
                .begin_snapshot(server.id, &description, labels(&group), &random_hex(8)?)
                .await?;
            note!(
                "Hetzner is making the image {image}. That can take minutes, and goes on if you press Ctrl-C."
            );
            inspector.await_snapshot(image).await?;
            anyhow::Ok(image)
        })?;
        common.print(&json!({ "image": image, "labels": labels(&group) }), |_| {
            image.to_string()
        })?;
        note!("Next: {}", next_command(&group, image, plan.file_only));
        Ok(())
    }

    async fn find_server(&self, inspector: &Inspector, group: &mut Group) -> Result<ServerInfo> {
        let inventory = inspector
            .inventory(group.settings().load_balancer.is_some())
            .await
            .map_err(survey::explained)?;
        inspector::survey(group, &inventory);
        let seed = group.setup().seed.as_ref().map(|it| &it.name);
        let wanted = self.server.as_ref().or(seed).with_context(|| {
            Misuse(format!(
                "the group has no seed; name a server, as in `tidemark snapshot {} SERVER`",
                self.group
            ))
        })?;
        let listed = inventory.server(wanted).ok_or_else(|| {
            let hint = suggestion(wanted, inventory.servers.values().map(|it| &*it.info.name));
            anyhow!(Misuse(format!(
                "the project has no server {wanted:?}{hint}"
            )))
        })?;
        Ok(listed.info.clone())
    }
}

fn selector(group: &Group) -> Option<Selector> {
    Selector::parse(
        group
            .settings()
            .template
            .as_ref()?
            .image_selector
            .as_ref()?,
    )
}

/// Those by which the template finds it.
fn labels(group: &Group) -> Labels {
    let usual = || Labels::from([("app".into(), group.name().to_string())]);
    selector(group).map_or_else(usual, |it| it.least_match())
}

async fn warning(inspector: &Inspector, group: &Group, server: &ServerInfo) -> Result<String> {
    let price = match inspector
        .snapshot_price()
        .await
        .map_err(survey::explained)?
    {
        Some((price, currency)) => {
            format!("{} {currency} for each GB and month, net", price.exact())
        }
        None => "a price for each GB and month that Hetzner did not give".into(),
    };
    let labels = list(
        labels(group)
            .iter()
            .map(|(key, value)| format!("{key}={value}")),
        "and",
    );
    let used = if selector(group).is_some() {
        ", so new servers use it at once"
    } else {
        ""
    };
    Ok(format!(
        "This makes a snapshot of {}, which keeps running. It costs {price}, until you delete it. A copy of a running \
         disk holds half-written files, every key and secret on it, and the machine's identity. It is labelled {labels}{used}",
        server.name
    ))
}

fn next_command(group: &Group, image: u64, is_file_only: bool) -> String {
    let name = group.name();
    let is_live = group.settings().mode == Mode::Live;
    let command = match is_live {
        true => format!("tidemark deploy {name} RELEASE"),
        false => format!("tidemark drill {name}"),
    };
    if is_live && !is_file_only {
        return format!("{command} --image {image}");
    }
    match selector(group) {
        Some(_) => command,
        None => format!(
            "set image = \"{image}\" under [groups.{name}.template], reload any daemon that runs, and run: {command}"
        ),
    }
}
