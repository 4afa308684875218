//! Which servers to buy and which to give up: choices, spread, price, the order of removal, the
//! brake, and the rollout that puts new servers in the place of old ones.

pub mod backoff;
pub mod brake;
pub mod choices;
pub mod cost;
pub mod early_exits;
pub mod exchange;
mod fold;
pub mod monthly_price;
pub mod names;
pub mod overload;
pub mod placement;
pub mod price;
pub mod relief;
pub mod removal;
pub mod reuse;
pub mod rollout;
pub mod spread;
mod state;
pub mod twin;

pub use state::{Ended, Fleet};
