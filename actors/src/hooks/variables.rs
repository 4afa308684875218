//! The environment of a hook, which is also the `env` of a user data template.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::net::IpAddr;
use std::sync::Arc;

use dashmap::DashSet;
use tidemark_events::{GroupName, ServerInfo, ServerName};

pub const ADMIN_TOKEN_VARIABLE: &str = "TIDEMARK_ADMIN_TOKEN";
pub const READ_TOKEN_VARIABLE: &str = "TIDEMARK_READ_TOKEN";
const ALWAYS_SECRET: [&str; 3] = ["HCLOUD_TOKEN", ADMIN_TOKEN_VARIABLE, READ_TOKEN_VARIABLE];
const RELEASE_VARIABLE: &str = "TIDEMARK_RELEASE";
const FACT_PREFIX: &str = "TIDEMARK_SERVER_";

/// The variables that any configuration since the start has named as secrets.
#[derive(Clone, Default)]
pub struct SecretNames(Arc<DashSet<String>>);

impl SecretNames {
    pub fn add(&self, names: &BTreeSet<String>) {
        for name in names {
            self.0.insert(name.clone());
        }
    }

    fn has(&self, name: &str) -> bool {
        ALWAYS_SECRET.contains(&name) || self.0.contains(name)
    }
}

/// A program's environment variables. Not `Debug`: they hold the user's other secrets.
#[derive(Clone)]
pub struct Variables(pub BTreeMap<OsString, OsString>);

impl Variables {
    /// The daemon's environment without its secrets, for a server that may not exist yet.
    pub(crate) fn new(secrets: &SecretNames, group: &GroupName, server: &ServerName) -> Self {
        let mut variables = Self::of_group(secrets, group);
        variables.name_the_server(server);
        variables
    }

    pub(crate) fn of_group(secrets: &SecretNames, group: &GroupName) -> Self {
        let is_inherited = |name: &str| {
            !secrets.has(name) && !name.starts_with(FACT_PREFIX) && name != RELEASE_VARIABLE
        };
        let inherited =
            std::env::vars_os().filter(|(name, _)| is_inherited(&name.to_string_lossy()));
        let mut variables = Self(inherited.collect());
        variables
            .0
            .insert("TIDEMARK_GROUP".into(), group.to_string().into());
        variables
    }

    pub(crate) fn with_release(mut self, release: Option<&String>) -> Self {
        self.0
            .extend(release.map(|it| (RELEASE_VARIABLE.into(), it.into())));
        self
    }

    pub(crate) fn name_the_server(&mut self, name: &ServerName) {
        self.add_fact("NAME", name);
    }

    /// Adds the server's id and addresses. `address` is the address that probes use.
    pub(crate) fn describe(&mut self, server: &ServerInfo, address: Option<IpAddr>) {
        self.add_fact("ID", server.id.0);
        let addresses = [
            ("ADDRESS", address),
            ("PUBLIC_IPV4", server.public_ipv4),
            ("PUBLIC_IPV6", server.public_ipv6),
            ("PRIVATE_IP", server.private_ip),
        ];
        for (name, address) in addresses {
            if let Some(address) = address {
                self.add_fact(name, address);
            }
        }
    }

    fn add_fact(&mut self, name: &str, value: impl ToString) {
        self.0.insert(
            format!("{FACT_PREFIX}{name}").into(),
            value.to_string().into(),
        );
    }

    /// The variables whose name and value are valid UTF-8.
    pub fn texts(&self) -> BTreeMap<&str, &str> {
        let all = self.0.iter();
        all.filter_map(|(name, value)| name.to_str().zip(value.to_str()))
            .collect()
    }
}
