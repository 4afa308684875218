//! What several commands need.

#[macro_use]
pub mod output;

pub mod clock;
pub mod daemon;
pub mod history;
pub mod page;
pub mod place;
pub mod question;
pub mod remote;
pub mod source;
pub mod survey;
pub mod trace_file;

use super::{Common, Format, assignment};
