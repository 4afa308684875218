//! The log in PostgreSQL, which several daemons can share. `docs/internals/log-format.md` describes its tables.

mod connection;
mod database;
mod io_thread;
mod schema;
mod session;
mod tables;
mod tls;
mod witness;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::executor::block_on;
use tidemark_events::{Commit, Seq, Time};

use crate::disk::LOG;
use crate::disk::folder::Lock;
use crate::store::done;
use crate::{
    Appended, Batch, DiskStore, Epoch, Error, Leadership, Log, Pending, SharedStore, Store, backup,
};
use connection::Access;
pub use database::Database;
use io_thread::IoThread;
use session::column;
use tables::{Encoded, Tables};
pub(crate) use witness::Witness;

const PATIENCE_OF_COMMANDS: Duration = Duration::from_secs(10);
/// A synchronous standby may have the whole log to take in before the commit is answered.
const PATIENCE_OF_A_RESTORE: Duration = Duration::from_secs(300);

/// Clones share their connections.
#[derive(Clone)]
pub struct PostgresStore {
    tables: Arc<Tables>,
    thread: Arc<IoThread>,
    /// A daemon's hold on its data folder, by which commands find it. `None` for a command.
    lock: Option<Arc<Lock>>,
    is_familiar: bool,
}

impl PostgresStore {
    /// For a daemon. It waits `patience` for each answer, and makes the tables if there are none.
    pub fn open(database: &Database, folder: &Path, patience: Duration) -> Result<Self, Error> {
        let lock = Lock::exclusive(folder)?;
        let store = Self {
            lock: Some(lock.into()),
            ..Self::new(database, Access::Write, patience, Witness::read(folder)?)?
        };
        store.wait(|it| async move {
            schema::prepare_for_writing(&it.urgent).await?;
            it.look().await
        })?;
        store.leave_no_log_behind(folder)?;
        if store.is_familiar {
            store.enrol()?;
        }
        Ok(store)
    }

    /// For a command. It changes nothing, and returns who leads too.
    pub fn open_for_reading(
        database: &Database,
        folder: &Path,
    ) -> Result<(Self, Leadership), Error> {
        let store = Self::new(
            database,
            Access::Read,
            PATIENCE_OF_COMMANDS,
            Witness::blank(folder),
        )?;
        let leadership = store.wait(|it| async move {
            match schema::survey(&it.urgent).await?.has_tables {
                true => it.look().await.map(Some),
                false => Ok(None),
            }
        })?;
        store.leave_no_log_behind(folder)?;
        let leadership = leadership
            .filter(|_| store.head() > 0)
            .ok_or(Error::EmptyDatabase)?;
        Ok((store, leadership))
    }

    /// Fails unless the folder's daemon could keep its log there. It changes nothing.
    pub fn check(database: &Database, folder: &Path) -> Result<Self, Error> {
        // Only the daemon's user may be able to read it.
        let witness = Witness::read(folder).unwrap_or_else(|_| Witness::blank(folder));
        let store = Self::new(database, Access::Write, PATIENCE_OF_COMMANDS, witness)?;
        store.wait(|it| async move {
            if schema::try_writing(&it.urgent).await?.has_tables {
                it.look().await?;
            }
            Ok(())
        })?;
        Ok(store)
    }

    /// Whether the data folder had been enrolled in this very log before it was opened.
    pub fn is_familiar(&self) -> bool {
        self.is_familiar
    }

    /// Fills a database that has no log, in one transaction.
    pub fn restore(database: &Database, folder: &Path, from: impl Read) -> Result<Seq, Error> {
        let _lock = Lock::exclusive(folder)?;
        let store = Self::new(
            database,
            Access::Write,
            PATIENCE_OF_COMMANDS,
            Witness::blank(folder),
        )?;
        let (session, epoch) = store.wait(|it| async move {
            schema::prepare_for_writing(&it.urgent).await?;
            let session = it.urgent.session().await?;
            session.execute("BEGIN").await?;
            let unused = "SELECT epoch FROM tidemark.log WHERE head = 0 AND lease_ends <= clock_timestamp() FOR UPDATE";
            let rows = session.within(PATIENCE_OF_COMMANDS, session.query(unused, &[])).await?;
            let epoch: i64 = column(rows.first().ok_or(Error::DatabaseOccupied)?, "epoch")?;
            Ok((session, Epoch(epoch as u64)))
        })?;
        let mut expected_head = 0;
        let head = backup::read(from, |commits| {
            let batch = Batch {
                epoch,
                expected_head,
                commits,
            };
            expected_head = batch.last();
            let (session, encoded) = (session.clone(), Encoded::of(&batch)?);
            match store.wait(|_| async move { tables::insert(&session, &batch, &encoded).await })? {
                true => Ok(()),
                false => Err(Error::DatabaseOccupied),
            }
        })?;
        store.wait(|it| async move {
            let committing = session.execute("COMMIT");
            session.within(PATIENCE_OF_A_RESTORE, committing).await?;
            it.look().await
        })?;
        store.tables.witness().keep()?;
        Ok(head)
    }

    fn new(
        database: &Database,
        access: Access,
        patience: Duration,
        witness: Witness,
    ) -> Result<Self, Error> {
        Ok(Self {
            // The first look fails unless the log has the commit that the witness saw.
            is_familiar: witness.seen.last > 0,
            tables: Arc::new(Tables::new(database, access, patience, witness)),
            thread: Arc::new(IoThread::start()?),
            lock: None,
        })
    }

    fn leave_no_log_behind(&self, folder: &Path) -> Result<(), Error> {
        if self.head() == 0 && DiskStore::exists(folder) {
            return Err(Error::LeftBehind(folder.join(LOG).display().to_string()));
        }
        Ok(())
    }

    fn run<T: Send + 'static, Work>(&self, work: impl FnOnce(Arc<Tables>) -> Work) -> Pending<T>
    where
        Work: Future<Output = Result<T, Error>> + Send + 'static,
    {
        self.thread.run(work(self.tables.clone()))
    }

    fn wait<T: Send + 'static, Work>(
        &self,
        work: impl FnOnce(Arc<Tables>) -> Work,
    ) -> Result<T, Error>
    where
        Work: Future<Output = Result<T, Error>> + Send + 'static,
    {
        block_on(self.run(work))
    }
}

impl Store for PostgresStore {
    fn log(&self) -> Arc<dyn Log> {
        Arc::new(self.clone())
    }

    fn read(&self, from: Seq) -> Pending<Vec<Commit>> {
        match self.tables.read_recent(from) {
            Some(commits) => done(commits),
            None => self.run(|it| async move { it.read_and_remember(from).await }),
        }
    }

    fn append(&self, batch: Arc<Batch>) -> Pending<Appended> {
        self.run(|it| async move {
            match it.append(&batch).await {
                Err(error @ Error::Database(_)) => {
                    tracing::warn!("an append has no outcome yet: {error}");
                    Ok(Appended::Unknown)
                }
                outcome => outcome,
            }
        })
    }

    fn cursor(&self, name: String) -> Pending<Option<Seq>> {
        self.run(|it| async move { it.cursor(&name).await })
    }

    fn keep_cursor(&self, name: String, seq: Seq) -> Pending<()> {
        self.run(|it| async move { it.keep_cursor(&name, seq).await })
    }

    fn retain_cursors(&self, names: Vec<String>) -> Pending<()> {
        self.run(|it| async move { it.retain_cursors(&names).await })
    }
}

impl SharedStore for PostgresStore {
    fn look(&self) -> Pending<Leadership> {
        self.run(|it| async move { it.look().await })
    }

    fn claim(&self, address: String, length: Duration) -> Pending<Option<Epoch>> {
        self.run(|it| async move { it.claim(&address, length).await })
    }

    fn renew(&self, epoch: Epoch, length: Duration) -> Pending<bool> {
        self.run(|it| async move { it.renew(epoch, length).await })
    }

    fn enrol(&self) -> Result<(), Error> {
        self.tables.witness().keep()
    }
}

impl Log for PostgresStore {
    /// As of the last look or append.
    fn head(&self) -> Seq {
        self.tables.head()
    }

    fn read(&self, from: Seq) -> Result<Vec<Commit>, Error> {
        if let Some(commits) = self.tables.read_recent(from) {
            return commits;
        }
        // A command has no other way to learn of a newer head.
        if self.lock.is_none() && from > self.head() {
            block_on(self.look())?;
        }
        let run = self.wait(|it| async move { it.fetch_for_a_reader(from).await })?;
        run.iter().map(tables::decoded).collect()
    }

    fn is_at_hand(&self, from: Seq) -> bool {
        self.tables.recent().holds(from)
    }

    fn scrub(&self) -> Result<(), Error> {
        self.wait(|it| async move { it.scrub().await })
    }

    fn snapshot(&self, edition: &str, until: Time) -> Option<Vec<u8>> {
        let edition = edition.to_owned();
        self.wait(|it| async move { it.snapshot(&edition, until).await })
            .ok()?
    }

    fn keep_snapshot(
        &self,
        edition: &str,
        seq: Seq,
        at: Time,
        envelope: &[u8],
    ) -> Result<(), Error> {
        if self.lock.is_none() {
            return Ok(());
        }
        let (edition, envelope) = (edition.to_owned(), envelope.to_vec());
        self.wait(|it| async move { it.keep_snapshot(&edition, seq, at, &envelope).await })
    }
}
