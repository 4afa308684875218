//! What can be made to go wrong.

pub(super) mod effects;
pub(super) mod injected;
pub(super) mod named;
pub(super) mod onset;
