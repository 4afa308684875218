//! Backup, restore and integrity.

use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use serde_json::json;
use tidemark_query::words::counted;
use tidemark_store::{PostgresStore, backup, commits};

use super::Common;
use super::place::Place;
use super::source::Source;
use crate::Misuse;
use crate::config::Config;

/// Back up, restore or check the log
#[derive(Subcommand)]
pub enum Log {
    /// Write the whole log as one compressed file, also while the daemon runs
    #[command(after_help = "Example: tidemark log export tidemark.backup")]
    Export {
        /// Replaced only once the backup is whole [default: standard output]
        file: Option<PathBuf>,
    },
    /// Put a backup into a data folder, or the database of [store], that has no log
    #[command(after_help = "Example: tidemark log restore tidemark.backup")]
    Restore {
        /// What `log export` wrote [default: standard input]
        file: Option<PathBuf>,
    },
    /// Read every event and test its checksum. Exit 1 on damage
    #[command(after_help = "Example: tidemark log verify")]
    Verify,
}

impl Log {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let named = |file: Option<PathBuf>| file.filter(|file| file != Path::new("-"));
        match self {
            Self::Export { file } => export(named(file), common),
            Self::Restore { file } => restore(named(file), common),
            Self::Verify => verify(common),
        }
    }
}

fn export(file: Option<PathBuf>, common: &Common) -> Result<()> {
    if file.is_none() && io::stdout().is_terminal() {
        bail!(Misuse(
            "a backup is not text; name a file, or redirect the output".into()
        ));
    }
    if let Some(path) = &file {
        check_target(path, Place::of(common)?.config())?;
    }
    let log = Source::open(common)?.log;
    let events = match file {
        None => backup::export(&*log, io::stdout().lock())?,
        Some(path) => {
            let write = || {
                let scratch = tempfile::NamedTempFile::new_in(
                    std::path::absolute(&path)?.with_file_name(""),
                )?;
                let events = backup::export(&*log, scratch.as_file())?;
                scratch.as_file().sync_all()?;
                anyhow::Ok(scratch.persist(&path).map(|_| events)?)
            };
            write().with_context(|| format!("{} was not written", path.display()))?
        }
    };
    note!("Exported {}.", counted(events, "event"));
    Ok(())
}

fn check_target(path: &Path, config: Option<&Config>) -> Result<()> {
    let folder = std::path::absolute(path)?
        .with_file_name("")
        .canonicalize()
        .ok();
    if folder
        .zip(config.and_then(|it| it.data_dir.canonicalize().ok()))
        .is_some_and(|(folder, data)| folder.starts_with(data))
    {
        bail!(Misuse(format!(
            "{} is inside the data folder; keep backups elsewhere",
            path.display()
        )));
    }
    if path.exists() && !path.is_file() {
        bail!(Misuse(format!(
            "{} is not a plain file; name one, or redirect the output",
            path.display()
        )));
    }
    Ok(())
}

fn restore(file: Option<PathBuf>, common: &Common) -> Result<()> {
    common.needs_the_host("log restore", "the data folder")?;
    let config = Config::locate(&common.config)?;
    let backup: Box<dyn Read> = match file {
        None if io::stdin().is_terminal() => {
            bail!(Misuse("name the backup file, or redirect it in".into()))
        }
        None => Box::new(io::stdin().lock()),
        Some(path) => {
            let file = File::open(&path)
                .map_err(|error| Misuse(format!("cannot read {}: {error}", path.display())))?;
            Box::new(BufReader::new(file))
        }
    };
    let folder = &config.data_dir;
    let (events, place) = match config.database()? {
        Some(database) => (
            PostgresStore::restore(&database, folder, backup)?,
            "the database".into(),
        ),
        None => (
            backup::restore(backup, folder)?,
            folder.display().to_string(),
        ),
    };
    note!(
        "Restored {} into {place}. Servers created since the backup stop their group until you run \
         `tidemark adopt`.",
        counted(events, "event")
    );
    Ok(())
}

fn verify(common: &Common) -> Result<()> {
    let log = Source::open(common)?.log;
    log.scrub()?;
    let events = commits(&*log, 1).try_fold(0, |_, commit| commit.map(|commit| commit.last()))?;
    let text = |_: &_| {
        format!(
            "The log is whole: {}, no gap, every checksum right.",
            counted(events, "event")
        )
    };
    Ok(common.print(&json!({ "events": events }), text)?)
}
