//! `[projects.NAME]`, and the one project of a file that has none.

use std::collections::BTreeMap;
use std::path::Path;

use tidemark_actors::{ProjectPlan, TokenSource};
use tidemark_engine::Project;
use tidemark_events::{Problem, ProjectName};
use tidemark_settings::{Table, plain_address, read_keys};
use url::{Host, Url};

use super::{named, variable_name};
use crate::Misuse;

const HETZNER: &str = "https://api.hetzner.cloud/v1";

pub(super) fn read(root: &Table<'_>, folder: &Path) -> BTreeMap<ProjectName, ProjectPlan> {
    let mut projects = named(root, "projects", |all, name| {
        Some(project(&all.table(name, "[projects.shop]")?, folder))
    });
    if projects.is_empty() {
        match from_environment() {
            Ok(project) => _ = projects.insert("default".into(), project),
            Err(problems) => problems
                .into_iter()
                .for_each(|it| root.refuse(&it.field, it.message)),
        }
    }
    projects
}

fn from_environment() -> Result<ProjectPlan, Vec<Problem>> {
    read_keys(&Default::default(), |empty| project(empty, Path::new("")))
}

/// The project of a file that names none.
pub fn default_project() -> Result<ProjectPlan, Misuse> {
    from_environment()
        .map_err(|problems| Misuse(problems.into_iter().map(|it| it.message).collect()))
}

fn project(fields: &Table<'_>, folder: &Path) -> ProjectPlan {
    if fields.has("token_env") & fields.has("token_file") {
        fields.refuse(
            "token_file",
            "cannot be combined with token_env; keep one of them",
        );
    }
    let variable = variable_name(fields, "token_env").unwrap_or("HCLOUD_TOKEN".into());
    let token = fields
        .text("token_file")
        .map_or(TokenSource::Environment(variable), |it| {
            TokenSource::File(folder.join(it))
        });
    let valid = format!("an address such as {HETZNER}");
    let from_environment = || {
        let text = std::env::var("HCLOUD_ENDPOINT")
            .ok()
            .filter(|text| !text.is_empty())?;
        plain_address(&text).or_else(|| {
            fields.refuse(
                "endpoint",
                format!("HCLOUD_ENDPOINT is not valid; use {valid}"),
            );
            None
        })
    };
    ProjectPlan {
        endpoint: fields
            .get_quietly("endpoint", &valid, plain_address)
            .or_else(from_environment)
            .unwrap_or(HETZNER.into()),
        token,
        reserve: fields
            .count("reserve", 0..=3000)
            .unwrap_or(Project::DEFAULT_RESERVE),
        max_servers: (!fields.is_off("max_servers"))
            .then(|| fields.count("max_servers", 1..=100_000))
            .flatten(),
    }
}

pub fn is_loopback(endpoint: &str) -> bool {
    Url::parse(endpoint).is_ok_and(|url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    })
}
