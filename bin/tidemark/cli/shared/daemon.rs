//! The running daemon and its groups, for the commands that change something.

use anyhow::{Result, anyhow, bail};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tidemark_query::words::no_such_group;
use tidemark_settings::is_valid_name;
use tidemark_store::Error;

use super::Common;
use super::place::Place;
use super::remote::Remote;
use super::source::Source;
use crate::Misuse;
use crate::http::{CHANNEL_HEADER, USER_HEADER, may_change};

pub struct RunningGroup {
    place: Place,
    name: String,
}

impl RunningGroup {
    pub(in crate::cli) fn named(name: &str, common: &Common) -> Result<Self> {
        Self::at(Place::of(common)?, name)
    }

    pub fn at(place: Place, name: &str) -> Result<Self> {
        if !is_valid_name(name) {
            let known = place
                .config()
                .into_iter()
                .flat_map(|it| it.plan.groups.keys());
            bail!(Misuse(no_such_group(name, known)));
        }
        Ok(Self {
            place,
            name: name.into(),
        })
    }

    pub fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: &Value,
    ) -> Result<T> {
        self.place
            .call(method, &format!("/v1/groups/{}{route}", self.name), body)
    }
}

impl Place {
    /// The daemon is looked for anew each time, since it may have restarted on another port.
    pub fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Value) -> Result<T> {
        let remote = match self {
            Self::Host(config) => Source::running(config)?.ok_or(Error::NotRunning)?,
            Self::Url(url) => Remote::at(url)?,
        };
        let user = ["SUDO_USER", "USER", "LOGNAME"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok());
        let request = remote
            .request(method.clone(), path)
            .header(CHANNEL_HEADER, "cli");
        let request = user
            .filter(|user| user.chars().all(|it| it == ' ' || it.is_ascii_graphic()))
            .into_iter()
            .fold(request, |it, user| it.header(USER_HEADER, user));
        let request = match method {
            Method::GET => request,
            _ => request.json(body),
        };
        let (status, answer) = if may_change(method.as_str(), path) {
            remote.send_change(request)?
        } else {
            let response = remote.send(request)?;
            let status = response.status();
            (status, response.json().map_err(|it| remote.silence(it))?)
        };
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
