//! Where a command finds the log and the daemon: by the file, or at `--url`.

use anyhow::Result;
use tidemark_settings::plain_address;
use url::Url;

use super::Common;
use crate::Misuse;
use crate::config::Config;

pub enum Place {
    Host(Box<Config>),
    Url(Url),
}

impl Place {
    pub(in crate::cli) fn of(common: &Common) -> Result<Self, Misuse> {
        let Some(typed) = common.url() else {
            return Ok(Self::Host(Config::locate(&common.config)?.into()));
        };
        // It is not quoted, since a sign-in link or a token may have been pasted.
        let valid = "--url must be the daemon's address, such as http://10.0.0.2:7117, with no user, password or query";
        plain_address(typed)
            .and_then(|address| Url::parse(&address).ok())
            .filter(|url| url.fragment().is_none())
            .map(Self::Url)
            .ok_or(Misuse(valid.into()))
    }

    /// For a command that names the file's mistakes itself.
    pub(in crate::cli) fn without_warning(common: &Common) -> Result<Self, Misuse> {
        if common.url().is_some() {
            return Self::of(common);
        }
        let (config, _) = Config::locate_despite_mistake(&common.config)?;
        Ok(Self::Host(config.into()))
    }

    pub fn config(&self) -> Option<&Config> {
        match self {
            Self::Host(config) => Some(config),
            Self::Url(_) => None,
        }
    }
}

impl Common {
    fn url(&self) -> Option<&str> {
        self.url
            .as_deref()
            .map(str::trim)
            .filter(|url| !url.is_empty())
    }

    pub(in crate::cli) fn needs_the_host(&self, command: &str, needs: &str) -> Result<(), Misuse> {
        match self.url() {
            Some(_) => Err(Misuse(format!(
                "`{command}` needs {needs}; run it on the daemon's host, without --url or TIDEMARK_URL"
            ))),
            None => Ok(()),
        }
    }
}
