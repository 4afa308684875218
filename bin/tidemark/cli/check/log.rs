//! Whether the log can be read, and what a shared one needs.

use tidemark_actors::{Admission, admission};
use tidemark_engine::State;
use tidemark_query::words::counted;
use tidemark_store::PostgresStore;

use super::findings::{Findings, Outcome};
use crate::cli::survey;
use crate::config::Config;
use crate::http::{ADMIN_TOKEN_VARIABLE, Tokens};

/// Returns the state at its end, which is empty if there is no log yet, unless it cannot be read.
pub(super) fn check(found: &mut Findings, file: &str, config: &Config) -> Option<State> {
    let (state, admission) = match read(config) {
        Ok(found) => found,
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
            "the database answers, can be written, and holds {}",
            counted(state.seq, "event")
        ),
    );
    if let Admission::Postponed(why) = admission {
        found.add(file, "log", Outcome::Warned, why);
    }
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

fn read(config: &Config) -> anyhow::Result<(State, Admission)> {
    let Some(database) = config.database()? else {
        return Ok((survey::known(config)?.1, Admission::Granted));
    };
    let is_familiar = PostgresStore::check(&database, &config.data_dir)?.is_familiar();
    let state = survey::known(config)?.1;
    let admission = crate::runtime::block_on(async {
        let environment = survey::environment(&config.folder)?;
        anyhow::Ok(admission(&config.plan, &state, is_familiar, &environment).await?)
    })?;
    Ok((state, admission))
}
