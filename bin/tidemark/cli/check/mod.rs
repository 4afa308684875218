//! Tests a configuration against Hetzner.

mod findings;
mod group;
mod log;
mod project;
mod readings;
mod template;

use anyhow::{Result, ensure};
use clap::Args;
use tidemark_actors::inspector;
use tidemark_events::Time;
use tidemark_query::words::counted;
use tidemark_settings::{nothing_left_to_wake, resolve};

use super::{Common, survey};
use crate::Misuse;
use crate::config::Config;
use crate::http::Tokens;
use findings::{Findings, Outcome};

/// Test the file, the token, and all that a group needs to go live. Nothing is changed
#[derive(Args)]
#[command(after_help = "Example: tidemark check --config /etc/tidemark/tidemark.toml")]
pub struct Check {
    /// Test the file alone, with no token, secret or network
    #[arg(long)]
    offline: bool,
}

impl Check {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let config = Config::load(&common.config)?;
        ensure_groups_can_wake(&config)?;
        let (mut found, file) = (Findings::default(), config.path.display().to_string());
        found.add(
            &file,
            "file",
            Outcome::Passed,
            format!("valid, with {}", counted(config.plan.groups.len(), "group")),
        );
        if self.offline {
            return Ok(common.print(&found, findings::text)?);
        }
        let config = config.with_runnable_hooks()?.with_sources()?;
        Tokens::named_in(&config)?;
        // Without its log, a group's own servers would look like another's.
        let state = log::check(&mut found, &file, &config);
        let mut groups = Vec::new();
        for (name, keys) in &config.plan.groups {
            let Some(state) = &state else { break };
            match inspector::as_configured(state, name, keys, &config.plan) {
                Ok(group) => groups.push(group),
                Err(problems) => problems
                    .iter()
                    .for_each(|it| found.add(name, "settings", Outcome::Failed, it.to_string())),
            }
        }
        // A command says on its standard error why it fails.
        super::output::log_to_stderr("off,tidemark_actors::hooks=info");
        crate::runtime::block_on(async {
            let environment = survey::environment(&config.folder)?;
            let environment = environment.with_file(&config.plan, &state.unwrap_or_default());
            for (name, plan) in &config.plan.projects {
                let groups = groups
                    .extract_if(.., |group| group.settings().project == *name)
                    .collect();
                project::check(&mut found, name, plan, groups, &environment).await;
            }
            anyhow::Ok(())
        })?;
        if let Err(problem) = config.with_webhooks() {
            found.add(&file, "webhooks", Outcome::Failed, problem.0);
        }
        common.print(&found, findings::text)?;
        ensure!(
            found.count(Outcome::Failed) == 0,
            "{} failed",
            counted(found.count(Outcome::Failed), "test")
        );
        Ok(())
    }
}

/// This depends on the date, so loading the file leaves it out: a daemon must always restart.
fn ensure_groups_can_wake(config: &Config) -> Result<(), Misuse> {
    let minute = Time::from(chrono::Utc::now()).minute();
    let mut problems = Vec::new();
    for (name, keys) in &config.plan.groups {
        if let Ok(settings) = resolve(keys, &config.plan.project_names(), None) {
            let problem = nothing_left_to_wake(&settings, settings.load_balancer.is_some(), minute);
            problems.extend(problem.map(|it| it.in_group(name)));
        }
    }
    if problems.is_empty() {
        Ok(())
    } else {
        Err(config.refusal(&problems))
    }
}
