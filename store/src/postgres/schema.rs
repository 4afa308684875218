//! The tables, and their version.

use super::connection::Connection;
use super::session::{LACKS_A_PRIVILEGE, column};
use crate::Error;

const VERSION: i32 = 1;

/// Two daemons may start at once.
const ONE_AT_A_TIME: &str = "SELECT pg_advisory_xact_lock(hashtext('tidemark'));";

/// Left out where the schema exists, since it needs a privilege even then.
const SCHEMA: &str = "CREATE SCHEMA IF NOT EXISTS tidemark;";

const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS tidemark.log (
        only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
        version integer NOT NULL,
        oldest_reader bytea NOT NULL DEFAULT '\\x000000',
        head bigint NOT NULL DEFAULT 0,
        epoch bigint NOT NULL DEFAULT 0,
        leader text NOT NULL DEFAULT '',
        lease_ends timestamptz NOT NULL DEFAULT '-infinity'
    );
    CREATE TABLE IF NOT EXISTS tidemark.commits (
        first bigint NOT NULL,
        last bigint PRIMARY KEY,
        envelope bytea NOT NULL
    );
    CREATE TABLE IF NOT EXISTS tidemark.snapshots (
        edition text,
        seq bigint,
        at bigint NOT NULL,
        envelope bytea NOT NULL,
        PRIMARY KEY (edition, seq)
    );
    CREATE TABLE IF NOT EXISTS tidemark.cursors (name text PRIMARY KEY, seq bigint NOT NULL);";

const SURVEY: &str = "
    SELECT to_regnamespace('tidemark') IS NOT NULL AS has_schema,
           to_regclass('tidemark.log') IS NOT NULL AS has_tables,
           current_setting('synchronous_commit') = 'off' AS is_unsynced,
           CASE WHEN to_regclass('tidemark.log') IS NOT NULL
                THEN (SELECT bool_and(has_table_privilege(to_regclass('tidemark.' || name), privilege))
                      FROM (VALUES ('log', '{SELECT,UPDATE}'::text[]),
                                   ('commits', '{SELECT,INSERT}'),
                                   ('snapshots', '{SELECT,INSERT,UPDATE,DELETE}'),
                                   ('cursors', '{SELECT,INSERT,UPDATE,DELETE}')
                           ) AS needed (name, privileges), unnest(privileges) AS privilege)
                WHEN to_regnamespace('tidemark') IS NOT NULL
                THEN has_schema_privilege(to_regnamespace('tidemark'), 'CREATE')
                ELSE has_database_privilege(current_database(), 'CREATE')
           END AS may_write";

#[derive(Default)]
pub(super) struct Found {
    has_schema: bool,
    pub has_tables: bool,
    is_unsynced: bool,
    may_write: bool,
}

/// Changes nothing, and fails on a newer release's tables.
pub(super) async fn survey(connection: &Connection) -> Result<Found, Error> {
    let mut found = Found::default();
    for row in connection.query(SURVEY, &[]).await? {
        found = Found {
            has_schema: column(&row, "has_schema")?,
            has_tables: column(&row, "has_tables")?,
            is_unsynced: column(&row, "is_unsynced")?,
            may_write: column(&row, "may_write")?,
        };
    }
    if found.has_tables {
        for row in connection
            .query("SELECT version FROM tidemark.log", &[])
            .await?
        {
            check_version(column(&row, "version")?)?;
        }
    }
    Ok(found)
}

pub(super) fn check_version(version: i32) -> Result<(), Error> {
    if version > VERSION {
        return Err(Error::Newer(format!(
            "the database's schema has version {version}, and this release knows {VERSION}"
        )));
    }
    Ok(())
}

/// Changes nothing, and fails where a daemon could not keep its log.
async fn survey_for_writing(connection: &Connection) -> Result<Found, Error> {
    let found = survey(connection).await?;
    if !found.may_write {
        return Err(Error::Database(LACKS_A_PRIVILEGE.into()));
    }
    if found.is_unsynced {
        return Err(Error::Database(
            "has synchronous_commit off, so a crash could lose events that were acted on; run \
             ALTER ROLE CURRENT_USER SET synchronous_commit = on"
                .into(),
        ));
    }
    Ok(found)
}

/// Commits a write that leaves nothing behind, since only a commit waits for a synchronous standby.
pub(super) async fn try_writing(connection: &Connection) -> Result<Found, Error> {
    let found = survey_for_writing(connection).await?;
    let trial = match (found.has_tables, found.has_schema) {
        (true, _) => "SELECT FROM tidemark.log FOR KEY SHARE",
        (_, true) => "CREATE TABLE tidemark.trial (); DROP TABLE tidemark.trial",
        _ => "CREATE SCHEMA tidemark_trial; DROP SCHEMA tidemark_trial",
    };
    connection.execute(trial).await.map(|()| found)
}

/// Makes what is missing.
pub(super) async fn prepare_for_writing(connection: &Connection) -> Result<(), Error> {
    let found = survey_for_writing(connection).await?;
    if found.has_tables {
        return Ok(());
    }
    let schema = if found.has_schema { "" } else { SCHEMA };
    let first_row =
        format!("INSERT INTO tidemark.log (version) VALUES ({VERSION}) ON CONFLICT DO NOTHING");
    let statements = [ONE_AT_A_TIME, schema, TABLES, &first_row].concat();
    connection.execute(&statements).await
}
