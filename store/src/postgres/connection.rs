//! Statements with a time limit, on a connection that is made again when it fails.
//!
//! None is prepared by name or leaves anything in the session, so a pooler in transaction mode works.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::lookup_host;
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::timeout;
use tokio_postgres::Row;
use tokio_postgres::config::Host;

use super::Database;
use super::database::{Server, Wanted};
use super::session::{IS_READ_ONLY, Parameters, Session, column, silent_for, unreachable};
use crate::Error;

const LEAST_PATIENCE_WITH_A_HOST: Duration = Duration::from_secs(2);

const KIND_OF_SERVER: &str = "
    SELECT pg_is_in_recovery() AS is_standby,
           current_setting('transaction_read_only') = 'on' AS is_read_only";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    /// A server that is read-only is passed over.
    Write,
}

pub(super) struct Connection {
    database: Database,
    access: Access,
    patience: Duration,
    /// Held for the whole of a statement, so that a cancel cannot hit another one.
    line: Mutex<Line>,
}

#[derive(Default)]
struct Line {
    session: Option<Arc<Session>>,
    /// The one of the URL's hosts that served last, which is tried first.
    server: usize,
}

impl Connection {
    pub fn to(database: &Database, access: Access, patience: Duration) -> Self {
        Self {
            database: database.clone(),
            access,
            patience,
            line: Mutex::default(),
        }
    }

    pub async fn query(
        &self,
        statement: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, Error> {
        self.attempt(|session| async move { session.query(statement, parameters).await })
            .await
    }

    pub async fn execute(&self, statements: &str) -> Result<(), Error> {
        self.attempt(|session| async move { session.execute(statements).await })
            .await
    }

    pub async fn attempt<T, Work: Future<Output = Result<T, Error>>>(
        &self,
        work: impl FnOnce(Arc<Session>) -> Work,
    ) -> Result<T, Error> {
        let mut line = self.take_turn().await?;
        let session = self.session_on(&mut line).await?;
        let outcome = session.within(self.patience, work(session.clone())).await;
        // After a failover, the same address may lead to another server.
        if outcome.is_err() {
            line.session = None;
        }
        outcome
    }

    /// For a transaction, which must not go on over a new connection.
    pub async fn session(&self) -> Result<Arc<Session>, Error> {
        self.session_on(&mut *self.take_turn().await?).await
    }

    async fn take_turn(&self) -> Result<MutexGuard<'_, Line>, Error> {
        in_time(self.patience, async { Ok(self.line.lock().await) }).await
    }

    async fn session_on(&self, line: &mut Line) -> Result<Arc<Session>, Error> {
        if let Some(session) = line.session.as_ref().filter(|it| !it.is_closed()) {
            return Ok(session.clone());
        }
        let (servers, mut faults) = (&self.database.servers, Vec::new());
        for index in (line.server..servers.len()).chain(0..line.server) {
            match self.connect(&servers[index]).await {
                Ok(session) => {
                    line.server = index;
                    return Ok(line.session.insert(session.into()).clone());
                }
                Err(error) if servers.len() == 1 => return Err(error),
                Err(Error::Database(fault)) => faults.push(format!("Host {} {fault}", index + 1)),
                Err(error) => return Err(error),
            }
        }
        faults.sort();
        Err(Error::Database(format!(
            "has no host that can be used. {}",
            faults.join(". ")
        )))
    }

    /// Each address has its own time for all of signing in, since one may accept and then hang.
    async fn connect(&self, server: &Server) -> Result<Session, Error> {
        let share = self.patience / self.database.servers.len() as u32;
        let patience = *self.database.config.get_connect_timeout().unwrap_or(&share);
        let patience = patience.max(LEAST_PATIENCE_WITH_A_HOST);
        let mut outcome = Err(unreachable("its host has no address".into()));
        for address in in_time(patience, addresses_of(server)).await? {
            let connecting = async {
                let session = Session::open(&self.database, server, address).await?;
                self.check_kind(&session).await.map(|()| session)
            };
            outcome = in_time(patience, connecting).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    async fn check_kind(&self, session: &Session) -> Result<(), Error> {
        for row in session.query(KIND_OF_SERVER, &[]).await? {
            let is_standby: bool = column(&row, "is_standby")?;
            let is_read_only: bool = column(&row, "is_read_only")?;
            if is_read_only && self.access == Access::Write {
                return Err(Error::Database(IS_READ_ONLY.into()));
            }
            let is_wanted = match self.database.wanted {
                Wanted::Any => true,
                Wanted::ReadWrite => !is_read_only,
                Wanted::ReadOnly => is_read_only,
                Wanted::Primary => !is_standby,
                Wanted::Standby => is_standby,
            };
            if !is_wanted {
                return Err(Error::Database(
                    "is not what target_session_attrs in its URL asks for; name the primary, and ask for read-write"
                        .into(),
                ));
            }
        }
        Ok(())
    }
}

/// `None` stands for a socket in the file system.
async fn addresses_of(server: &Server) -> Result<Vec<Option<IpAddr>>, Error> {
    let (Host::Tcp(name), None) = (&server.host, server.address) else {
        return Ok(vec![server.address]);
    };
    let found = lookup_host((name.as_str(), server.port)).await;
    let found = found.map_err(|error| unreachable(error.to_string()))?;
    Ok(found.map(|it| Some(it.ip())).collect())
}

async fn in_time<T>(
    patience: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let late = |_| Err(silent_for(patience));
    timeout(patience, work).await.unwrap_or_else(late)
}
