//! A `command` that prints a number, and a `url` that answers one.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use tidemark_events::{FileSource, GroupName, HookOutcome, Problem, ServerInfo};
use tidemark_hetzner::{Body, Direct, Response};
use tidemark_query::words::hook_exit;

use super::answer::{Silence, number_in};
use super::endpoint::Endpoint;
use crate::Environment;
use crate::hooks::{self, HookCall, HookRunner, Occasion, Variables};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: Body = Body::UpToKib(4 << 10);
/// These stand for the server in the `url` and the `pointer` of `busy`.
pub const PLACEHOLDERS: [&str; 3] = ["{name}", "{id}", "{address}"];

#[derive(Clone, Debug)]
pub enum Described {
    /// A program and its arguments.
    Command(Vec<String>),
    Url {
        endpoint: Box<Endpoint>,
        pointer: Option<String>,
    },
}

impl Described {
    pub fn kind(&self) -> FileSource {
        match self {
            Self::Command(_) => FileSource::Command,
            Self::Url { .. } => FileSource::Url,
        }
    }

    /// Why the source's program cannot be run from `folder`.
    pub fn problem(&self, key: &str, folder: &Path) -> Option<Problem> {
        let Self::Command(command) = self else {
            return None;
        };
        let message = hooks::find_program(command.first()?, folder).err()?;
        Some(Problem::new(format!("{key}.command"), message))
    }
}

/// One read of the source that a group has under `key`.
pub(super) struct Read<'a> {
    pub group: &'a GroupName,
    pub key: &'a str,
    /// The server to ask about, with the address that probes use.
    pub server: Option<(&'a ServerInfo, Option<IpAddr>)>,
    /// Drops a command's error output, for reads that repeat every few seconds.
    pub is_quiet: bool,
}

impl Read<'_> {
    pub async fn number(&self, environment: &Environment) -> Result<f64, Silence> {
        let described = environment.file().source(self.group, self.key).cloned();
        let key = self.key;
        match described {
            None => Err(format!("the configuration file no longer has {key}").into()),
            Some(Described::Command(command)) => {
                let number = self.run(environment, command).await;
                number.map_err(|why| format!("the command of {key} {why}").into())
            }
            Some(Described::Url { endpoint, pointer }) => {
                let number = self.fetch(environment, &endpoint, pointer).await;
                number.map_err(|it| it.reworded(|why| format!("the url of {key}: {why}")))
            }
        }
    }

    async fn run(&self, environment: &Environment, command: Vec<String>) -> Result<f64, String> {
        let mut variables = Variables::of_group(&environment.secret_names, self.group);
        let mut label = format!("{} of {}", self.key, self.group);
        if let Some((info, address)) = self.server {
            variables.name_the_server(&info.name);
            variables.describe(info, address);
            label = format!("{} of {}", self.key, info.name);
        }
        let call = HookCall {
            input: Vec::new(),
            occasion: Occasion::Reading {
                label,
                is_quiet: self.is_quiet,
            },
            command,
            folder: environment.folder.clone(),
            variables,
        };
        let running = tokio::time::timeout(COMMAND_TIMEOUT, environment.hook_runner.run(call));
        let Ok(result) = running.await else {
            return Err(format!(
                "did not end within {} s",
                COMMAND_TIMEOUT.as_secs()
            ));
        };
        if result.exit.outcome != HookOutcome::Succeeded {
            return Err(hook_exit(result.exit).to_string());
        }
        number_in(&result.output).map_err(|what| format!("printed {what}"))
    }

    async fn fetch(
        &self,
        environment: &Environment,
        endpoint: &Endpoint,
        pointer: Option<String>,
    ) -> Result<f64, Silence> {
        let mut request = http::Request::get(self.filled_in(&endpoint.url, true)?);
        if endpoint.url.starts_with("http://{address}") {
            request = request.extension(Direct);
        }
        let pointer = pointer.map(|it| self.filled_in(&it, false)).transpose()?;
        let read = |response: &Response| number_in_answer(response, pointer.as_deref());
        endpoint
            .ask(environment, request, LARGEST_ANSWER, read)
            .await
    }

    fn filled_in(&self, text: &str, is_a_url: bool) -> Result<String, String> {
        let Some((info, address)) = self.server else {
            return Ok(text.into());
        };
        let [of_name, of_id, of_address] = PLACEHOLDERS;
        let address = match address {
            Some(IpAddr::V6(address)) if is_a_url => format!("[{address}]"),
            Some(address) => address.to_string(),
            None if text.contains(of_address) => return Err("the server has no address".into()),
            None => String::new(),
        };
        // Escapes the name so that it cannot redirect the call, although Hetzner allows only host
        // names.
        let name: String = url::form_urlencoded::byte_serialize(info.name.as_bytes()).collect();
        let text = text.replace(of_id, &info.id.0.to_string());
        Ok(text.replace(of_address, &address).replace(of_name, &name))
    }
}

fn number_in_answer(response: &Response, pointer: Option<&str>) -> Result<f64, String> {
    let status = response.status();
    if status.is_redirection() {
        return Err(format!("it answered {status}, and no redirect is followed"));
    }
    if !status.is_success() {
        return Err(format!("it answered {status}"));
    }
    let Some(pointer) = pointer else {
        return number_in(response.body())
            .map_err(|what| format!("it answered {what}; for JSON, set pointer"));
    };
    let text = encoding_rs::UTF_8.decode(response.body()).0;
    let document: Value = serde_json::from_str(&text).map_err(|_| "its answer is not JSON")?;
    let found = match document.pointer(pointer) {
        Some(Value::Number(number)) => match number.as_f64().filter(|it| *it >= 0.0) {
            Some(number) => return Ok(number),
            None => "a negative number",
        },
        Some(Value::String(_)) => "a text",
        Some(Value::Array(_)) => "a list",
        Some(Value::Object(_)) => "an object",
        Some(Value::Bool(_)) => "true or false",
        Some(Value::Null) | None => "nothing",
    };
    Err(format!(
        "the pointer {pointer} finds {found}, where a number from 0 up is needed"
    ))
}
