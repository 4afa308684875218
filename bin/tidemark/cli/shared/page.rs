//! The `--html` flag, and other files that a command writes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use crate::html::report::Document;

#[derive(Args)]
pub struct PageFlag {
    /// Also write one page with charts, which opens offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl PageFlag {
    pub fn write<'a>(&self, document: impl FnOnce() -> Document<'a>) -> Result<()> {
        self.path().map_or(Ok(()), |path| {
            write(path, document().render().into_string())
        })
    }

    pub fn path(&self) -> Option<&Path> {
        self.html.as_deref()
    }
}

pub fn write(path: &Path, text: String) -> Result<()> {
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    note!("Wrote {}.", path.display());
    Ok(())
}

/// A slip of the shell's completion must not cost the user an input file.
pub fn spare(input: &Path, outputs: &[Option<&Path>]) -> Result<(), crate::Misuse> {
    let is_it = |output: &&Path| {
        output
            .canonicalize()
            .ok()
            .is_some_and(|it| Some(it) == input.canonicalize().ok())
    };
    match outputs.iter().flatten().copied().find(is_it) {
        Some(path) => Err(crate::Misuse(format!(
            "{} is read by this command; write to another file",
            path.display()
        ))),
        None => Ok(()),
    }
}
