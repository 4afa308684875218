//! Independent simulations on every core.

use rayon::prelude::*;

/// The results are in the order of the inputs.
pub fn map<T: Sync, R: Send>(inputs: &[T], work: impl Fn(&T) -> R + Sync + Send) -> Vec<R> {
    inputs.par_iter().with_max_len(1).map(work).collect()
}
