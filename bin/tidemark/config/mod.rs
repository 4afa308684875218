//! `tidemark.toml`. A group's own keys are the engine's to read, since the API takes them too.

pub mod assignment;
mod document;
mod endpoints;
mod hooks;
mod projects;
mod sources;
mod store;
mod tokens;
mod webhooks;

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

use tidemark_actors::{Plan, Secret, TokenSource};
use tidemark_events::{GroupName, Keys, Problem};
use tidemark_settings::{Table, is_valid_name, read_keys, resolve, undefined_sources};
use tidemark_store::{Database, DiskStore};

use crate::Misuse;
use crate::terminal::Messages;
use document::Document;
pub use document::to_json;
pub use projects::{default_project, is_loopback};
pub use store::SharedLog;
pub use tokens::{Role, TokenEntry};

pub const DEFAULT_LISTEN: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 7117);
const MOST_ENTRIES: usize = 2000;

pub struct Config {
    pub path: PathBuf,
    /// What the file's paths are relative to.
    pub folder: PathBuf,
    pub data_dir: PathBuf,
    pub listen: SocketAddr,
    pub plan: Plan,
    /// `None` for a log in the data folder.
    pub store: Option<SharedLog>,
    pub tokens: BTreeMap<String, TokenEntry>,
    webhooks: Vec<webhooks::Entry>,
    heartbeat: webhooks::Address,
    prometheus: BTreeMap<String, endpoints::Entry>,
    sources: Vec<(GroupName, String, sources::Entry)>,
    lines: BTreeMap<String, usize>,
}

impl Config {
    /// The whole file, with every group validated.
    pub fn load(path: &Path) -> Result<Self, Misuse> {
        let config = Self::read(path)?;
        let projects = config.plan.project_names();
        let sources: Vec<&str> = config.prometheus.keys().map(String::as_str).collect();
        let of_group = |(name, keys)| {
            let problems = match resolve(keys, &projects, None) {
                Ok(settings) => undefined_sources(&settings, &sources),
                Err(problems) => problems,
            };
            problems.into_iter().map(move |it| it.in_group(name))
        };
        let mut problems: Vec<Problem> = config.plan.groups.iter().flat_map(of_group).collect();
        if config.plan.groups.is_empty() && !config.lines.contains_key("groups") {
            problems.push(Problem::new(
                "groups",
                "is missing; add [groups.web] with load_balancer = \"web-lb\"",
            ));
        }
        if problems.is_empty() {
            Ok(config)
        } else {
            Err(config.refusal(&problems))
        }
    }

    /// Enough to find the log and the daemon. No mistake in the file keeps a command from a daemon
    /// that runs, and none in a group keeps it from the log.
    pub fn locate(path: &Path) -> Result<Self, Misuse> {
        let (config, mistake) = Self::locate_despite_mistake(path)?;
        if let Some(mistake) = mistake {
            let _ = writeln!(Messages, "warning: {mistake}");
        }
        Ok(config)
    }

    pub fn locate_despite_mistake(path: &Path) -> Result<(Self, Option<Misuse>), Misuse> {
        let mistake = match Self::read(path) {
            Ok(config) => return Ok((config, None)),
            Err(mistake) => mistake,
        };
        let salvage = |keys: &[&str]| Self::of(path, Document::salvage(path, keys));
        match salvage(&["data_dir", "listen"]).or_else(|_| salvage(&["data_dir"])) {
            Ok(config) if DiskStore::is_in_use(&config.data_dir).unwrap_or(true) => {
                Ok((config, Some(mistake)))
            }
            _ => Err(mistake),
        }
    }

    fn read(path: &Path) -> Result<Self, Misuse> {
        Self::of(path, Document::read(path)?)
    }

    fn of(path: &Path, Document { keys, lines }: Document) -> Result<Self, Misuse> {
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        let read = |table: &Table<'_>| {
            let (webhooks, prometheus) =
                (webhooks::read(table), endpoints::prometheus(table, &folder));
            let heartbeat = webhooks::Address::of_the_heartbeat(table);
            let mut plan = plan(table, &folder, &webhooks);
            plan.secret_variables.extend(heartbeat.variable());
            let store = store::read(table, &folder);
            plan.secret_variables
                .extend(store.as_ref().and_then(SharedLog::variable));
            plan.secret_variables
                .extend(prometheus.values().filter_map(endpoints::Entry::variable));
            let tokens = tokens::read(table, &folder, &plan.groups.keys().collect::<Vec<_>>());
            plan.secret_variables
                .extend(tokens.values().filter_map(|it| it.secret.variable()));
            let sources = take_sources(table, &mut plan, &folder);
            plan.secret_variables
                .extend(sources.iter().filter_map(|(.., it)| it.variable()));
            Self {
                path: path.to_owned(),
                data_dir: folder.join(table.text("data_dir").unwrap_or("data".into())),
                listen: table
                    .get(
                        "listen",
                        "an address and a port, such as \"127.0.0.1:7117\"",
                        address,
                    )
                    .unwrap_or(DEFAULT_LISTEN),
                plan,
                store,
                tokens,
                webhooks,
                heartbeat,
                prometheus,
                sources,
                folder: folder.clone(),
                lines: lines.clone(),
            }
        };
        read_keys(&keys, read).map_err(|problems| document::refusal(path, &lines, &problems))
    }

    /// Reads the webhooks' addresses and secrets from the environment.
    pub fn with_webhooks(mut self) -> Result<Self, Misuse> {
        self.plan.webhooks =
            webhooks::resolve(&self.webhooks).map_err(|problem| self.refusal(&[problem]))?;
        let heartbeat = self
            .heartbeat
            .resolve()
            .map_err(|why| self.refusal(&[Problem::new("heartbeat_url_env", why)]))?;
        self.plan.heartbeat = heartbeat.map(Into::into);
        Ok(self)
    }

    /// Reads the sources' secrets and certificates, and finds their programs.
    pub fn with_sources(mut self) -> Result<Self, Misuse> {
        for (name, entry) in &self.prometheus {
            let source = entry
                .resolve(&format!("prometheus.{name}"))
                .map_err(|problem| self.refusal(&[problem]))?;
            self.plan.prometheus.insert(name.clone(), source);
        }
        for (group, key, entry) in &self.sources {
            let source = entry.resolve(key, &self.folder);
            let source = source.map_err(|problem| self.refusal(&[problem.in_group(group)]))?;
            let of_its_group = self.plan.sources.entry(group.clone()).or_default();
            of_its_group.insert(key.clone(), source);
        }
        Ok(self)
    }

    /// Only the host that is to run the hooks can tell whether their programs are there.
    pub fn with_runnable_hooks(self) -> Result<Self, Misuse> {
        let mut problems = Vec::new();
        for (name, hooks) in &self.plan.hooks {
            problems.extend(
                hooks
                    .problems(&self.folder)
                    .into_iter()
                    .map(|it| it.in_group(name)),
            );
        }
        if problems.is_empty() {
            Ok(self)
        } else {
            Err(self.refusal(&problems))
        }
    }

    /// Reads the database's URL, if the log is in one.
    pub fn database(&self) -> Result<Option<Database>, Misuse> {
        let database = self.store.as_ref().map(SharedLog::database).transpose();
        database.map_err(|problem| self.refusal(&[problem]))
    }

    /// The problems as one message, each with its line.
    pub fn refusal(&self, problems: &[Problem]) -> Misuse {
        document::refusal(&self.path, &self.lines, problems)
    }
}

fn plan(root: &Table<'_>, folder: &Path, webhooks: &[webhooks::Entry]) -> Plan {
    let mut plan = Plan {
        projects: projects::read(root, folder),
        groups: named(root, "groups", group),
        file_only: root.flag("file_only").unwrap_or(false),
        ..Plan::default()
    };
    for (name, keys) in &mut plan.groups {
        match hooks::take(keys) {
            Ok(hooks) => plan.hooks.extend(hooks.map(|hooks| (name.clone(), hooks))),
            Err(problems) => refuse_all(root, name, problems),
        }
    }
    for project in plan.projects.values() {
        if let TokenSource::Environment(name) = &project.token {
            plan.secret_variables.insert(name.clone());
        }
    }
    plan.secret_variables
        .extend(webhooks.iter().flat_map(webhooks::Entry::variables));
    plan
}

fn take_sources(
    root: &Table<'_>,
    plan: &mut Plan,
    folder: &Path,
) -> Vec<(GroupName, String, sources::Entry)> {
    let mut all = Vec::new();
    for (name, keys) in &mut plan.groups {
        match sources::take(keys, folder) {
            Ok(taken) => all.extend(taken.into_iter().map(|(key, it)| (name.clone(), key, it))),
            Err(problems) => refuse_all(root, name, problems),
        }
    }
    all
}

fn refuse_all(root: &Table<'_>, group: &GroupName, problems: Vec<Problem>) {
    for problem in problems.into_iter().map(|it| it.in_group(group)) {
        root.refuse(&problem.field, problem.message);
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
    let Some(table) = root.quiet_table(key, &format!("[{key}.NAME]")) else {
        return BTreeMap::new();
    };
    if table.keys().count() > MOST_ENTRIES {
        root.refuse(
            key,
            format!("has over {MOST_ENTRIES} entries; split them over several daemons"),
        );
    }
    for name in table.keys().filter(|name| !is_valid_name(name)) {
        table.refuse(
            name,
            "a name has up to 40 letters, digits, - and _, with a letter or digit at both ends",
        );
    }
    table
        .keys()
        .filter_map(|name| Some((name.into(), read(&table, name)?)))
        .collect()
}

fn group<'a>(groups: &Table<'a>, name: &'a str) -> Option<Keys> {
    groups.get(
        name,
        "a table of its own for each group, such as [groups.web]",
        |it| it.as_object().cloned().map(Keys),
    )
}

/// A secret pasted here by mistake must not be quoted back. Hetzner's tokens have 64 characters.
fn variable_name(fields: &Table<'_>, key: &'static str) -> Option<String> {
    let is_name = |text: &str| {
        (1..64).contains(&text.len())
            && text
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    fields.get_quietly(
        key,
        "the name of an environment variable, not its value",
        |it| is_name(it).then(|| it.into()),
    )
}

fn secret(
    fields: &Table<'_>,
    variable: &'static str,
    file: &'static str,
    folder: &Path,
) -> Option<Secret> {
    if fields.has(variable) && fields.has(file) {
        fields.refuse(
            file,
            format!("cannot be combined with {variable}; keep one of them"),
        );
    }
    let file = fields.text(file).map(|it| Secret::File(folder.join(it)));
    variable_name(fields, variable)
        .map(Secret::Environment)
        .or(file)
}
