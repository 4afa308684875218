//! How traffic reaches a server. `route.rs` is the interface: nothing else in a server's life asks
//! whether there is a load balancer.

pub mod labels;
pub mod proxy;
mod route;
pub mod selector;

pub use route::{
    ListedTarget, Route, awaited_selector, awaits_selector, cannot_rejoin, is_held, is_withheld,
};
