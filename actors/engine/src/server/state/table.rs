//! Every move that a managed server can make. The manual's diagram shows the same.

use strum::Display;

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
#[strum(serialize_all = "snake_case")]
pub enum StageName {
    Requested,
    Withdrawn,
    Arriving,
    Healthy,
    Unhealthy,
    Failed,
    Finished,
    Working,
    Chosen,
    Finishing,
    Detaching,
    Draining,
    Released,
    Stopping,
}

/// Each stage, and those that can follow it. In any of them the server may also be found gone.
pub const TRANSITIONS: &[(StageName, &[StageName])] = {
    use StageName::*;
    &[
        (Requested, &[Arriving, Withdrawn]),
        (Withdrawn, &[Chosen]),
        (Arriving, &[Healthy, Failed, Finished, Chosen]),
        (Healthy, &[Unhealthy, Finished, Working, Chosen]),
        (Unhealthy, &[Healthy, Failed, Finished, Chosen]),
        (Failed, &[Healthy, Finished, Chosen]),
        (Finished, &[Healthy, Unhealthy, Chosen]),
        (Working, &[Chosen, Draining, Arriving]),
        (Chosen, &[Finishing, Detaching, Draining, Arriving]),
        (Finishing, &[Detaching]),
        (Detaching, &[Draining, Arriving]),
        (Draining, &[Detaching, Released, Arriving]),
        (Released, &[Detaching, Stopping, Arriving]),
        (Stopping, &[]),
    ]
};

impl StageName {
    /// A move that the table lacks is a fault of the engine, and fails any test that causes it.
    pub(super) fn assert_may_become(self, next: Self) {
        let allows = |(from, to): &(Self, &[Self])| *from == self && to.contains(&next);
        debug_assert!(
            self == next || TRANSITIONS.iter().any(allows),
            "a server cannot go from {self} to {next}"
        );
    }
}
