use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the data folder {} is in use by another Tidemark, a daemon or a drill; stop that one, or choose another \
         data_dir", .0.display())]
    InUse(PathBuf),
    #[error(
        "the log is damaged: {0}. Nothing was changed. To recover, move the data folder aside (under \
         [store], name an empty database) and run `tidemark log restore BACKUP`; with no backup, start afresh and run `tidemark adopt \
         GROUP`"
    )]
    Damaged(String),
    #[error(
        "the log was written by a newer release of Tidemark: {0}. Nothing was changed; upgrade to \
         open it"
    )]
    Newer(String),
    #[error("another writer has taken the log over")]
    Fenced,
    #[error("the backup cannot be used: {0}. Nothing was restored")]
    BadBackup(String),
    #[error("{} already holds a log, which is never overwritten; move the folder aside first", .0.display())]
    Occupied(PathBuf),
    #[error("cannot use {}: {cause}{}", .path.display(), remedy(.cause))]
    Io {
        path: PathBuf,
        cause: std::io::Error,
    },
    /// For a log that is read through the running daemon.
    #[error("{0}")]
    Unreachable(String),
    #[error(
        "the daemon holds the data folder, but does not answer at {0}; try again, or check that \
         it runs"
    )]
    Silent(String),
    #[error(
        "nothing answers at {url} ({cause}); check --url, and that the daemon runs and listens there"
    )]
    NoAnswer { url: String, cause: String },
    #[error("the daemon is not running, so nothing was changed; start it with `tidemark run`")]
    NotRunning,
    #[error("there is no log in {} yet; `tidemark run` starts one", .0.display())]
    NoLog(PathBuf),

    /// It never holds the URL.
    #[error("the database {0}")]
    Database(String),

    #[error("there is no log in the database yet; `tidemark run` starts one")]
    EmptyDatabase,

    #[error("the database holds the log of another installation: {0}")]
    Foreign(String),

    #[error(
        "the database already holds a log, or a daemon is starting one; name an empty database"
    )]
    DatabaseOccupied,

    #[error(
        "{0} holds a log, and the database is empty. To move the log, run `tidemark log export \
         FILE` without [store], then `tidemark log restore FILE` with it. To start afresh, move \
         {0} aside"
    )]
    LeftBehind(String),

    #[error(
        "the daemon of {} has kept its log in PostgreSQL. Put [store] back. To leave PostgreSQL, \
         run `tidemark log export FILE` with [store], remove [store], move the folder aside and \
         run `tidemark log restore FILE`",
        .0.display()
    )]
    MovedToDatabase(PathBuf),

    #[error(
        "the database has lost commits, or holds another log: event {seen} is no longer what this \
         daemon saw. Nothing was changed. Name the database server that has the commits. Or, to \
         go on without them, delete {} on each host and start again; servers created in the lost \
         commits stop their group until you run `tidemark adopt`",
        .witness.display()
    )]
    LostCommits {
        seen: tidemark_events::Seq,
        witness: PathBuf,
    },
}

fn remedy(cause: &std::io::Error) -> &'static str {
    use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => {
            "; free 100 MB on that disk and start again. In the data folder, only `snapshots` and \
             `history` may be deleted"
        }
        _ => "",
    }
}

impl Error {
    pub fn missing(event: tidemark_events::Seq) -> Self {
        Self::Damaged(format!("event {event} is missing"))
    }

    /// Says where the damage is.
    pub(crate) fn within(path: &Path) -> impl Fn(Self) -> Self {
        move |error| match error {
            Self::Damaged(why) => Self::Damaged(format!("in {}, {why}", path.display())),
            other => other,
        }
    }

    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Io {
            path: path.to_owned(),
            cause,
        }
    }

    /// Whether it is of the log itself, so that trying again cannot help.
    pub fn is_lasting(&self) -> bool {
        matches!(
            self,
            Self::Damaged(_) | Self::Newer(_) | Self::Foreign(_) | Self::LostCommits { .. }
        )
    }

    /// Whether a daemon or a database that restarts would explain it.
    pub fn is_silence(&self) -> bool {
        matches!(
            self,
            Self::Silent(_) | Self::NoAnswer { .. } | Self::Database(_)
        )
    }
}
