//! Whether the log can be read, and what a shared one needs.

use tidemark_engine::State;
use tidemark_query::words::counted;
use tidemark_store::PostgresStore;

use super::findings::{Findings, Outcome};
use crate::cli::survey;
use crate::config::Config;
use crate::http::{ADMIN_TOKEN_VARIABLE, Tokens};

/// Returns the state at its end, which is empty if there is no log yet, unless it cannot be read.
pub(super) fn check(found: &mut Findings, file: &str, config: &Config) -> Option<State> {
    let state = match read(config) {
        Ok(state) => state,
        Err(error) => {
            found.add(file, "log", Outcome::Failed, format!("{error:#}"));
            return None;
        }
    };
    let Some(store) = &config.store else {
        return Some(state);
    };
    found.add(
        file,
        "log",
        Outcome::Passed,
        format!(
            "the database answers, and holds {}",
            counted(state.seq, "event")
        ),
    );
    if !matches!(Tokens::from_environment(), Ok([Some(_), _])) {
        let text =
            format!("[store] needs {ADMIN_TOKEN_VARIABLE}; set the same one for every daemon");
        found.add(file, "store", Outcome::Failed, text);
    }
    if store.advertise.is_none() && config.listen.ip().is_unspecified() {
        let text = format!(
            "no other host can reach this daemon at {}; set store.advertise",
            config.listen
        );
        found.add(file, "store", Outcome::Failed, text);
    }
    Some(state)
}

fn read(config: &Config) -> anyhow::Result<State> {
    if let Some(database) = config.database()? {
        PostgresStore::check(&database)?;
    }
    Ok(survey::known(config)?.1)
}
