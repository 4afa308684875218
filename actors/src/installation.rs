//! Checks that a shared log belongs to this daemon's installation. A daemon that led on another
//! installation's log would pause that installation's groups.

use std::time::Duration;

use tidemark_engine::State;
use tidemark_events::ProjectName;
use tidemark_hetzner::Handling;
use tidemark_query::words::list;
use tidemark_store::Error;
use tokio::time::timeout;

use crate::budget::Key;
use crate::inspector::Inspector;
use crate::pollers::inventory::Known;
use crate::{Environment, Plan, ProjectPlan};

const LONGEST_WAIT_FOR_HETZNER: Duration = Duration::from_secs(15);
const MOST_GROUPS_NAMED: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    Granted,
    /// The log does not yet show whose it is. It becomes the log of whoever leads first.
    Open,
    /// Hetzner could not be asked, for this reason. Until it can be, the daemon only follows.
    Postponed(String),
}

enum Sight {
    SomeResource,
    Nothing,
    Rejected,
    Unknown(String),
}

/// Fails for another installation's log. With `is_familiar`, the daemon has been admitted before,
/// so it may have renamed its groups, and starts even if Hetzner is down or rejects its token.
pub async fn admission(
    plan: &Plan,
    state: &State,
    is_familiar: bool,
    environment: &Environment,
) -> Result<Admission, Error> {
    let unless_familiar = |outcome| match is_familiar {
        true => Ok(Admission::Granted),
        false => outcome,
    };
    if state.groups.is_empty() {
        return unless_familiar(Ok(Admission::Open));
    }
    if !is_familiar && !plan.groups.keys().any(|it| state.groups.contains_key(it)) {
        return Err(no_group_in_common(state));
    }
    let mut projects = plan.projects.values();
    if projects.any(|it| has_an_accepted_token(it, state, environment)) {
        return Ok(Admission::Granted);
    }
    let mut known = Known::default();
    state.groups.values().for_each(|group| known.add(group));
    if known.is_empty() {
        return unless_familiar(Ok(Admission::Open));
    }
    let (mut unknown, mut is_rejected) = (None, false);
    for (name, project) in &plan.projects {
        match sight(name, project, &known, environment).await {
            Sight::SomeResource => return Ok(Admission::Granted),
            Sight::Nothing => {}
            Sight::Rejected => is_rejected = true,
            Sight::Unknown(why) => unknown = Some(why),
        }
    }
    match unknown {
        Some(why) => unless_familiar(Ok(Admission::Postponed(format!(
            "Hetzner cannot be asked whether this daemon's token sees the servers in the database's \
             log ({why}), and until then this daemon does not lead"
        )))),
        None if is_rejected => unless_familiar(Err(sees_nothing("is rejected by Hetzner, so it "))),
        None => Err(sees_nothing("")),
    }
}

/// Whether the log has already accepted this token. This is the usual case, and costs no call.
fn has_an_accepted_token(project: &ProjectPlan, state: &State, environment: &Environment) -> bool {
    let mut accepted = state.projects.values().flat_map(|it| &it.accepted_token);
    Key::read(project, &environment.transport)
        .is_ok_and(|key| accepted.any(|it| *it == key.fingerprint))
}

async fn sight(
    name: &ProjectName,
    project: &ProjectPlan,
    known: &Known,
    environment: &Environment,
) -> Sight {
    let inspector = match Inspector::start(name, project, &environment.without_lease()) {
        Ok(inspector) => inspector,
        Err(why) => return Sight::Unknown(why),
    };
    let reading = inspector.inventory(known.needs_balancers);
    match timeout(LONGEST_WAIT_FOR_HETZNER, reading).await {
        Ok(Ok(inventory)) if known.is_in(&inventory) => Sight::SomeResource,
        Ok(Ok(_)) => Sight::Nothing,
        Ok(Err(error)) if error.handling() == Handling::BadToken => Sight::Rejected,
        Ok(Err(error)) => Sight::Unknown(error.to_string()),
        Err(_) => Sight::Unknown("no answer in time".into()),
    }
}

fn no_group_in_common(state: &State) -> Error {
    let mut names: Vec<_> = state.groups.keys().map(ToString::to_string).collect();
    if names.len() > MOST_GROUPS_NAMED {
        names.splice(MOST_GROUPS_NAMED.., ["others".into()]);
    }
    Error::Foreign(format!(
        "the file has no group in common with that log, which has {}. Give this installation a \
         database of its own. To join the other installation, start with its file",
        list(&names, "and")
    ))
}

fn sees_nothing(reason: &str) -> Error {
    Error::Foreign(format!(
        "this daemon's token {reason}sees none of the servers and load balancers in that log. \
         Give this installation a database of its own. To join the other installation, use a \
         token of its project"
    ))
}
