//! Finished servers that stay switched off, to be rebuilt for another job within their paid hour.

use tidemark_events::{ServerOptions, ServerSpec, Time};

use super::state::Fleet;
use super::{early_exits, placement};
use crate::server::paid_hour::{SHUTDOWN_LEAD, paid_until};
use crate::server::{Member, Servers, busy, ownership};

/// Whether a finished server is worth keeping, and so may be rebuilt.
pub fn is_kept(servers: &Servers, fleet: &Fleet, member: &Member, now: Time) -> bool {
    let Some(info) = member
        .info()
        .filter(|_| servers.settings().reuse && member.is_finished())
    else {
        return false;
    };
    let removal_takes = busy::usual_drain(&servers.setup).0 + SHUTDOWN_LEAD.0;
    paid_until(info.created, now).since(now).0 > removal_takes
        && ownership::may_remove(&servers.setup, member)
        && fleet.placements.early_exits < early_exits::IN_A_ROW
        && spec_after_rebuild(servers, fleet, member).is_some()
}

/// The server's spec after a rebuild. `None` if a new server would differ in more than the image
/// and the user data, which are all that a rebuild replaces.
pub fn spec_after_rebuild(servers: &Servers, fleet: &Fleet, member: &Member) -> Option<ServerSpec> {
    let (blueprint, spec) = (servers.setup.blueprint.as_ref()?, member.spec()?);
    let options = ServerOptions {
        user_data_digest: blueprint.options.user_data_digest.clone(),
        ..spec.options.clone()
    };
    let mut choices = blueprint.placements.iter();
    let choice = choices.find(|it| it.is_same_choice(&spec.placement))?;
    (options == blueprint.options).then(|| ServerSpec {
        placement: placement::in_force(&fleet.placements, choice),
        options,
        ..spec.clone()
    })
}
