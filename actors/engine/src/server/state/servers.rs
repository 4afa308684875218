//! A group's servers.

use serde::{Deserialize, Serialize};
use tidemark_events::{HookExit, Minute, Mode, ServerName, ServerRef, Settings};

use super::drill::Drill;
use super::hook_run::Departed;
use super::member::{Member, Phase};
use super::purpose::Purpose;
use super::setup::Setup;
use super::stage::Service;
use super::wait::Wait;
use crate::count::count;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Servers {
    pub setup: Setup,
    pub members: Vec<Member>,
    /// The minute of the last inventory.
    pub read_in: Option<Minute>,
    pub departed: Vec<Departed>,
    /// The latest drill, kept after its end.
    pub drill: Option<Drill>,
    pub proxy: Proxy,
}

/// The results of the `route` hook's runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Proxy {
    /// The list that the last successful run was given.
    pub applied: Option<Vec<ServerName>>,
    /// Since when the hook has been failing, and how. An exit of `None` is a run that hangs.
    pub failure: Option<(Wait, Option<HookExit>)>,
}

impl Servers {
    pub(crate) fn new(setup: Setup) -> Self {
        Self {
            setup,
            members: Vec::new(),
            read_in: None,
            departed: Vec::new(),
            drill: None,
            proxy: Proxy::default(),
        }
    }

    pub fn settings(&self) -> &Settings {
        self.setup.settings()
    }

    pub fn member(&self, server: &ServerRef) -> Option<&Member> {
        self.members.iter().find(|member| member.is(server))
    }

    pub(crate) fn member_mut(&mut self, server: &ServerRef) -> Option<&mut Member> {
        self.members.iter_mut().find(|member| member.is(server))
    }

    pub fn departed(&self, server: &ServerRef) -> Option<&Departed> {
        self.departed.iter().find(|it| it.is(server))
    }

    /// Also works for a server that is gone, until its `after_delete` hook is done.
    pub fn purpose_of(&self, server: &ServerRef) -> Option<Purpose> {
        let of_the_living = self.member(server).map(Member::purpose);
        of_the_living.or(self.departed(server).map(|it| it.purpose))
    }

    /// The managed servers, whether they exist yet or not.
    pub fn managed(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| !member.is_own())
    }

    pub fn managed_for(&self, purpose: Purpose) -> impl Iterator<Item = &Member> {
        self.managed().filter(move |it| it.purpose() == purpose)
    }

    pub fn size(&self) -> u32 {
        count(self.members.iter().filter(|member| member.is_capacity()))
    }

    /// How many servers are not leaving. This number sets the project's polling interval.
    pub fn staying(&self) -> u32 {
        count(self.members.iter().filter(|member| !member.is_leaving()))
    }

    pub fn phase(&self, member: &Member, minute: Minute) -> Phase {
        member.phase(self.settings().warm_up, minute)
    }

    pub fn serving(&self, minute: Minute) -> impl Iterator<Item = &Member> {
        self.members
            .iter()
            .filter(move |member| self.phase(member, minute) == Phase::Serving)
    }

    /// In observe mode, only a drill makes write calls.
    pub fn may_act_on(&self, member: &Member) -> bool {
        self.settings().mode != Mode::Observe || member.purpose() == Purpose::Drill
    }

    pub fn is_ephemeral(&self, member: &Member) -> bool {
        self.settings().ephemeral && !member.is_own()
    }

    /// Whether an ephemeral server has run and then switched itself off, as it was meant to.
    pub fn has_finished(&self, member: &Member) -> bool {
        self.is_ephemeral(member)
            && member.is_off()
            && member.managed().is_some_and(|it| it.started.is_some())
    }

    /// Whether the server has failed or missed its readiness deadline, ignoring the brake's resets.
    pub fn is_past_its_deadline(&self, member: &Member) -> bool {
        let settings = self.settings();
        match member.service() {
            Some(Service::OnItsWay { deadline }) => {
                deadline.read_minutes_despite_the_brake()
                    > settings.readiness_deadline.whole_minutes()
                    || member.start_failure().is_some()
            }
            Some(Service::Unhealthy { deadline }) => {
                deadline.read_minutes_despite_the_brake() >= settings.heal_after.whole_minutes()
            }
            Some(Service::Failed) => true,
            Some(Service::Healthy { .. }) | None => false,
        }
    }

    /// Whether the server has finished, or has been off for longer than `heal_after`. The brake
    /// does not keep such a server, since no shared outage switches servers off.
    pub fn is_off_for_good(&self, member: &Member) -> bool {
        let heal_after = self.settings().heal_after.whole_minutes();
        let is_off_too_long = member
            .managed()
            .is_some_and(|it| it.seen.minutes_off > heal_after);
        is_off_too_long || self.has_finished(member)
    }
}
