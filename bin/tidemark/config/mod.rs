//! `tidemark.toml`. A group's own keys are the engine's to read, since the API takes them too.

pub mod assignment;
mod document;
mod webhooks;

use std::collections::BTreeMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

use tidemark_actors::{Plan, ProjectPlan, TokenSource};
use tidemark_engine::Project;
use tidemark_engine::settings::{Table, is_valid_name, read_keys, resolve};
use tidemark_events::{Keys, Problem};
use url::{Host, Url};

use crate::Misuse;
use document::Document;
pub use document::to_json;

const HETZNER: &str = "https://api.hetzner.cloud/v1";
pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 7117);
const MOST_ENTRIES: usize = 2000;

pub struct Config {
    pub path: PathBuf,
    /// What the file's paths are relative to.
    pub folder: PathBuf,
    pub data_dir: PathBuf,
    pub listen: SocketAddr,
    pub plan: Plan,
    webhooks: Vec<webhooks::Entry>,
    lines: BTreeMap<String, usize>,
}

impl Config {
    /// The whole file, with every group validated.
    pub fn load(path: &Path) -> Result<Self, Misuse> {
        let config = Self::locate(path)?;
        let projects = config.plan.project_names();
        let of_group = |(name, keys)| {
            let problems = resolve(keys, &projects, None).err().unwrap_or_default();
            problems.into_iter().map(move |it| Problem::new(format!("groups.{name}.{}", it.field), it.message))
        };
        let mut problems: Vec<Problem> = config.plan.groups.iter().flat_map(of_group).collect();
        if config.plan.groups.is_empty() && !config.lines.contains_key("groups") {
            problems.push(Problem::new("groups", "is missing; add [groups.web] with load_balancer = \"web-lb\""));
        }
        if problems.is_empty() { Ok(config) } else { Err(config.refusal(&problems)) }
    }

    /// Enough to find the log and the daemon, so that a mistake in a group keeps nobody from reading.
    pub fn locate(path: &Path) -> Result<Self, Misuse> {
        let Document { keys, lines } = Document::read(path)?;
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        let read = |table: &Table<'_>| Self {
            path: path.to_owned(),
            data_dir: folder.join(table.text("data_dir").unwrap_or("data".into())),
            listen: table
                .get("listen", "an address and a port, such as \"127.0.0.1:7117\"", address)
                .unwrap_or(DEFAULT_LISTEN),
            plan: Plan {
                projects: projects(table, &folder),
                groups: named(table, "groups", group),
                webhooks: Vec::new(),
            },
            webhooks: webhooks::read(table),
            folder: folder.clone(),
            lines: lines.clone(),
        };
        read_keys(&keys, read).map_err(|problems| document::refusal(path, &lines, &problems))
    }

    /// Reads the webhooks' addresses and secrets from the environment.
    pub fn with_webhooks(mut self) -> Result<Self, Misuse> {
        self.plan.webhooks = webhooks::resolve(&self.webhooks).map_err(|problem| self.refusal(&[problem]))?;
        Ok(self)
    }

    /// The problems as one message, each with its line.
    pub fn refusal(&self, problems: &[Problem]) -> Misuse {
        document::refusal(&self.path, &self.lines, problems)
    }
}

fn address(value: &serde_json::Value) -> Option<SocketAddr> {
    value.as_str()?.trim().to_socket_addrs().ok()?.min()
}

fn named<'a, N: Ord + From<&'a str>, T>(
    root: &Table<'a>,
    key: &'static str,
    read: impl Fn(&Table<'a>, &'a str) -> Option<T>,
) -> BTreeMap<N, T> {
    let Some(table) = root.table(key, &format!("[{key}.NAME]")) else { return BTreeMap::new() };
    if table.keys().count() > MOST_ENTRIES {
        root.refuse(key, format!("has over {MOST_ENTRIES} entries; split them over several daemons"));
    }
    for name in table.keys().filter(|name| !is_valid_name(name)) {
        table.refuse(name, "a name has up to 40 letters, digits, - and _, with a letter or digit at both ends");
    }
    table.keys().filter_map(|name| Some((name.into(), read(&table, name)?))).collect()
}

fn group<'a>(groups: &Table<'a>, name: &'a str) -> Option<Keys> {
    groups.get(name, "a table of its own for each group, such as [groups.web]", |it| it.as_object().cloned().map(Keys))
}

fn projects(root: &Table<'_>, folder: &Path) -> BTreeMap<tidemark_events::ProjectName, ProjectPlan> {
    let mut projects = named(root, "projects", |all, name| Some(project(&all.table(name, "[projects.shop]")?, folder)));
    if projects.is_empty() {
        match from_environment() {
            Ok(project) => _ = projects.insert("default".into(), project),
            Err(problems) => problems.into_iter().for_each(|it| root.refuse(&it.field, it.message)),
        }
    }
    projects
}

fn from_environment() -> Result<ProjectPlan, Vec<Problem>> {
    read_keys(&Default::default(), |empty| project(empty, Path::new("")))
}

/// The project of a file that names none.
pub fn default_project() -> Result<ProjectPlan, Misuse> {
    from_environment().map_err(|problems| Misuse(problems.into_iter().map(|it| it.message).collect()))
}

fn project(fields: &Table<'_>, folder: &Path) -> ProjectPlan {
    if fields.has("token_env") & fields.has("token_file") {
        fields.refuse("token_file", "cannot be combined with token_env; keep one of them");
    }
    let variable = variable_name(fields, "token_env").unwrap_or("HCLOUD_TOKEN".into());
    let token =
        fields.text("token_file").map_or(TokenSource::Environment(variable), |it| TokenSource::File(folder.join(it)));
    let valid = format!("an address such as {HETZNER}");
    let from_environment = || {
        let text = std::env::var("HCLOUD_ENDPOINT").ok().filter(|text| !text.is_empty())?;
        endpoint(&text).or_else(|| {
            fields.refuse("endpoint", format!("HCLOUD_ENDPOINT is not valid; use {valid}"));
            None
        })
    };
    ProjectPlan {
        endpoint: fields.get_quietly("endpoint", &valid, endpoint).or_else(from_environment).unwrap_or(HETZNER.into()),
        token,
        reserve: fields.count("reserve", 0..=3000).unwrap_or(Project::DEFAULT_RESERVE),
        max_servers: (!fields.is_off("max_servers")).then(|| fields.count("max_servers", 1..=100_000)).flatten(),
    }
}

/// A secret pasted here by mistake must not be quoted back. Hetzner's tokens have 64 characters.
fn variable_name(fields: &Table<'_>, key: &'static str) -> Option<String> {
    let is_name =
        |text: &str| (1..64).contains(&text.len()) && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    fields.get_quietly(key, "the name of an environment variable, not its value", |it| is_name(it).then(|| it.into()))
}

fn endpoint(text: &str) -> Option<String> {
    let url = Url::parse(text.trim()).ok()?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
    (is_plain && matches!(url.scheme(), "http" | "https")).then(|| url.as_str().trim_end_matches('/').to_owned())
}

pub fn is_loopback(endpoint: &str) -> bool {
    Url::parse(endpoint).is_ok_and(|url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    })
}
