//! What the log says of a group's servers, as plain data.

mod drill;
mod hook_run;
mod managed;
mod member;
mod purpose;
mod retry;
mod seen;
mod servers;
mod setup;
mod stage;
mod table;
mod wait;

pub use drill::{Drill, StepOutcome};
pub use hook_run::{Departed, Deployment, HookRun};
pub use managed::{
    FirewallState, FloorSource, Labelling, Managed, Origin, Request, RouteState, Trial, Waiting,
    Work,
};
pub use member::{Life, Member, Own, Phase};
pub use purpose::Purpose;
pub use retry::{StepFailure, retry_wait};
pub use seen::Seen;
pub use servers::{Proxy, Servers};
pub use setup::Setup;
pub use stage::{Arrival, Exit, Leaving, Service, Stage, Told};
pub use table::{StageName, TRANSITIONS};
pub use wait::{Pause, Wait};
