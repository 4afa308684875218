//! Opens the log, on sled or in PostgreSQL, and starts the daemon on it.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tidemark_actors::{Admission, Daemon, Environment, Membership, admission, preflight};
use tidemark_engine::State;
use tidemark_query::replay;
use tidemark_store::{
    Database, DiskStore, Durability, Log, PostgresStore, SharedStore, Store, WriterThread,
    replace_file,
};

use super::{ADDRESS_FILE, bind, explained};
use crate::Misuse;
use crate::config::{Config, SharedLog};
use crate::http::{ADMIN_TOKEN_VARIABLE, Tokens};
use crate::random::random_hex;

const ID_FILE: &str = "daemon-id";
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);
const LEAST_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Opened {
    pub daemon: Daemon,
    pub listener: TcpListener,
    pub tokens: Tokens,
}

pub(super) async fn open(config: &Config, environment: Environment) -> Result<Opened> {
    let [admin_token, _] = Tokens::from_environment()?;
    Tokens::named_in(config)?;
    let Some((shared, database)) = config.store.as_ref().zip(config.database()?) else {
        return alone(config, environment).await;
    };
    if admin_token.is_none() {
        bail!(Misuse(format!(
            "[store] needs {ADMIN_TOKEN_VARIABLE}, since a follower passes changes on to the leader; set the same one for every daemon"
        )));
    }
    among_others(config, shared, &database, environment).await
}

/// Everything is checked before the data folder is created or added to.
async fn alone(config: &Config, environment: Environment) -> Result<Opened> {
    let open = || DiskStore::open(&config.data_dir, Durability::Synced);
    let existing = DiskStore::exists(&config.data_dir).then(open).transpose()?;
    let log = existing.as_ref().map(Store::log);
    log.iter().try_for_each(|log| log.scrub())?;
    let listener = bind(config.listen)?;
    let state = state_of(log.as_deref())?;
    preflight(&config.plan, &state, &environment)
        .await
        .map_err(|error| explained(error, config))?;

    let store = existing.map_or_else(open, Ok)?;
    ensure!(
        store.log().head() == state.seq,
        "another Tidemark wrote to the data folder meanwhile"
    );
    let tokens = Tokens::load_or_create(config)?;
    note_address(&config.data_dir, listener.local_addr()?)?;
    let store = Arc::new(WriterThread::start(store)?);
    let started = Daemon::start(&config.plan, state, store, environment).await;
    let daemon = started.map_err(|error| explained(error, config))?;
    Ok(Opened {
        daemon,
        listener,
        tokens,
    })
}

async fn among_others(
    config: &Config,
    shared: &SharedLog,
    database: &Database,
    environment: Environment,
) -> Result<Opened> {
    let patience = LEAST_PATIENCE.max(shared.lease / 3);
    let store = PostgresStore::open(database, &config.data_dir, patience)?;
    let listener = bind(config.listen)?;
    let (state, listens_at) = (state_of(Some(&store))?, listener.local_addr()?);
    let admission = admission(&config.plan, &state, store.is_familiar(), &environment).await?;
    match &admission {
        Admission::Granted => store.enrol()?,
        Admission::Open => {}
        Admission::Postponed(why) => tracing::warn!("{why}"),
    }
    if shared.advertise.is_none() && listens_at.ip().is_unspecified() {
        tracing::warn!("no other host can reach this daemon at {listens_at}; set store.advertise");
    }
    let tokens = Tokens::load_or_create(config)?;
    note_address(&config.data_dir, listens_at)?;
    let membership = Membership {
        store: Arc::new(store),
        id: daemon_id(&config.data_dir)?,
        address: shared
            .advertise
            .clone()
            .unwrap_or(format!("http://{listens_at}")),
        lease: shared.lease,
        poll: BETWEEN_LOOKS,
        admission,
    };
    let joined = Daemon::join(&config.plan, state, membership, environment).await;
    let daemon = joined.map_err(|error| explained(error, config))?;
    Ok(Opened {
        daemon,
        listener,
        tokens,
    })
}

fn state_of(log: Option<&dyn Log>) -> Result<State> {
    let mut state = match log {
        Some(log) => replay::state(log, None)?,
        None => State::default(),
    };
    if state.seq == 0 {
        state.log_id = random_hex(6)?.as_str().into();
    }
    Ok(state)
}

fn note_address(data_dir: &Path, address: SocketAddr) -> Result<(), tidemark_store::Error> {
    let path = data_dir.join(ADDRESS_FILE);
    std::fs::write(&path, address.to_string())
        .map_err(|cause| tidemark_store::Error::Io { path, cause })
}

fn daemon_id(data_dir: &Path) -> Result<String> {
    let path = data_dir.join(ID_FILE);
    if let Ok(id) = std::fs::read_to_string(&path) {
        return Ok(id.trim().into());
    }
    let id = random_hex(6)?;
    replace_file(&path, id.as_bytes())?;
    Ok(id)
}
