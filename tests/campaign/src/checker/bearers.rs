//! Which leaving servers still bear load.

use std::collections::BTreeMap;

use tidemark_events::{Event, Hook, RemoveCause};

use super::drills::is_a_drills;
use super::roster::Servers;
use super::view::{Answer, View};
use crate::fault_log::Instant;

/// The leaving servers that have not failed, by id.
#[derive(Default)]
pub(super) struct Bearers(BTreeMap<u64, Leaving>);

struct Leaving {
    /// It was serving when it was chosen.
    was_serving: bool,
    /// A hook or a drain call has begun, or is about to.
    is_being_stopped: bool,
    /// The latest call that took it off the load balancer, or that began to.
    taken_off: Option<Instant>,
}

impl Bearers {
    pub fn follow(&mut self, event: &Event, at: Instant) {
        let Some(id) = event.server().and_then(|server| Some(server.id?.0)) else {
            return;
        };
        match (event, self.0.get_mut(&id)) {
            (Event::RemovalStarted { cause, .. }, None) if !cause.is_failure() => {
                let leaving = Leaving {
                    was_serving: *cause == RemoveCause::ScaleIn,
                    is_being_stopped: false,
                    taken_off: None,
                };
                self.0.insert(id, leaving);
            }
            (
                Event::ServerTakenBack { .. }
                | Event::ServerDeleted { .. }
                | Event::ServerDisowned { .. },
                _,
            ) => _ = self.0.remove(&id),
            (
                Event::ServerFoundIdle { .. }
                | Event::DrainCalled { .. }
                | Event::DrainWindowRanOut { .. }
                | Event::HookStarted {
                    hook: Hook::BeforeRemove,
                    ..
                },
                Some(leaving),
            ) => leaving.is_being_stopped = true,
            (
                Event::ServerDetached { .. }
                | Event::ServerUnlabelled { .. }
                | Event::ShutdownRequested { .. },
                Some(leaving),
            ) => leaving.taken_off = Some(at),
            _ => {}
        }
    }

    pub fn in_view(&self, view: &View<'_>) -> Servers {
        let mut bearing = Servers::default();
        for (id, leaving) in &self.0 {
            let record = view.cloud.record().servers.get(id);
            let is_a_drills = record.is_some_and(|it| is_a_drills(&it.name));
            let is_on = leaving.taken_off.is_none();
            let is_healthy = view.is_healthy(*id, true);
            let surely = is_healthy.surely && is_on && leaving.was_serving && !is_a_drills;
            let answer = match view.place.site.load_balancer {
                true => Answer {
                    surely,
                    ..is_healthy
                },
                false => Answer {
                    surely: surely && !leaving.is_being_stopped,
                    possibly: view.is_listed(*id, |it| it.running).possibly
                        && leaving.taken_off.is_none_or(|at| view.may_precede(at)),
                },
            };
            bearing.add(*id, answer);
        }
        bearing
    }
}
