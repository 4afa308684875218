//! What is asked of the log, and the words that it is answered in. Nothing here writes an event.

pub mod audit;
pub mod chart_data;
pub mod clock;
pub mod cost;
pub mod effect;
pub mod explain;
pub mod filter;
pub mod json;
mod need;
pub mod overview;
pub mod recorded;
pub mod replay;
pub mod timeline;
pub mod trouble;
pub mod verify;
pub mod words;
