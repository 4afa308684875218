use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};

use crate::Misuse;

/// Succeeds only if a person at a terminal says yes.
pub fn go_ahead(warning: &str) -> Result<()> {
    if !io::stdin().is_terminal() {
        bail!(Misuse(format!(
            "{warning}. There is no terminal to ask on; add --yes to go ahead"
        )));
    }
    note!("{warning}. Go ahead? [y/N]");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(
        matches!(&*answer.trim().to_lowercase(), "y" | "yes"),
        "nothing was ordered"
    );
    Ok(())
}
