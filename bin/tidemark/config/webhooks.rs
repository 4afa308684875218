//! `[[webhooks]]` and the heartbeat. Their variables are read only by the daemon, so that other commands need none.

use tidemark_actors::{Webhook, WebhookFormat};
use tidemark_events::Problem;
use tidemark_query::words::event_type;
use tidemark_settings::Table;
use url::Url;

use super::variable_name;

const MOST_WEBHOOKS: usize = 20;
const VALID_URL: &str = "an address that starts with https:// or http://, without a user name";

/// A secret address, in the file or in a variable.
pub(super) struct Address {
    url: Option<String>,
    variable: Option<String>,
}

impl Address {
    fn read(fields: &Table<'_>, key: &'static str, variable_key: &'static str) -> Self {
        if fields.has(key) && fields.has(variable_key) {
            fields.refuse(key, format!("set either {key} or {variable_key}"));
        }
        Self {
            url: fields.get_quietly(key, VALID_URL, address),
            variable: variable_name(fields, variable_key),
        }
    }

    pub fn of_the_heartbeat(root: &Table<'_>) -> Self {
        Self::read(root, "heartbeat_url", "heartbeat_url_env")
    }

    pub fn variable(&self) -> Option<String> {
        self.variable.clone()
    }

    /// The error is about the variable.
    pub fn resolve(&self) -> Result<Option<String>, String> {
        let Some(name) = &self.variable else {
            return Ok(self.url.clone());
        };
        let url = address(&from_environment(name)?);
        url.map(Some)
            .ok_or(format!("the variable must hold {VALID_URL}"))
    }
}

fn from_environment(name: &str) -> Result<String, String> {
    let value = std::env::var(name).ok().filter(|value| !value.is_empty());
    value.ok_or(format!("the environment variable {name} is not set"))
}

pub(super) struct Entry {
    address: Address,
    format: WebhookFormat,
    types: Option<Vec<&'static str>>,
    secret_env: Option<String>,
}

impl Entry {
    pub fn variables(&self) -> impl Iterator<Item = String> {
        self.address
            .variable
            .iter()
            .chain(&self.secret_env)
            .cloned()
    }
}

pub(super) fn read(root: &Table<'_>) -> Vec<Entry> {
    let is_list = root.value("webhooks").is_none_or(|it| {
        it.as_array()
            .is_some_and(|all| all.iter().all(|it| it.is_object()))
    });
    // The usual refusal would quote the value, and with it an address.
    if !is_list
        || root
            .value("webhooks")
            .and_then(|it| it.as_array())
            .is_some_and(|all| all.len() > MOST_WEBHOOKS)
    {
        root.refuse(
            "webhooks",
            format!("write each of at most {MOST_WEBHOOKS} under its own [[webhooks]] heading"),
        );
        return Vec::new();
    }
    root.tables("webhooks", "{ url_env = \"SLACK_WEBHOOK\" }", MOST_WEBHOOKS)
        .iter()
        .map(entry)
        .collect()
}

fn entry(fields: &Table<'_>) -> Entry {
    if !fields.has("url") && !fields.has("url_env") {
        fields.refuse("url", "set either url or url_env");
    }
    let known = |typed: &String| {
        event_type(typed)
            .map_err(|why| fields.refuse("types", why))
            .ok()
    };
    Entry {
        address: Address::read(fields, "url", "url_env"),
        format: fields
            .get("format", "json, slack, discord or teams", |it| {
                it.as_str()?.trim().parse().ok()
            })
            .unwrap_or_default(),
        types: fields
            .texts("types")
            .map(|types| types.iter().filter_map(known).collect()),
        secret_env: variable_name(fields, "secret_env"),
    }
}

fn address(text: &str) -> Option<String> {
    let url = Url::parse(text.trim()).ok()?;
    (matches!(url.scheme(), "http" | "https") && url.username().is_empty()).then(|| url.into())
}

pub(super) fn resolve(entries: &[Entry]) -> Result<Vec<Webhook>, Problem> {
    let (mut urls, mut webhooks) = (Vec::new(), Vec::new());
    for (index, entry) in entries.iter().enumerate() {
        let problem =
            |key, message: String| Problem::new(format!("webhooks[{index}].{key}"), message);
        let url = entry
            .address
            .resolve()
            .map_err(|why| problem("url_env", why))?
            .unwrap_or_default();
        if urls.contains(&url) {
            return Err(problem(
                "url",
                "an earlier webhook has the same address; list all its types there".into(),
            ));
        }
        urls.push(url.clone());
        let secret = entry
            .secret_env
            .as_deref()
            .map(from_environment)
            .transpose();
        webhooks.push(Webhook {
            url: url.into(),
            types: entry.types.clone(),
            secret: secret
                .map_err(|why| problem("secret_env", why))?
                .map(Into::into),
            format: entry.format,
        });
    }
    Ok(webhooks)
}
