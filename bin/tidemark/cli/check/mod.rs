//! Tests a configuration against Hetzner. `group` has the tests of one group.

mod group;

use anyhow::{Result, ensure};
use clap::Args;
use console::style;
use serde::Serialize;
use tidemark_actors::scout::{self, Scout};
use tidemark_actors::{Outside, ProjectPlan};
use tidemark_engine::words::counted;
use tidemark_engine::{Group, State, polling};
use tidemark_events::ProjectName;

use super::{Common, survey};
use crate::config::Config;

/// Test the file, the token, and all that a group needs to go live. Nothing is changed
#[derive(Args)]
#[command(after_help = "Example: tidemark check --config /etc/tidemark/tidemark.toml")]
pub struct Check {}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Passed,
    Warned,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    subject: String,
    test: &'static str,
    outcome: Outcome,
    /// What was found and, unless it passed, the remedy.
    text: String,
}

#[derive(Default, Serialize)]
struct Findings {
    checks: Vec<Finding>,
}

impl Findings {
    fn add(&mut self, subject: &str, test: &'static str, outcome: Outcome, text: impl Into<String>) {
        self.checks.push(Finding { subject: subject.into(), test, outcome, text: text.into() });
    }

    fn count(&self, outcome: Outcome) -> usize {
        self.checks.iter().filter(|it| it.outcome == outcome).count()
    }
}

impl Check {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let config = Config::load(&common.config)?;
        let (mut found, file) = (Findings::default(), config.path.display().to_string());
        found.add(
            &file,
            "file",
            Outcome::Passed,
            format!("valid, with {}", counted(config.plan.groups.len(), "group")),
        );
        let state = survey::known(&config).map(|known| known.1).unwrap_or_else(|error| {
            found.add(&file, "log", Outcome::Failed, format!("{error:#}"));
            State::default()
        });
        let mut groups = Vec::new();
        for (name, keys) in &config.plan.groups {
            match scout::as_configured(&state, name, keys, &config.plan.project_names()) {
                Ok(group) => groups.push(group),
                Err(problems) => {
                    problems.iter().for_each(|it| found.add(name, "settings", Outcome::Failed, it.to_string()))
                }
            }
        }
        crate::service::block_on(async {
            let outside = survey::outside(&config.folder)?;
            for (name, plan) in &config.plan.projects {
                let groups = groups.extract_if(.., |group| group.settings().project == *name).collect();
                project(&mut found, name, plan, groups, &outside).await;
            }
            anyhow::Ok(())
        })?;
        if let Err(problem) = config.with_webhooks() {
            found.add(&file, "webhooks", Outcome::Failed, problem.0);
        }
        common.print(&found, text)?;
        ensure!(found.count(Outcome::Failed) == 0, "{} failed", counted(found.count(Outcome::Failed), "test"));
        Ok(())
    }
}

async fn project(
    found: &mut Findings,
    name: &ProjectName,
    plan: &ProjectPlan,
    mut groups: Vec<Group>,
    outside: &Outside,
) {
    let scout = match Scout::start(name, plan, outside) {
        Ok(scout) => scout,
        Err(why) => return found.add(name, "token", Outcome::Failed, why),
    };
    let inventory = match scout.inventory(true).await {
        Ok(inventory) => inventory,
        Err(error) => return found.add(name, "token", Outcome::Failed, format!("{error}; {}", survey::remedy(&error))),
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
        format!("it sees {seen}; whether it may write shows only at the first create"),
    );

    if let Some(level) = scout.level().await {
        let servers = groups.iter().map(|group| group.settings().max).sum();
        let interval = polling::interval(servers, 2 + groups.len() as u32, level.limit);
        let (left, every) = (
            format!("{} of {} calls an hour are left", level.remaining, level.limit),
            counted(interval.minutes, "minute"),
        );
        let (outcome, text) = match () {
            () if level.remaining <= plan.reserve => (
                Outcome::Failed,
                format!("{left}, within the reserve of {}; find the tool that spends them", plan.reserve),
            ),
            () if interval.stretched => (
                Outcome::Warned,
                format!("{left}; at max, CPU is read only every {every}. Ask Hetzner for a higher limit"),
            ),
            () => (Outcome::Passed, format!("{left}; at max, CPU is read every {every}")),
        };
        found.add(name, "budget", outcome, text);
    }
    for group in &mut groups {
        scout::survey(group, &inventory);
    }
    for it in &groups {
        if let Err(error) = group::check(found, it, &groups, &scout).await {
            found.add(it.name(), "template", Outcome::Failed, format!("{error}; {}", survey::remedy(&error)));
        }
    }
}

fn text(found: &Findings) -> String {
    let line = |it: &Finding| {
        let outcome = match it.outcome {
            Outcome::Passed => style("passed").green(),
            Outcome::Warned => style("warned").yellow(),
            Outcome::Failed => style("failed").red().bold(),
        };
        format!("{outcome}  {}, {}: {}\n", it.subject, it.test, it.text)
    };
    let [passed, warned, failed] = [Outcome::Passed, Outcome::Warned, Outcome::Failed].map(|it| found.count(it));
    format!("{}\n{passed} passed, {warned} warned, {failed} failed.", found.checks.iter().map(line).collect::<String>())
}
