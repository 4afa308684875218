//! One connection to one server, and what its failures mean.

use std::net::IpAddr;
use std::pin::pin;
use std::time::Duration;

use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Database;
use super::database::Server;
use crate::Error;

pub(super) const LACKS_A_PRIVILEGE: &str = "user lacks a privilege; it must own the schema tidemark, or have CREATE on the database to make it";
pub(super) const IS_READ_ONLY: &str = "is read-only; name the primary in its URL";

const LONGEST_WAIT_FOR_A_CANCEL: Duration = Duration::from_secs(2);
/// The server ignores a request to cancel that overtakes its statement.
const BETWEEN_CANCELS: Duration = Duration::from_millis(500);

pub(super) type Parameters<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

pub(super) struct Session {
    client: Client,
    driver: AbortHandle,
    tls: MakeRustlsConnect,
}

/// A connection that hangs would otherwise be kept until the system gives it up.
impl Drop for Session {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Session {
    pub async fn open(
        database: &Database,
        server: &Server,
        address: Option<IpAddr>,
    ) -> Result<Self, Error> {
        let (mut config, tls) = (database.config.clone(), database.tls.clone());
        match &server.host {
            Host::Tcp(name) => config.host(name),
            Host::Unix(folder) => config.host_path(folder),
        };
        match address {
            Some(address) => config.hostaddr(address),
            // A socket in the file system has no TLS.
            None => config.ssl_mode(SslMode::Disable),
        };
        let connecting = config.port(server.port).connect(tls.clone());
        let (client, driver) = connecting.await.map_err(explained)?;
        Ok(Self {
            client,
            driver: tokio::spawn(driver).abort_handle(),
            tls,
        })
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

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

    /// Cancels a statement that is late. A server that waits for a lock or a standby does not notice
    /// a closed connection, and `statement_timeout` does not end the wait for a standby.
    pub async fn within<T>(
        &self,
        patience: Duration,
        statement: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let mut statement = pin!(statement);
        if let Ok(outcome) = timeout(patience, &mut statement).await {
            return outcome;
        }
        let token = self.client.cancel_token();
        let cancelling = async {
            while token.cancel_query(self.tls.clone()).await.is_ok() {
                sleep(BETWEEN_CANCELS).await;
            }
        };
        // Its answer is not believed: a cancelled wait for a standby is reported as a success.
        let has_ended = tokio::select! {
            _ = statement => true,
            _ = timeout(LONGEST_WAIT_FOR_A_CANCEL, cancelling) => false,
        };
        Err(match has_ended {
            true => Error::Database(format!(
                "did not finish a statement within {} s; check that its synchronous standby runs, \
                 and that nothing holds a lock in the schema tidemark",
                patience.as_secs()
            )),
            false => silent_for(patience),
        })
    }
}

pub(super) fn column<'a, T: FromSql<'a>>(row: &'a Row, name: &str) -> Result<T, Error> {
    row.try_get(name).map_err(|_| {
        Error::Damaged(format!(
            "the database's column {name} is not as Tidemark made it"
        ))
    })
}

pub(super) fn silent_for(patience: Duration) -> Error {
    unreachable(format!("no answer within {} s", patience.as_secs()))
}

pub(super) fn unreachable(cause: String) -> Error {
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
        SqlState::READ_ONLY_SQL_TRANSACTION => IS_READ_ONLY.into(),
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
