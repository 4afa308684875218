//! One group of the running daemon, for the commands that change something.

use anyhow::{Result, anyhow, bail};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tidemark_query::words::no_such_group;
use tidemark_settings::is_valid_name;
use tidemark_store::Error;

use super::Common;
use super::source::Source;
use crate::Misuse;
use crate::config::Config;
use crate::http::{CHANNEL_HEADER, USER_HEADER};

pub struct RunningGroup {
    config: Config,
    name: String,
}

impl RunningGroup {
    pub(in crate::cli) fn named(name: &str, common: &Common) -> Result<Self> {
        let config = Config::locate(&common.config)?;
        if !is_valid_name(name) {
            bail!(Misuse(no_such_group(name, config.plan.groups.keys())));
        }
        Ok(Self {
            config,
            name: name.into(),
        })
    }

    /// The daemon is looked for anew each time, since it may have restarted on another port.
    pub fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: &Value,
    ) -> Result<T> {
        let remote = Source::running(&self.config)?.ok_or(Error::NotRunning)?;
        let user = ["SUDO_USER", "USER", "LOGNAME"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok());
        let request = remote
            .request(method.clone(), &format!("/v1/groups/{}{route}", self.name))
            .header(CHANNEL_HEADER, "cli");
        let request = user
            .filter(|user| user.chars().all(|it| it == ' ' || it.is_ascii_graphic()))
            .into_iter()
            .fold(request, |it, user| it.header(USER_HEADER, user));
        let response = remote.send(if method == Method::GET {
            request
        } else {
            request.json(body)
        })?;
        let status = response.status();
        let answer: Value = response.json().map_err(|_| Error::Silent(remote.address))?;
        let detail = answer["detail"]
            .as_str()
            .unwrap_or(status.as_str())
            .to_owned();
        match status {
            StatusCode::OK => Ok(serde_json::from_value(answer)?),
            StatusCode::NOT_FOUND | StatusCode::UNPROCESSABLE_ENTITY | StatusCode::BAD_REQUEST => {
                bail!(Misuse(detail))
            }
            _ => Err(anyhow!(detail)),
        }
    }
}
