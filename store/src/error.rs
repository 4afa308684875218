use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the data folder {} is in use by another Tidemark; stop that one, or choose another data_dir", .0.display())]
    InUse(PathBuf),
    #[error("the log is damaged: {0}. Nothing was changed. Restore a backup with `tidemark log restore`")]
    Damaged(String),
    #[error("the log was written by a newer release of Tidemark (format {0}); upgrade to open it")]
    NewerFormat(u8),
    #[error("cannot use {}: {cause}", .path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    /// For a log that is read through the running daemon.
    #[error("{0}")]
    Unreachable(String),
    #[error("the daemon holds the data folder, but does not answer at {0}; try again, or check that it runs")]
    Silent(std::net::SocketAddr),
    #[error("the daemon is not running, so nothing was changed; start it with `tidemark run`")]
    NotRunning,
    #[error("there is no log in {} yet; `tidemark run` starts one", .0.display())]
    NoLog(PathBuf),
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}
