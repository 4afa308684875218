//! `[[webhooks]]`. Their variables are read only by the daemon, so that other commands need none.

use tidemark_actors::Webhook;
use tidemark_events::Problem;
use tidemark_query::words::event_type;
use tidemark_settings::Table;
use url::Url;

use super::variable_name;

const MOST_WEBHOOKS: usize = 20;
const VALID_URL: &str = "an address that starts with https:// or http://, without a user name";

pub(super) struct Entry {
    url: Option<String>,
    url_env: Option<String>,
    types: Option<Vec<&'static str>>,
    secret_env: Option<String>,
}

impl Entry {
    pub fn variables(&self) -> impl Iterator<Item = String> {
        self.url_env.iter().chain(&self.secret_env).cloned()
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
    if fields.has("url") == fields.has("url_env") {
        fields.refuse("url", "set either url or url_env");
    }
    let known = |typed: &String| {
        event_type(typed)
            .map_err(|why| fields.refuse("types", why))
            .ok()
    };
    Entry {
        url: fields.get_quietly("url", VALID_URL, address),
        url_env: variable_name(fields, "url_env"),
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
    let mut urls = Vec::new();
    let each = entries.iter().enumerate().map(|(index, entry)| {
        let problem =
            |key, message: String| Problem::new(format!("webhooks[{index}].{key}"), message);
        let variable = |key, name: &String| {
            let value = std::env::var(name).ok().filter(|value| !value.is_empty());
            value.ok_or_else(|| problem(key, format!("the environment variable {name} is not set")))
        };
        let from_environment = entry
            .url_env
            .as_ref()
            .map(|name| variable("url_env", name))
            .transpose()?;
        let url = entry.url.clone().or_else(|| address(&from_environment?));
        let url =
            url.ok_or_else(|| problem("url_env", format!("the variable must hold {VALID_URL}")))?;
        if urls.contains(&url) {
            return Err(problem(
                "url",
                "an earlier webhook has the same address; list all its types there".into(),
            ));
        }
        urls.push(url.clone());
        let secret = entry
            .secret_env
            .as_ref()
            .map(|name| variable("secret_env", name))
            .transpose()?;
        Ok(Webhook {
            url: url.into(),
            types: entry.types.clone(),
            secret: secret.map(Into::into),
        })
    });
    each.collect()
}
