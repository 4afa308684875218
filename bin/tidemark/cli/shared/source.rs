//! The log for reading: through the daemon while it runs, and from the data folder otherwise.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use tidemark_engine::{Group, State};
use tidemark_events::Time;
use tidemark_query::audit::{self, Unanswered};
use tidemark_query::words::no_such_group;
use tidemark_store::{DiskStore, Error, Log};

use super::Common;
use super::place::Place;
use super::remote::Remote;
use crate::config::Config;
use crate::{Misuse, times};

/// A daemon that is starting or stopping holds the folder for a moment without answering.
const TRIES: u32 = 30;
pub const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub struct Source {
    pub log: Arc<dyn Log>,
    pub is_running: bool,
}

impl Source {
    pub(in crate::cli) fn open(common: &Common) -> Result<Self> {
        Ok(Self::at(&Place::of(common)?)?)
    }

    pub fn at(place: &Place) -> Result<Self, Error> {
        match place {
            Place::Host(config) => Self::of(config),
            Place::Url(url) => Ok(Self {
                log: Arc::new(Remote::at(url)?),
                is_running: true,
            }),
        }
    }

    pub fn of(config: &Config) -> Result<Self, Error> {
        if let Some(remote) = Self::running(config)? {
            return Ok(Self {
                log: Arc::new(remote),
                is_running: true,
            });
        }
        match DiskStore::open_for_reading(&config.data_dir) {
            Err(Error::InUse(_)) => Self::of(config),
            log => Ok(Self {
                log: log?,
                is_running: false,
            }),
        }
    }

    /// `None` if no daemon holds the data folder.
    pub fn running(config: &Config) -> Result<Option<Remote>, Error> {
        let connect = || match DiskStore::is_in_use(&config.data_dir) {
            Ok(false) => Ok(None),
            Err(Error::Io { cause, path }) if cause.kind() != ErrorKind::PermissionDenied => {
                Err(Error::Io { cause, path })
            }
            _ => Remote::on_this_host(config).map(Some),
        };
        for _ in 1..TRIES {
            match connect() {
                Err(Error::Silent(_)) => std::thread::sleep(RETRY_PAUSE),
                outcome => return outcome,
            }
        }
        connect()
    }

    /// A rehearsal's clock is ahead of the real one, and "2h ago" then means on that clock.
    pub fn time(&self, typed: &str) -> Result<Time> {
        Ok(times::parse(typed, audit::end(&*self.log)?.max(Utc::now().into())).map_err(Misuse)?)
    }
}

pub fn group<'a>(state: &'a State, name: &str) -> Result<&'a Group, Misuse> {
    state
        .groups
        .get(&name.into())
        .ok_or_else(|| Misuse(no_such_group(name, state.groups.keys())))
}

/// Asking for what the log does not hold is a wrong call.
pub fn asked<T>(answer: Result<T, Unanswered>) -> Result<T> {
    answer.map_err(|unanswered| match unanswered {
        Unanswered::NotInLog(why) => Misuse(why).into(),
        Unanswered::Store(error) => error.into(),
    })
}
