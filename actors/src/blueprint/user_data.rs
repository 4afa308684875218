//! The user data of new servers: a file that is sent as it is, or a template.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tidemark_engine::fleet::placement::choices;
use tidemark_events::{Problem, Template};
use tidemark_query::words::list;

use super::Inputs;
use super::render::{Fault, HookValues, NewServerFacts, render};
use crate::Environment;
use crate::hooks::Variables;
use crate::secret::fingerprint;

const LARGEST_BYTES: usize = 32 << 10;
const LARGEST_TEMPLATE_BYTES: usize = 1 << 20;
const TOO_LARGE: &str =
    "over Hetzner's limit of 32 KiB; move the bulk into a snapshot, or download it at boot";
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// In lower case.
const CLOUD_INIT_HEADERS: [&str; 8] = [
    "#cloud-config",
    "#!",
    "#include",
    "#cloud-boothook",
    "#part-handler",
    "## template: jinja",
    "content-type:",
    "mime-version:",
];

/// Not `Debug`, and never stored: it may hold secrets.
pub(crate) struct UserData {
    pub file: String,
    text: String,
    is_template: bool,
}

impl UserData {
    pub fn read(environment: &Environment, template: &Template) -> Result<Option<Self>, Problem> {
        let (file, is_template) = match (&template.user_data_template, &template.user_data_file) {
            (Some(file), _) => (file, true),
            (None, Some(file)) => (file, false),
            (None, None) => return Ok(None),
        };
        let mut data = Self {
            file: file.clone(),
            text: String::new(),
            is_template,
        };
        let allowed = environment.file().host_names.allow(file);
        allowed.map_err(|why| data.problem(why))?;
        let largest = if is_template {
            LARGEST_TEMPLATE_BYTES
        } else {
            LARGEST_BYTES
        };
        let mut bytes = Vec::new();
        let read = std::fs::File::open(environment.folder.join(file))
            .and_then(|file| file.take(largest as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|error| {
            data.problem(format!(
                "cannot read {file}: {error}; paths are relative to the configuration file"
            ))
        })?;
        if bytes.len() > largest {
            return Err(data.problem(format!("{file} is {TOO_LARGE}")));
        }
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
        if has_errors {
            return Err(data.problem(format!(
                "{file} is not UTF-8 text; save it as UTF-8, or in base64 if it is compressed"
            )));
        }
        data.text = text.into();
        Ok(Some(data))
    }

    /// A hash of the text before rendering, so that changed values make no server outdated.
    pub fn digest(&self) -> String {
        fingerprint(&[&self.text])
    }

    /// The user data for one server. `None` only in a trial.
    pub fn for_server(&self, facts: &NewServerFacts<'_>) -> Result<Option<String>, Problem> {
        if !self.is_template {
            return Ok(Some(self.text.clone()));
        }
        render(&self.text, facts, LARGEST_BYTES).map_err(|fault| self.problem(self.explain(fault)))
    }

    /// Renders a trial for a made-up server of each choice, without running a hook. Returns the
    /// user data of the first choice.
    pub fn sample(
        &self,
        environment: &Environment,
        inputs: &Inputs,
    ) -> Result<Option<String>, Problem> {
        let choices = choices(inputs.settings.template.as_ref(), inputs.seed.as_ref());
        let group = &inputs.owner.group;
        let name = &format!("{group}-0000-1").as_str().into();
        // A made-up release, because the group may not have one yet.
        let release = String::from("release");
        let variables =
            &Variables::new(&environment.secret_names, group, name).with_release(Some(&release));
        let no_values = HookValues::new();
        let trial = |server_type, location| {
            self.for_server(&NewServerFacts {
                group,
                name,
                server_type,
                location,
                variables,
                release: Some(&release),
                hook: (!inputs.has_before_create).then_some(&no_values),
            })
        };
        for choice in choices.iter().skip(1) {
            trial(choice.0, choice.1)?;
        }
        let (server_type, location) = choices.first().map_or(("", ""), |it| (it.0, it.1));
        trial(server_type, location)
    }

    /// Whether cloud-init knows the format. On Hetzner it also takes base64, of text or of gzip.
    pub fn is_read_by_cloud_init(text: &str) -> bool {
        let unbroken: String = text.split_whitespace().collect();
        let bytes = BASE64_STANDARD.decode(unbroken).unwrap_or(text.into());
        if bytes.starts_with(&GZIP_MAGIC) {
            return true;
        }
        let text = String::from_utf8_lossy(&bytes).trim_start().to_lowercase();
        text.is_empty() || CLOUD_INIT_HEADERS.iter().any(|it| text.starts_with(it))
    }

    fn explain(&self, fault: Fault) -> String {
        let file = &self.file;
        match fault {
            Fault::Syntax { line } => format!(
                "{file} is not valid Jinja at line {line}; put text that is not meant for Jinja \
                 between {{% raw %}} and {{% endraw %}}"
            ),
            Fault::DoubtfulComment { line } => format!(
                "{file}, line {line}: `{{#` opens a Jinja comment, which would drop all up to a later \
                 `#}}`; put text that is meant for the server between {{% raw %}} and {{% endraw %}}, \
                 and a comment of several lines on lines of its own"
            ),
            Fault::Undefined { names, line } => {
                let remedy = match names.first().and_then(|name| name.split_once('.')) {
                    Some(("env", _)) => {
                        "set it in the daemon's environment; Tidemark's own secrets are left out of env"
                    }
                    Some(("hook", _)) => {
                        "have the before_create hook print it, in one JSON object of up to 64 KiB, \
                         and nothing else on its standard output"
                    }
                    _ => {
                        "a template has server.name, server.location, server.type, group, env.NAME and hook.NAME"
                    }
                };
                format!(
                    "{file}, line {line}: {} is undefined; {remedy}",
                    list(names, "or")
                )
            }
            Fault::TooLarge => format!("the user data rendered from {file} is {TOO_LARGE}"),
            Fault::Other { kind, line } => {
                format!("{file}, line {line}: {kind}; correct that line")
            }
        }
    }

    fn problem(&self, message: String) -> Problem {
        let key = if self.is_template {
            "user_data_template"
        } else {
            "user_data_file"
        };
        Problem::new(format!("template.{key}"), message)
    }
}
