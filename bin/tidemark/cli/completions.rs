use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

/// Print a script that completes commands and flags in a shell
#[derive(Args)]
#[command(after_help = "Example: tidemark completions bash > /etc/bash_completion.d/tidemark")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self) -> Result<()> {
        // The generator panics if its output is closed.
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut super::Cli::command(),
            "tidemark",
            &mut script,
        );
        Ok(io::stdout().write_all(&script)?)
    }
}
