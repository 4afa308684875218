//! Every move that a managed server can make. The manual's diagram shows the same.

use strum::Display;

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
#[strum(serialize_all = "snake_case")]
pub enum StageName {
    Requested,
    Withdrawn,
    Booting,
    StartFailed,
    Preparing,
    Joining,
    Healthy,
    Unhealthy,
    Failed,
    Finished,
    Rebuilding,
    Working,
    Chosen,
    Finishing,
    Detaching,
    Draining,
    Released,
    Stopping,
}

/// A server can go from any stage in a row's first list to any stage in its second. In every stage
/// the server may also be found gone.
pub const TRANSITIONS: &[(&[StageName], &[StageName])] = {
    use StageName::*;
    const ARRIVING: &[StageName] = &[Booting, StartFailed, Preparing, Joining];
    const IN_SERVICE: &[StageName] = &[Healthy, Unhealthy, Failed];
    &[
        // Hetzner creates the server, unless it is no longer wanted by then.
        (&[Requested], &[Booting, Withdrawn]),
        (&[Withdrawn], &[Chosen]),
        // The server arrives. It goes back a step if it stops running or drops off the load
        // balancer.
        (&[Booting], &[StartFailed, Preparing, Joining]),
        (&[Preparing], &[Booting, Joining]),
        (&[Joining], &[Booting, Preparing]),
        (ARRIVING, &[Healthy, Failed]),
        // The server's health changes.
        (&[Healthy], &[Unhealthy]),
        (&[Unhealthy], &[Healthy, Failed]),
        (&[Failed], &[Healthy]),
        // An ephemeral server switches itself off, or someone switches it on again.
        (ARRIVING, &[Finished]),
        (IN_SERVICE, &[Finished]),
        (&[Finished], &[Healthy, Unhealthy]),
        // A decision reuses the server.
        (&[Finished], &[Rebuilding]),
        (
            &[Rebuilding],
            &[Booting, StartFailed, Failed, Finished, Chosen],
        ),
        // A decision or an order removes the server.
        (ARRIVING, &[Chosen]),
        (IN_SERVICE, &[Chosen]),
        (&[Finished, Working], &[Chosen]),
        (&[Healthy], &[Working]),
        // The server leaves.
        (&[Chosen], &[Finishing, Detaching, Draining]),
        (&[Finishing], &[Detaching]),
        (&[Detaching], &[Draining]),
        (&[Draining], &[Released]),
        (&[Released], &[Stopping]),
        // Someone puts the server back on the load balancer.
        (&[Draining, Released], &[Detaching]),
        // A decision takes the server back.
        (
            &[Working, Chosen, Detaching, Draining, Released],
            &[Preparing],
        ),
    ]
};

impl StageName {
    /// A move that the table lacks is a bug in the engine, and fails any test that causes it.
    pub(super) fn assert_may_become(self, next: Self) {
        let allows = |(from, to): &(&[Self], &[Self])| from.contains(&self) && to.contains(&next);
        debug_assert!(
            self == next || TRANSITIONS.iter().any(allows),
            "a server cannot go from {self} to {next}"
        );
    }
}
