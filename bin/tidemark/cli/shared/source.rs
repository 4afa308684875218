//! The log for reading: through the daemon while it runs, and from the data folder or the database
//! otherwise.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use tidemark_engine::{Group, State};
use tidemark_events::Time;
use tidemark_query::audit::{self, Unanswered};
use tidemark_query::words::no_such_group;
use tidemark_store::{Database, DiskStore, Error, Log, PostgresStore};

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
    /// The daemon that it is read through.
    pub daemon: Option<Arc<Remote>>,
}

impl Source {
    pub(in crate::cli) fn open(common: &Common) -> Result<Self> {
        Ok(Self::at(&Place::of(common)?)?)
    }

    pub fn at(place: &Place) -> Result<Self, Error> {
        match place {
            Place::Host(config) => Self::of(config),
            Place::Url(url) => Ok(Self::through(Remote::at(url)?)),
        }
    }

    fn through(daemon: Remote) -> Self {
        let daemon = Arc::new(daemon);
        Self {
            log: daemon.clone(),
            is_running: true,
            daemon: Some(daemon),
        }
    }

    pub fn of(config: &Config) -> Result<Self, Error> {
        if let Some(remote) = Self::on_this_host(config)? {
            return Ok(Self::through(remote));
        }
        if let Some(database) = database(config)? {
            let (store, leadership) = PostgresStore::open_for_reading(&database, &config.data_dir)?;
            return Ok(Self {
                log: Arc::new(store),
                is_running: leadership.leader.is_some(),
                daemon: None,
            });
        }
        match DiskStore::open_for_reading(&config.data_dir) {
            Err(Error::InUse(_)) => Self::of(config),
            log => Ok(Self {
                log: log?,
                is_running: false,
                daemon: None,
            }),
        }
    }

    /// This host's daemon, or else the leader of a shared log.
    pub fn running(config: &Config) -> Result<Option<Remote>, Error> {
        if let Some(remote) = Self::on_this_host(config)? {
            return Ok(Some(remote));
        }
        let Some(database) = database(config)? else {
            return Ok(None);
        };
        let leader = match PostgresStore::open_for_reading(&database, &config.data_dir) {
            Err(Error::EmptyDatabase) => None,
            opened => opened?.1.leader,
        };
        let leader = leader.and_then(|address| address.parse().ok());
        leader.as_ref().map(Remote::at).transpose()
    }

    /// `None` if no daemon holds the data folder.
    fn on_this_host(config: &Config) -> Result<Option<Remote>, Error> {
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

fn database(config: &Config) -> Result<Option<Database>, Error> {
    config
        .database()
        .map_err(|mistake| Error::Unreachable(mistake.0))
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
