//! What a managed server needs next, in the stage that it is in.

use tidemark_events::{DrillStep, Hook, RemoveCause, ServerRef, Span, Step, Time};

use super::busy::{self, JobWait};
use super::paid_hour::{DELETE_MARGIN, SHUTDOWN_LEAD, paid_until};
use super::routing::Route;
use super::state::{
    Arrival, Exit, HookRun, Leaving, Life, Managed, Member, Purpose, Servers, Stage,
};
use super::{drill, firewalls, ownership};

/// How long a server gets to stop by itself after its shutdown signal.
const SHUTDOWN_GRACE: Span = Span(60);
/// A rebuild call whose answer was lost takes effect within this time, if it ever does.
const REBUILD_SHOWS_AFTER: Span = Span(45);
/// After so many failed shutdown calls, the delete goes ahead without one.
const SHUTDOWN_TRIES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due {
    pub step: Step,
    pub at: Time,
}

/// The group-wide conditions that affect the servers' steps at `now`.
#[derive(Clone, Copy)]
pub struct Holds {
    pub now: Time,
    pub is_frozen: bool,
    pub is_braked: bool,
    pub has_strangers: bool,
    /// A freeze, a stranger or another controller stops every removal.
    pub are_removals_barred: bool,
    /// `retire --keep` makes the servers the user's own.
    pub is_handing_over: bool,
}

impl Servers {
    /// What the log says is wanted for this server and not yet done.
    pub fn next_step(&self, member: &Member, holds: Holds) -> Option<Due> {
        if !self.may_act_on(member) {
            return None;
        }
        let at_once = |step| Due {
            step,
            at: holds.now,
        };
        let mut due = match &member.life {
            Life::Own(_) => return None,
            Life::Requested(request) if request.withdrawn.is_some() => at_once(Step::Cancel),
            Life::Requested(_) if holds.has_strangers => return None,
            Life::Requested(_) => at_once(Step::Create),
            Life::Managed(managed) if managed.unclaimed => at_once(Step::Claim),
            Life::Managed(managed) => {
                let server = Server {
                    servers: self,
                    member,
                    managed,
                    route: Route::of(&self.setup, member),
                    holds,
                };
                match &managed.stage {
                    Stage::Leaving(leaving) => server.leave(leaving)?,
                    Stage::Arriving {
                        step: Arrival::Rebuilding { is_called },
                        ..
                    } => server.rebuild(*is_called)?,
                    _ => at_once(server.stay()?),
                }
            }
        };
        if let Some(failure) = member.step_failure()
            && failure.step == due.step
        {
            due.at = due.at.max(failure.retry.until);
        }
        Some(due)
    }

    /// Each server's hook that is to run, now or at its next try. `before_create` is part of the
    /// create step.
    pub fn due_hooks(&self, holds: Holds) -> impl Iterator<Item = (ServerRef, &HookRun)> {
        let living = self.managed().filter_map(move |member| {
            let run = member.hook()?;
            self.is_due(member, run, holds)
                .then(|| (member.server(), run))
        });
        let deployments = self.members.iter().filter_map(move |member| {
            let run = &member.deployment.as_ref()?.run;
            self.is_due(member, run, holds)
                .then(|| (member.server(), run))
        });
        let departed = self.departed.iter().filter(|it| !it.run.is_given_up);
        living
            .chain(deployments)
            .chain(departed.map(|it| (it.server.clone(), &it.run)))
    }

    fn is_due(&self, member: &Member, run: &HookRun, holds: Holds) -> bool {
        match run.hook {
            _ if !self.may_act_on(member) => false,
            Hook::BeforeCreate => false,
            // A run that a crash cut off is repeated, even where the server no longer waits for it.
            _ if run.is_running => true,
            Hook::Deploy if !member.is_yet_to_join() => true,
            Hook::Deploy if member.awaits_hook(Hook::BeforeServe) || member.is_rebuilding() => {
                false
            }
            Hook::BeforeServe | Hook::Deploy => firewalls::is_up_behind_them(&self.setup, member),
            _ => member.exit() == Some(Exit::Chosen) && self.may_go_on_leaving(member, holds),
        }
    }

    /// Whether nothing blocks a leaving server's next step.
    fn may_go_on_leaving(&self, member: &Member, holds: Holds) -> bool {
        let Some(leaving) = member.leaving() else {
            return false;
        };
        if ownership::obstacle(&self.setup, member).is_some() {
            return false;
        }
        if leaving.is_past_return()
            || matches!(leaving.cause, RemoveCause::Retired | RemoveCause::Drilled)
        {
            return true;
        }
        // The brake does not keep a replaced server, since its replacement already serves.
        let passes_the_brake =
            leaving.cause == RemoveCause::Renewed || self.is_off_for_good(member);
        let is_braked = holds.is_braked && !passes_the_brake;
        !is_braked && !holds.are_removals_barred
    }
}

/// One managed server that exists, with what its steps depend on.
struct Server<'a> {
    servers: &'a Servers,
    member: &'a Member,
    managed: &'a Managed,
    route: Route,
    holds: Holds,
}

/// Arriving and serving.
impl Server<'_> {
    fn stay(&self) -> Option<Step> {
        match self.member.purpose() {
            Purpose::Drill => self.take_the_drill(),
            Purpose::Serving if self.holds.is_handing_over => self.hand_over(),
            Purpose::Serving => self.enter(),
        }
    }

    /// Renames first, so that `after_delete` gets the name that `before_create` ran for.
    fn rebuild(&self, is_called: bool) -> Option<Due> {
        let (step, at) = if is_called {
            (
                Step::ConfirmRebuild,
                self.managed.acted_at + REBUILD_SHOWS_AFTER,
            )
        } else if self.holds.is_handing_over {
            (Step::Disown, self.holds.now)
        } else if self.holds.has_strangers
            || !ownership::may_remove(&self.servers.setup, self.member)
        {
            return None;
        } else if self.managed.seen.info.name != self.member.name {
            (Step::Rename, self.holds.now)
        } else {
            (Step::Rebuild, self.holds.now)
        };
        Some(Due { step, at })
    }

    /// A drill's server arrives like any other, but joins only if the drill has `attach`.
    fn take_the_drill(&self) -> Option<Step> {
        match drill::awaited(self.servers, drill::of(self.servers, self.member)?)? {
            DrillStep::Create | DrillStep::Attach => self.enter(),
            DrillStep::Boot if !self.managed.actions().is_empty() => Some(Step::FollowActions),
            DrillStep::Boot => Some(Step::AwaitRunning),
            DrillStep::Ready => Some(Step::Probe),
            DrillStep::Metrics => Some(Step::Measure),
            _ => None,
        }
    }

    /// A server that the user keeps is first put on the load balancer, unless it is overdue.
    fn hand_over(&self) -> Option<Step> {
        let longest = self.servers.settings().readiness_deadline.whole_minutes();
        if let Stage::Arriving { deadline, .. } = self.managed.stage
            && deadline.read_minutes() <= longest
        {
            let step = self.enter();
            if step.is_some() || self.member.is_being_prepared() {
                return step;
            }
        }
        Some(Step::Disown)
    }

    fn enter(&self) -> Option<Step> {
        match &self.managed.stage {
            Stage::Arriving { step, .. } => match step {
                Arrival::Booting { actions } if !actions.is_empty() => Some(Step::FollowActions),
                Arrival::Booting { .. } => self.is_worth_watching().then_some(Step::AwaitRunning),
                Arrival::StartFailed { .. } | Arrival::Rebuilding { .. } => None,
                Arrival::Preparing => self.join(),
                Arrival::Joining => self.route.step_after_joining(self.member, self.managed),
            },
            Stage::Healthy { .. } | Stage::Unhealthy { .. } | Stage::Failed => self.stay_joined(),
            Stage::Finished { .. } | Stage::Leaving(_) => None,
        }
    }

    /// Whether a step follows the boot, and so should not wait for the next inventory.
    fn is_worth_watching(&self) -> bool {
        let has_more_steps = self.route != Route::None || self.member.is_being_prepared();
        has_more_steps && !self.managed.seen.is_off()
    }

    fn join(&self) -> Option<Step> {
        // Do not rejoin during a freeze: a deploy tool may have detached the server.
        let is_left_off = self.managed.route.has_ever_joined && self.holds.is_frozen;
        if is_left_off || self.member.is_being_prepared() {
            return None;
        }
        self.route
            .step_to_join(&self.servers.setup, &self.managed.seen)
    }

    fn stay_joined(&self) -> Option<Step> {
        let seen = &self.managed.seen;
        if self.route.has_joined(self.managed) && !self.member.is_being_prepared() {
            self.route.step_after_joining(self.member, self.managed)
        } else if seen.is_running() && seen.info.firewalls_applied {
            self.join()
        } else {
            None
        }
    }
}

/// Leaving.
impl Server<'_> {
    fn leave(&self, leaving: &Leaving) -> Option<Due> {
        let (now, seen) = (self.holds.now, &self.managed.seen);
        let has_drain_probe = self.servers.settings().drain.is_some();
        let (step, at) = match leaving.exit {
            Exit::Finishing { .. } => (Step::AwaitDrain, now),
            Exit::Draining { wait } => (Step::Release, wait.until),
            _ if !self.servers.may_go_on_leaving(self.member, self.holds) => return None,
            Exit::Working { wait, .. } => (Step::AskBusy, wait.until),
            Exit::Chosen if has_drain_probe && seen.is_running() => {
                (Step::CallDrain, self.after_the_hook()?)
            }
            Exit::Chosen => (
                self.route.step_to_leave(self.managed)?,
                self.after_the_hook()?,
            ),
            Exit::Detaching { .. } => (self.route.step_to_leave(self.managed)?, now),
            Exit::Released => match self.route.step_to_stay_away(&seen.info) {
                Some(step) => (step, now),
                None => (Step::Shutdown, self.shutdown_time(leaving)),
            },
            Exit::Stopping { .. } if seen.is_off() => (Step::Delete, now),
            Exit::Stopping {
                signalled: false, ..
            } if self.may_signal_again() => (Step::Shutdown, now),
            Exit::Stopping { wait, .. } => (Step::Delete, self.delete_time(leaving, wait.since)),
        };
        // Both steps check `busy` again, so this only saves calls while a job is known to run.
        let at = match (step, busy::job_wait(self.servers, self.member, now)) {
            (Step::Shutdown | Step::Delete, Some(JobWait::WhileItHasOne)) => return None,
            (Step::Shutdown | Step::Delete, Some(JobWait::Until(until))) => at.max(until),
            _ => at,
        };
        if step == Step::Delete && drill::awaits_rebuild(self.servers, self.member) {
            return Some(Due {
                step: Step::TryRebuild,
                at,
            });
        }
        Some(Due { step, at })
    }

    /// When the wait for `before_remove` ends: at the hook's success, or after the drain window.
    fn after_the_hook(&self) -> Option<Time> {
        let Some(run) = &self.managed.hook else {
            return Some(self.holds.now);
        };
        let window = busy::drain_window(self.servers, self.member);
        Some(self.holds.now.max(run.started?.since + window))
    }

    fn may_signal_again(&self) -> bool {
        match &self.managed.failure {
            Some(failure) => failure.step == Step::Shutdown && failure.failures < SHUTDOWN_TRIES,
            None => true,
        }
    }

    fn shutdown_time(&self, leaving: &Leaving) -> Time {
        let now = self.holds.now;
        if !self.waits_out_its_hour(leaving) {
            return now;
        }
        paid_until(self.managed.seen.info.created, now + DELETE_MARGIN) - SHUTDOWN_LEAD
    }

    fn delete_time(&self, leaving: &Leaving, signalled: Time) -> Time {
        let after_grace = signalled + SHUTDOWN_GRACE;
        if !self.waits_out_its_hour(leaving) {
            return after_grace;
        }
        after_grace.min(paid_until(self.managed.seen.info.created, signalled) - DELETE_MARGIN)
    }

    /// Whether the shutdown waits for the end of the paid hour. The wait costs nothing, but only
    /// helps if the server could be taken back when load returns.
    fn waits_out_its_hour(&self, leaving: &Leaving) -> bool {
        let has_worked_it_out =
            leaving.cause == RemoveCause::ScaleIn && self.servers.settings().busy.is_some();
        leaving.cause.is_surplus()
            && !has_worked_it_out
            && !leaving.told.by_probe
            && self.route != Route::None
    }
}
