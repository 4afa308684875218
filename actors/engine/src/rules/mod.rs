//! Rules that several phases, the lifecycle and the overview share. Each reads a group, and none
//! changes it.

pub mod brake;
pub mod busy;
pub mod cost;
pub mod drill;
pub mod firewalls;
pub mod hooks;
pub mod labels;
pub mod monthly_price;
pub mod names;
pub mod off_hours;
pub mod overload;
pub mod ownership;
pub mod paid_hour;
pub mod placement;
pub mod polling;
pub mod removal;
pub mod schedule;
pub mod selector;
pub mod slots;
pub mod spread;
pub mod staleness;
pub mod twin;
pub mod window;
pub mod zero;
pub mod zones;
