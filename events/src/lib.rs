//! Tidemark's vocabulary: ids, minutes, readings, settings and every event. No I/O.
//!
//! These types are stored by name. A new field must be optional, and a name never changes: see
//! `docs/internals/log-format.md`.

mod amount;
mod blueprint;
mod clock_step;
mod commit;
mod decision;
mod drill;
mod event;
mod event_servers;
mod forecast;
mod hook;
mod id;
mod keys;
mod money;
mod order;
mod past_load;
mod problem;
mod quantity;
mod queue;
mod reading;
mod reason;
mod server;
mod settings;
mod settings_change;
mod time;
mod typed_date;
mod warning;

pub use amount::*;
pub use blueprint::*;
pub use clock_step::*;
pub use commit::*;
pub use decision::*;
pub use drill::*;
pub use event::*;
pub use forecast::*;
pub use hook::*;
pub use id::*;
pub use keys::*;
pub use money::*;
pub use order::*;
pub use past_load::*;
pub use problem::*;
pub use quantity::*;
pub use queue::{Queue, QueueDecision, QueueReading, QueueReadings, QueueTest};
pub use reading::*;
pub use reason::*;
pub use server::*;
pub use settings::*;
pub use settings_change::*;
pub use time::*;
pub use typed_date::*;
pub use warning::*;

/// Gives a type one form for people (JSON) and a compact one for the log.
macro_rules! two_forms {
    ($type:ty, $stored:ty, $shown:ty, $show:expr, $read:expr, $expected:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                if to.is_human_readable() {
                    $show(self).serialize(to)
                } else {
                    self.0.serialize(to)
                }
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                if from.is_human_readable() {
                    $read(<$shown>::deserialize(from)?)
                        .ok_or_else(|| serde::de::Error::custom($expected))
                } else {
                    <$stored>::deserialize(from).map(Self)
                }
            }
        }
    };
}
pub(crate) use two_forms;

/// The default of counts that format 1 did not store.
fn one() -> u32 {
    1
}
