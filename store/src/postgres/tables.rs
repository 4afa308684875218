//! Every statement on the log. Each is a transaction of its own, so a daemon that is frozen holds no lock.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tidemark_events::{Commit, Seq, Time};
use tokio_postgres::types::Type;

use super::connection::{Access, Connection};
use super::session::{Session, column};
use super::witness::{Seen, Witness};
use super::{Database, schema};
use crate::format::release::Release;
use crate::format::{self, envelope};
use crate::tail::{BYTES_PER_READ, Stored, Tail};
use crate::{Appended, Batch, Epoch, Error, Leadership};

const RECENT_BYTES: usize = 2 << 20;
const COMMITS_PER_READ: i64 = 256;
const COMMITS_PER_SCRUB: i64 = 4096;
const PATIENCE_OF_READERS: Duration = Duration::from_secs(30);
/// Another release's snapshots stay this long after its last, for an upgrade of one daemon at a time.
const OTHER_EDITIONS_KEPT_SECONDS: i64 = 2 * 86_400;

const LOOK: &str = "
    SELECT version, oldest_reader, head, epoch,
           CASE WHEN lease_ends > clock_timestamp() THEN leader END AS leader,
           (SELECT substring(envelope FOR 5) FROM tidemark.commits WHERE last = head) AS newest,
           (SELECT substring(envelope FOR 5) FROM tidemark.commits WHERE last = $1) AS seen
    FROM tidemark.log";

const APPEND: &str = "
    WITH moved AS (
        UPDATE tidemark.log SET head = $3, oldest_reader = greatest(oldest_reader, $4)
        WHERE epoch = $1 AND head = $2 RETURNING head
    ), inserted AS (
        INSERT INTO tidemark.commits SELECT * FROM unnest($5, $6, $7) WHERE EXISTS (SELECT FROM moved)
    )
    SELECT head FROM moved";

/// Changes nothing, but is answered only once a synchronous standby has all that came before it.
const CONFIRM: &str = "UPDATE tidemark.log SET head = head";

const CLAIM: &str = "
    UPDATE tidemark.log
    SET epoch = epoch + 1, leader = $1, lease_ends = clock_timestamp() + make_interval(secs => $2)
    WHERE lease_ends <= clock_timestamp() RETURNING epoch";

const RENEW: &str = "
    UPDATE tidemark.log SET lease_ends = clock_timestamp() + make_interval(secs => $2)
    WHERE epoch = $1 RETURNING epoch";

const READ: &str = "
    SELECT first, last, envelope FROM tidemark.commits
    WHERE last BETWEEN $1 AND $2 ORDER BY last LIMIT $3";

const SNAPSHOT: &str = "
    SELECT seq, envelope FROM tidemark.snapshots
    WHERE edition = $1 AND seq <= $2 AND at <= $3 ORDER BY seq DESC LIMIT 1";

const KEEP_SNAPSHOT: &str = "
    WITH outdated AS (
        DELETE FROM tidemark.snapshots WHERE edition IN (
            SELECT edition FROM tidemark.snapshots WHERE edition <> $1
            GROUP BY edition HAVING max(at) < $5
        )
    )
    INSERT INTO tidemark.snapshots VALUES ($1, $2, $3, $4)
    ON CONFLICT (edition, seq) DO UPDATE SET envelope = excluded.envelope";

pub(super) struct Tables {
    /// For the daemon's own work, which no reader may delay.
    pub urgent: Connection,
    pub readers: Connection,
    witness: Mutex<Witness>,
    /// The newest commits, from which streams and webhooks that keep up are served.
    recent: Mutex<Tail>,
}

/// A batch in its stored form.
pub(super) struct Encoded {
    firsts: Vec<i64>,
    lasts: Vec<i64>,
    envelopes: Vec<Vec<u8>>,
}

impl Encoded {
    pub fn of(batch: &Batch) -> Result<Self, Error> {
        let commits = || batch.commits.iter();
        Ok(Self {
            firsts: commits().map(|it| it.first as i64).collect(),
            lasts: commits().map(|it| it.last() as i64).collect(),
            envelopes: commits()
                .map(format::encode_commit)
                .collect::<Result<_, _>>()?,
        })
    }
}

/// Whether the log was at the batch's epoch and head, and so took it.
pub(super) async fn insert(
    session: &Session,
    batch: &Batch,
    encoded: &Encoded,
) -> Result<bool, Error> {
    let [epoch, expected_head, head] =
        [batch.epoch.0, batch.expected_head, batch.last()].map(|it| it as i64);
    let oldest_reader = &Release::OLDEST_READER.0[..];
    let moved = session
        .query(
            APPEND,
            &[
                (&epoch, Type::INT8),
                (&expected_head, Type::INT8),
                (&head, Type::INT8),
                (&oldest_reader, Type::BYTEA),
                (&encoded.firsts, Type::INT8_ARRAY),
                (&encoded.lasts, Type::INT8_ARRAY),
                (&encoded.envelopes, Type::BYTEA_ARRAY),
            ],
        )
        .await?;
    Ok(!moved.is_empty())
}

impl Tables {
    pub fn new(database: &Database, access: Access, patience: Duration, witness: Witness) -> Self {
        Self {
            urgent: Connection::to(database, access, patience),
            readers: Connection::to(database, access, PATIENCE_OF_READERS),
            witness: witness.into(),
            recent: Mutex::default(),
        }
    }

    pub fn witness(&self) -> MutexGuard<'_, Witness> {
        self.witness.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn recent(&self) -> MutexGuard<'_, Tail> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn head(&self) -> Seq {
        self.witness().seen.last
    }

    pub async fn look(&self) -> Result<Leadership, Error> {
        let seen = self.witness().seen;
        let rows = self
            .urgent
            .query(LOOK, &[(&(seen.last as i64), Type::INT8)])
            .await?;
        let row = rows.first().ok_or(Error::Damaged(
            "the table tidemark.log has lost its row".into(),
        ))?;
        schema::check_version(column(row, "version")?)?;
        let oldest_reader = column::<&[u8]>(row, "oldest_reader")?.first_chunk();
        Release(oldest_reader.copied().unwrap_or_default()).check()?;

        let head = column::<i64>(row, "head")? as Seq;
        let newest = column::<Option<&[u8]>>(row, "newest")?;
        if head > 0 && newest.is_none() {
            return Err(Error::missing(head));
        }
        let as_it_is_now = column::<Option<&[u8]>>(row, "seen")?.unwrap_or_default();
        if head < seen.last || Seen::of(seen.last, as_it_is_now) != seen {
            return Err(self.witness().objection());
        }
        self.witness()
            .advance(Seen::of(head, newest.unwrap_or_default()));
        Ok(Leadership {
            epoch: Epoch(column::<i64>(row, "epoch")? as u64),
            leader: column(row, "leader")?,
        })
    }

    pub async fn claim(&self, address: &str, length: Duration) -> Result<Option<Epoch>, Error> {
        let rows = self
            .urgent
            .query(
                CLAIM,
                &[
                    (&address, Type::TEXT),
                    (&length.as_secs_f64(), Type::FLOAT8),
                ],
            )
            .await?;
        let epoch = rows
            .first()
            .map(|row| column::<i64>(row, "epoch"))
            .transpose()?;
        Ok(epoch.map(|it| Epoch(it as u64)))
    }

    pub async fn renew(&self, epoch: Epoch, length: Duration) -> Result<bool, Error> {
        // After a failover that lost commits, the same epoch may be another daemon's.
        self.look().await?;
        let rows = self
            .urgent
            .query(
                RENEW,
                &[
                    (&(epoch.0 as i64), Type::INT8),
                    (&length.as_secs_f64(), Type::FLOAT8),
                ],
            )
            .await?;
        Ok(!rows.is_empty())
    }

    pub async fn append(&self, batch: &Batch) -> Result<Appended, Error> {
        let encoded = Encoded::of(batch)?;
        let newest = Seen::of(
            batch.last(),
            encoded.envelopes.last().map_or(&[], Vec::as_slice),
        );
        self.witness().keep()?;
        let stored = &encoded;
        let inserting =
            |session: Arc<Session>| async move { insert(&session, batch, stored).await };
        let is_written = self.urgent.attempt(inserting).await?;
        if !is_written {
            // An earlier try, whose answer was lost, may have written it.
            let epoch = self.look().await?.epoch;
            if epoch != batch.epoch || self.witness().seen != newest {
                return Ok(Appended::Fenced);
            }
            // If that try was cancelled, only the primary may have it.
            self.urgent.execute(CONFIRM).await?;
        }
        for (commit, envelope) in batch.commits.iter().zip(encoded.envelopes) {
            self.remember(commit, envelope);
        }
        self.witness().advance(newest);
        Ok(Appended::Durable)
    }

    fn remember(&self, commit: &Commit, envelope: Vec<u8>) {
        let mut recent = self.recent();
        match recent.head() {
            Some(head) if commit.first <= head => return,
            Some(head) if commit.first > head + 1 => *recent = Tail::default(),
            _ => {}
        }
        recent.push(commit, envelope);
        recent.trim(RECENT_BYTES);
    }

    /// `None` unless they are in memory.
    pub fn read_recent(&self, from: Seq) -> Option<Result<Vec<Commit>, Error>> {
        let recent = self.recent();
        recent
            .holds(from)
            .then(|| recent.read(from, BYTES_PER_READ))
    }

    /// For the daemon, which keeps what is new in memory.
    pub async fn read_and_remember(&self, from: Seq) -> Result<Vec<Commit>, Error> {
        let mut commits = Vec::new();
        for stored in self.fetch(&self.urgent, from, COMMITS_PER_READ).await? {
            let commit = decoded(&stored)?;
            self.remember(&commit, stored.envelope);
            commits.push(commit);
        }
        Ok(commits)
    }

    pub async fn fetch_for_a_reader(&self, from: Seq) -> Result<Vec<Stored>, Error> {
        self.fetch(&self.readers, from, COMMITS_PER_READ).await
    }

    pub async fn scrub(&self) -> Result<(), Error> {
        let (mut next, head) = (1, self.head());
        while next <= head {
            for stored in self.fetch(&self.readers, next, COMMITS_PER_SCRUB).await? {
                envelope::open(&stored.envelope).map_err(at_event(stored.first))?;
                next = stored.last + 1;
            }
        }
        Ok(())
    }

    /// At least one unless `from` is past the head, and with no gap.
    async fn fetch(
        &self,
        connection: &Connection,
        from: Seq,
        most: i64,
    ) -> Result<Vec<Stored>, Error> {
        let (from, head) = (from.max(1), self.head());
        if from > head {
            return Ok(Vec::new());
        }
        let rows = connection
            .query(
                READ,
                &[
                    (&(from as i64), Type::INT8),
                    (&(head as i64), Type::INT8),
                    (&most, Type::INT8),
                ],
            )
            .await?;
        let (mut run, mut next) = (Vec::new(), from);
        for row in rows {
            let stored = Stored {
                first: column::<i64>(&row, "first")? as Seq,
                last: column::<i64>(&row, "last")? as Seq,
                envelope: column(&row, "envelope")?,
            };
            if stored.first > next {
                return Err(Error::missing(next));
            }
            next = stored.last + 1;
            run.push(stored);
        }
        if run.is_empty() {
            return Err(Error::missing(from));
        }
        Ok(run)
    }

    pub async fn snapshot(&self, edition: &str, until: Time) -> Result<Option<Vec<u8>>, Error> {
        let mut latest = self.head() as i64;
        loop {
            let rows = self
                .readers
                .query(
                    SNAPSHOT,
                    &[
                        (&edition, Type::TEXT),
                        (&latest, Type::INT8),
                        (&until.0, Type::INT8),
                    ],
                )
                .await?;
            let Some(row) = rows.first() else {
                return Ok(None);
            };
            let bytes: Vec<u8> = column(row, "envelope")?;
            if envelope::open(&bytes).is_ok() {
                return Ok(Some(bytes));
            }
            latest = column::<i64>(row, "seq")? - 1;
        }
    }

    pub async fn keep_snapshot(
        &self,
        edition: &str,
        seq: Seq,
        at: Time,
        envelope: &[u8],
    ) -> Result<(), Error> {
        let outdated = at.0 - OTHER_EDITIONS_KEPT_SECONDS;
        self.readers
            .query(
                KEEP_SNAPSHOT,
                &[
                    (&edition, Type::TEXT),
                    (&(seq as i64), Type::INT8),
                    (&at.0, Type::INT8),
                    (&envelope, Type::BYTEA),
                    (&outdated, Type::INT8),
                ],
            )
            .await
            .map(drop)
    }

    pub async fn cursor(&self, name: &str) -> Result<Option<Seq>, Error> {
        let statement = "SELECT seq FROM tidemark.cursors WHERE name = $1";
        let rows = self.urgent.query(statement, &[(&name, Type::TEXT)]).await?;
        let seq = rows
            .first()
            .map(|row| column::<i64>(row, "seq"))
            .transpose()?;
        Ok(seq.map(|it| it as Seq))
    }

    pub async fn keep_cursor(&self, name: &str, seq: Seq) -> Result<(), Error> {
        let statement = "INSERT INTO tidemark.cursors VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET seq = $2";
        self.urgent
            .query(
                statement,
                &[(&name, Type::TEXT), (&(seq as i64), Type::INT8)],
            )
            .await
            .map(drop)
    }

    pub async fn retain_cursors(&self, names: &[String]) -> Result<(), Error> {
        let statement = "DELETE FROM tidemark.cursors WHERE name <> ALL ($1)";
        self.urgent
            .query(statement, &[(&names, Type::TEXT_ARRAY)])
            .await
            .map(drop)
    }
}

pub(super) fn decoded(stored: &Stored) -> Result<Commit, Error> {
    let commit = format::decode_commit(&stored.envelope).map_err(at_event(stored.first))?;
    if (commit.first, commit.last()) != (stored.first, stored.last) {
        return Err(Error::missing(stored.first));
    }
    Ok(commit)
}

fn at_event(seq: Seq) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Damaged(why) => Error::Damaged(format!("at event {seq} in the database, {why}")),
        other => other,
    }
}
