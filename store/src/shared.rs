//! A log that several daemons share. The store alone decides which of them leads.

use std::time::Duration;

use crate::{Epoch, Error, Pending, Store};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leadership {
    pub epoch: Epoch,
    /// The address of the daemon whose lease has time left.
    pub leader: Option<String>,
}

/// Leases run on the store's own clock.
pub trait SharedStore: Store {
    /// Also brings the log's head up to date.
    fn look(&self) -> Pending<Leadership>;

    /// Begins a new epoch, which fences every earlier writer, unless a lease has time left.
    fn claim(&self, address: String, length: Duration) -> Pending<Option<Epoch>>;

    /// Makes the lease end `length` from now. `false` if another epoch has begun.
    fn renew(&self, epoch: Epoch, length: Duration) -> Pending<bool>;

    /// Notes on this host that the log is its daemon's own, as an append does too.
    fn enrol(&self) -> Result<(), Error> {
        Ok(())
    }
}
