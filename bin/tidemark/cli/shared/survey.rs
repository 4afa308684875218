//! Hetzner as the commands without a daemon reach it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use tidemark_actors::descriptors;
use tidemark_actors::{Environment, SystemClock};
use tidemark_engine::State;
use tidemark_hetzner::{Error, Handling, HttpTransport};
use tidemark_query::replay;
use tidemark_store::{DiskStore, Log};

use super::source::Source;
use crate::Misuse;
use crate::config::Config;

pub fn environment(folder: &Path) -> Result<Environment> {
    Ok(Environment::new(
        Arc::new(SystemClock::REAL),
        Arc::new(HttpTransport::new(descriptors::for_calls())?),
        folder.into(),
    ))
}

/// The log and the state at its end, if `run` has ever made one.
pub fn known(config: &Config) -> Result<(Option<Arc<dyn Log>>, State)> {
    if config.store.is_none() && !DiskStore::exists(&config.data_dir) {
        return Ok(Default::default());
    }
    let log = match Source::of(config) {
        Err(tidemark_store::Error::EmptyDatabase) => return Ok(Default::default()),
        source => source?.log,
    };
    let state = replay::state(&*log, None)?;
    Ok((Some(log), state))
}

pub fn remedy(error: &Error) -> &'static str {
    match error.handling() {
        Handling::BadToken => "create a token in the Hetzner Console, under Security",
        Handling::RateLimited => "wait until the API budget has refilled",
        _ => "check the network and the endpoint, and try again",
    }
}

pub fn explained(error: Error) -> anyhow::Error {
    let text = format!("{error}; {}", remedy(&error));
    if error.handling() == Handling::BadToken {
        Misuse(text).into()
    } else {
        anyhow!(text)
    }
}
