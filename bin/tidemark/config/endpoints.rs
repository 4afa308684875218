//! `[prometheus.NAME]`, and what a `url` is sent with. No message quotes a value, since a header may be a secret.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use http::{HeaderName, HeaderValue};
use secrecy::SecretString;
use tidemark_actors::sources::{Credentials, Endpoint};
use tidemark_events::Problem;
use tidemark_hetzner::Roots;
use tidemark_settings::{Table, plain_address};

use super::{named, secret};

const EXAMPLE: &str = "{ url = \"https://metrics.example.com\", token_env = \"PROM_TOKEN\" }";

/// A source whose files have not been read, since only the daemon and `check` need them.
pub(super) struct Entry {
    source: Endpoint,
    ca_file: Option<PathBuf>,
}

pub(super) fn prometheus(root: &Table<'_>, folder: &Path) -> BTreeMap<String, Entry> {
    named(root, "prometheus", |all, name| {
        let fields = all.quiet_table(name, EXAMPLE)?;
        fields.require(&["url"], EXAMPLE);
        let valid = "an http or https address without user, password or query";
        let url = fields.get_quietly("url", valid, plain_address);
        Some(entry(&fields, url.unwrap_or_default(), folder))
    })
}

pub(super) fn entry(fields: &Table<'_>, url: String, folder: &Path) -> Entry {
    let source = Endpoint {
        url,
        credentials: credentials(fields, folder),
        headers: headers(fields),
        roots: None,
    };
    if source.credentials.is_some()
        && source
            .headers
            .iter()
            .any(|it| it.0 == http::header::AUTHORIZATION)
    {
        fields.refuse(
            "headers",
            "has Authorization beside a token or a password; keep one of them",
        );
    }
    Entry {
        source,
        ca_file: fields.text("ca_file").map(|it| folder.join(it)),
    }
}

fn credentials(fields: &Table<'_>, folder: &Path) -> Option<Credentials> {
    let token = secret(fields, "token_env", "token_file", folder);
    let password = secret(fields, "password_env", "password_file", folder);
    let has_password = fields.has("password_env") || fields.has("password_file");
    match (token, fields.text("username"), password) {
        (None, Some(username), Some(password)) => {
            return Some(Credentials::Password { username, password });
        }
        (token, None, None) => return token.map(Credentials::Token),
        (Some(_), ..) => fields.refuse(
            "username",
            "and a password cannot be combined with a token; keep one of them",
        ),
        (None, None, Some(_)) => fields.refuse("username", "is missing; a password needs one"),
        (None, Some(_), None) if has_password => {}
        (None, Some(_), None) => fields.refuse(
            "password_env",
            "is missing; set it, or password_file, beside username",
        ),
    }
    None
}

fn headers(fields: &Table<'_>) -> Vec<(HeaderName, SecretString)> {
    let Some(table) = fields.quiet_table("headers", "{ X-Scope-OrgID = \"shop\" }") else {
        return Vec::new();
    };
    let header = |key| {
        let is_valid = |text: &str| HeaderValue::from_str(text).is_ok();
        let value = table.get_quietly(key, "one line of text in quotes", |it| {
            is_valid(it).then_some(it)
        });
        let name = HeaderName::try_from(key)
            .map_err(|_| table.refuse(key, "is not a name that a header can have"));
        Some((name.ok()?, value?.into()))
    };
    table.keys().filter_map(header).collect()
}

impl Entry {
    pub fn variable(&self) -> Option<String> {
        self.source.credentials.as_ref()?.secret().variable()
    }

    /// `table` is where it stands in the file.
    pub fn resolve(&self, table: &str) -> Result<Endpoint, Problem> {
        let problem = |key: &str, message| Problem::new(format!("{table}.{key}"), message);
        if let Some(credentials) = &self.source.credentials {
            let what = if matches!(credentials, Credentials::Token(_)) {
                "token"
            } else {
                "password"
            };
            let place = if self.variable().is_some() {
                "env"
            } else {
                "file"
            };
            credentials
                .secret()
                .read()
                .map_err(|why| problem(&format!("{what}_{place}"), why))?;
        }
        let read_roots = |path: &PathBuf| {
            let shown = path.display();
            let pem =
                std::fs::read(path).map_err(|error| format!("cannot read {shown}: {error}"))?;
            Roots::from_pem(pem).ok_or(format!(
                "{shown} holds no certificate; give the CA's certificate in PEM format"
            ))
        };
        let roots = self.ca_file.as_ref().map(read_roots).transpose();
        Ok(Endpoint {
            roots: roots.map_err(|why| problem("ca_file", why))?,
            ..self.source.clone()
        })
    }
}
