//! Ephemeral servers that switch themselves off before they have done any work. Each costs a paid
//! hour, so a few in a row count as failed boots.

use tidemark_events::{Minute, Span, Time};

use crate::load::history::History;
use crate::server::{Managed, Member, Servers, Setup, Stage, Trial};

/// This many early exits in a row count as failed boots.
pub const IN_A_ROW: u32 = 3;
const EARLY: Span = Span::minutes(3);
/// How long a server that is off may take to show as off: until the next inventory.
const UNTIL_IT_SHOWS: Span = Span::minutes(1);

/// Whether this server has just shown that it works.
pub(crate) fn passes_its_trial(servers: &Servers, member: &Member, now: Time) -> bool {
    let Some(managed) = member.managed().filter(|it| it.trial == Trial::Open) else {
        return false;
    };
    let has_lasted =
        member.is_healthy() && managed.started.is_some_and(|it| now >= it.since + EARLY);
    servers.is_ephemeral(member) && (has_lasted || has_had_a_job(managed))
}

/// Whether the server finished soon after its start, with no sign that it did any work.
pub(crate) fn has_exited_early(
    setup: &Setup,
    history: &History,
    total_fell_at: Option<Time>,
    member: &Member,
    now: Minute,
) -> bool {
    member.managed().is_some_and(|managed| {
        matches!(managed.stage, Stage::Finished { ran_for } if ran_for.0 <= EARLY.0 + UNTIL_IT_SHOWS.0)
            && managed.trial == Trial::Open
            && !has_had_a_job(managed)
            && total_fell_at < Some(managed.origin.added.since)
            && !has_a_total_fallen(setup, history, managed.origin.added.since.minute(), now)
    })
}

fn has_had_a_job(managed: &Managed) -> bool {
    managed.work.as_ref().is_some_and(|it| it.has_had_a_job)
}

fn has_a_total_fallen(setup: &Setup, history: &History, from: Minute, until: Minute) -> bool {
    let mut totals = setup
        .scale_out_rules()
        .filter(|it| setup.settings().is_total(&it.metric));
    totals.any(|rule| {
        let figures = from
            .through(until)
            .filter_map(|it| history.figure(&rule.metric, it));
        !figures.map(|it| it.load).is_sorted()
    })
}
