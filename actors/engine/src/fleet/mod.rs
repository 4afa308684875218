//! Which servers to buy and which to give up: choices, spread, price, the order of removal, the
//! brake, and the renewal that exchanges one for another.

pub mod backoff;
pub mod brake;
pub mod choices;
pub mod cost;
pub mod early_exits;
mod fold;
pub mod monthly_price;
pub mod names;
pub mod overload;
pub mod placement;
pub mod relief;
pub mod removal;
pub mod renewal;
pub mod reuse;
pub mod spread;
mod state;
pub mod twin;

pub use state::Fleet;
