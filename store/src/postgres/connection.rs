//! Statements with a time limit, on a connection that is made again when it fails.
//!
//! None is prepared by name or leaves anything in the session, so a pooler in transaction mode works.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::channel::oneshot;
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::task::AbortHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Row};

use super::Database;
use crate::{Error, Pending};

pub(super) const LACKS_A_PRIVILEGE: &str = "user lacks a privilege; it must own the schema tidemark, or have CREATE on the database to make it";

pub(super) type Parameters<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

/// The database's I/O has a thread of its own, so that busy actors and blocking readers can both use it.
pub(super) struct IoThread {
    runtime: Handle,
    _ends_it: oneshot::Sender<()>,
}

impl IoThread {
    pub fn start() -> Result<Self, Error> {
        let failed = Error::io(Path::new("a thread for the database"));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(&failed)?;
        let (handle, (ends_it, end)) = (runtime.handle().clone(), oneshot::channel());
        let thread = std::thread::Builder::new().name("database".into());
        thread
            .spawn(move || runtime.block_on(end))
            .map_err(failed)?;
        Ok(Self {
            runtime: handle,
            _ends_it: ends_it,
        })
    }

    pub fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Pending<T> {
        let (reply, answer) = oneshot::channel();
        self.runtime
            .spawn(async move { _ = reply.send(work.await) });
        let gone = |_| Err(Error::Database("connection has been closed".into()));
        answer
            .map(move |answer| answer.unwrap_or_else(gone))
            .boxed()
    }
}

pub(super) struct Session {
    client: Client,
    driver: AbortHandle,
}

/// A connection that hangs would otherwise be kept until the system gives it up.
impl Drop for Session {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Session {
    pub async fn query(
        &self,
        statement: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, Error> {
        self.client
            .query_typed(statement, parameters)
            .await
            .map_err(explained)
    }

    /// Several statements, as one transaction unless they say otherwise.
    pub async fn execute(&self, statements: &str) -> Result<(), Error> {
        self.client
            .batch_execute(statements)
            .await
            .map_err(explained)
    }
}

pub(super) struct Connection {
    database: Database,
    patience: Duration,
    session: Mutex<Option<Arc<Session>>>,
}

impl Connection {
    pub fn to(database: &Database, patience: Duration) -> Self {
        let mut database = database.clone();
        if database.config.get_connect_timeout().is_none() {
            // A dead host must leave time for the next one in the URL.
            let hosts = database.config.get_hosts().len().max(1) as u32;
            database.config.connect_timeout(patience / hosts);
        }
        Self {
            database,
            patience,
            session: Mutex::default(),
        }
    }

    pub async fn query(
        &self,
        statement: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, Error> {
        self.attempt(async { self.session().await?.query(statement, parameters).await })
            .await
    }

    pub async fn attempt<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let outcome = self.in_time(work).await;
        // After a failover, the same address may lead to another server. Whoever holds the lock is
        // connecting anew already.
        if outcome.is_err()
            && let Ok(mut session) = self.session.try_lock()
        {
            *session = None;
        }
        outcome
    }

    /// For a transaction, which must not go on over a new connection.
    pub async fn session(&self) -> Result<Arc<Session>, Error> {
        let mut kept = self.session.lock().await;
        if let Some(session) = kept.as_ref().filter(|it| !it.client.is_closed()) {
            return Ok(session.clone());
        }
        let Database { config, tls } = &self.database;
        let connecting = async { config.connect(tls.clone()).await.map_err(explained) };
        let (client, driver) = self.in_time(connecting).await?;
        let driver = tokio::spawn(driver).abort_handle();
        Ok(kept.insert(Arc::new(Session { client, driver })).clone())
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let late = |_| {
            Err(unreachable(format!(
                "no answer within {} s",
                self.patience.as_secs()
            )))
        };
        tokio::time::timeout(self.patience, work)
            .await
            .unwrap_or_else(late)
    }
}

pub(super) fn column<'a, T: FromSql<'a>>(row: &'a Row, name: &str) -> Result<T, Error> {
    row.try_get(name).map_err(|_| {
        Error::Damaged(format!(
            "the database's column {name} is not as Tidemark made it"
        ))
    })
}

fn unreachable(cause: String) -> Error {
    Error::Database(format!(
        "cannot be reached ({cause}); check that it runs, and the host and port in its URL"
    ))
}

/// PostgreSQL's own words for a failed sign-in would quote parts of the URL.
fn explained(error: tokio_postgres::Error) -> Error {
    let Some(refusal) = error.as_db_error() else {
        return without_answer(&error);
    };
    Error::Database(match *refusal.code() {
        SqlState::INVALID_PASSWORD => "refused the user or the password; correct them in its URL".into(),
        SqlState::INVALID_AUTHORIZATION_SPECIFICATION => "does not let this user in from this host; check the user and sslmode in its URL, and pg_hba.conf".into(),
        SqlState::INVALID_CATALOG_NAME => "that the URL names does not exist; create it".into(),
        SqlState::INSUFFICIENT_PRIVILEGE => LACKS_A_PRIVILEGE.into(),
        SqlState::READ_ONLY_SQL_TRANSACTION => "is read-only; name the primary in its URL".into(),
        _ => format!("answered: {}", refusal.message()),
    })
}

fn without_answer(error: &tokio_postgres::Error) -> Error {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    if error.to_string().contains("TLS") {
        // A certificate's fault goes on to quote the host's name.
        let fault = cause.split('"').next().unwrap_or_default().trim_end();
        return Error::Database(format!(
            "failed the TLS handshake ({fault}); check sslmode and sslrootcert in its URL"
        ));
    }
    if cause.contains("password missing") {
        return Error::Database("asks for a password; add it to its URL".into());
    }
    unreachable(cause)
}
