//! Applies an event to the servers: those that come and go, and changes that affect all of them.

use tidemark_events::{
    AddCause, ClockStep, Event, Health, Minute, Order, RemoveCause, ServerInfo, ServerName,
    ServerRef, Settings, Span, Target, Time,
};

use super::routing::{Route, proxy};
use super::state::{
    Arrival, Exit, Leaving, Life, Managed, Member, Origin, Own, Request, Seen, Servers, Service,
    Stage, Wait,
};
use super::transitions::{self, Terms};
use super::{busy, drill, hooks};

impl Servers {
    pub(crate) fn apply(&mut self, event: &Event, at: Time) {
        drill::follow(self, event, at);
        if let Event::SettingsChanged(change) = event {
            self.change_settings(&change.settings);
        }
        let was_by_hook = Route::is_by_hook(&self.setup);
        self.setup.apply(event);
        self.come_and_go(event, at);
        proxy::follow(self, was_by_hook, event, at);
        if let Some(index) = self.position_of_subject(event) {
            let terms = Terms::of(self, &self.members[index]);
            transitions::follow(&mut self.members[index], event, terms, at);
            if matches!(event, Event::ServerChanged { .. }) {
                self.follow_finish(index, at);
            }
        }
        match event {
            Event::ServerChanged { info } => self.rename_and_claim(info),
            Event::BusyRead { minute, servers } => busy::take_readings(self, *minute, servers, at),
            Event::OrderGiven { order, .. } => self.take_order(order),
            Event::ClockStepped(step) => self.follow_clock(*step),
            _ => hooks::follow(self, event, at),
        }
        if !matches!(event, Event::MetricsRead { .. } | Event::Decided(_)) {
            for member in &mut self.members {
                transitions::follow_arrival(&self.setup, member);
            }
        }
        drill::follow_server(self, at);
    }

    fn position_of_subject(&self, event: &Event) -> Option<usize> {
        let mut members = self.members.iter();
        match event {
            Event::ServerChanged { info } => members.position(|it| it.id() == Some(info.id)),
            _ => {
                let server = event.server()?;
                members.position(|it| it.is(server))
            }
        }
    }

    fn come_and_go(&mut self, event: &Event, at: Time) {
        match event {
            Event::ServerJoined {
                info,
                health,
                target,
            } => self.join(info, *health, *target, at),
            Event::ServerRequested {
                server,
                cause,
                location,
            } => {
                let request = Request {
                    origin: Origin::new(*cause, at),
                    location: location.clone(),
                    refused: Vec::new(),
                    hook: None,
                    has_run_its_hook: false,
                    failure: None,
                    withdrawn: None,
                };
                let life = Life::Requested(Box::new(request));
                self.members.push(Member::new(&server.name, life));
            }
            Event::ServerReused {
                server,
                name,
                cause,
            } => self.reuse(server, name, *cause, at),
            Event::ServerAdopted { info } => self.adopt(info, at),
            Event::ServerDisowned { server } => self.disown(server, at),
            Event::ServerLeft { server } => {
                self.take(server);
            }
            Event::ServerDeleted { server, .. } | Event::CreateRefused { server, .. } => {
                if let Some(member) = self.take(server) {
                    hooks::depart(self, &member, at);
                }
            }
            _ => {}
        }
    }

    fn take(&mut self, server: &ServerRef) -> Option<Member> {
        let index = self.members.iter().position(|member| member.is(server))?;
        Some(self.members.remove(index))
    }

    fn join(&mut self, info: &ServerInfo, health: Health, target: Target, at: Time) {
        let deadline = Wait::open(at);
        // A server that was there before the first inventory needs no warm-up.
        let service = match (self.read_in, health) {
            (Some(_), _) => Service::OnItsWay { deadline },
            (None, Health::Healthy) => Service::Healthy { since: Minute(0) },
            (None, _) => Service::Unhealthy { deadline },
        };
        let seen = Seen {
            health,
            target,
            changed_at: at,
            ..Seen::of(info)
        };
        let life = Life::Own(Box::new(Own { seen, service }));
        self.members.push(Member::new(&info.name, life));
    }

    fn adopt(&mut self, info: &ServerInfo, at: Time) {
        let known = self.take(&info.server());
        let seen = known.as_ref().and_then(|it| it.seen().cloned());
        let service = known.as_ref().and_then(Member::service);
        let deadline = Wait::open(at);
        let cause = match drill::is_named_for_one(&info.name) {
            true => AddCause::Drill,
            false => AddCause::Adoption,
        };
        let service = service.filter(|_| cause != AddCause::Drill);
        let mut managed = Managed::new(
            Stage::of(service.unwrap_or(Service::OnItsWay { deadline }), None),
            Origin::new(cause, at),
            seen.unwrap_or_else(|| Seen::of(info)),
            at,
        );
        managed.unclaimed = !self.setup.owns(info);
        managed.route.has_ever_joined = managed.seen.target != Target::None;
        managed.firewalls.adopted_with = Some(info.firewalls.clone().unwrap_or_default());
        self.members.push(Member {
            maintenance: known.is_some_and(|it| it.maintenance),
            ..Member::new(&info.name, Life::Managed(Box::new(managed)))
        });
    }

    /// Hooks and the group see a reused server as new, but it keeps its id and its paid hour.
    fn reuse(&mut self, server: &ServerRef, name: &ServerName, cause: AddCause, at: Time) {
        let Some(old) = self.member(server).cloned() else {
            return;
        };
        let Some(finished) = old.managed() else {
            return;
        };
        let stage = Stage::Arriving {
            step: Arrival::Rebuilding { is_called: false },
            deadline: Wait::open(at),
        };
        let seen = Seen {
            health: Health::Unknown,
            minutes_off: 0,
            ..finished.seen.clone()
        };
        let managed = Managed {
            spec: finished.spec.clone(),
            firewalls: finished.firewalls.clone(),
            ..Managed::new(stage, Origin::new(cause, at), seen, at)
        };
        hooks::depart(self, &old, at);
        if let Some(member) = self.member_mut(server) {
            member.name = name.clone();
            member.set_life(Life::Managed(Box::new(managed)));
        }
    }

    fn disown(&mut self, server: &ServerRef, at: Time) {
        let Some(mut member) = self.take(server) else {
            return;
        };
        let Some(seen) = member.seen().cloned() else {
            return;
        };
        let deadline = Wait::open(at);
        let service = member.service().unwrap_or(Service::Unhealthy { deadline });
        member.set_life(Life::Own(Box::new(Own { seen, service })));
        self.members.push(member);
    }

    fn rename_and_claim(&mut self, info: &ServerInfo) {
        let is_ours = self.setup.owns(info);
        if let Some(member) = self.member_mut(&info.server()) {
            if !member.is_rebuilding() {
                member.name = info.name.clone();
            }
            if let Some(managed) = member.managed_mut() {
                managed.unclaimed &= !is_ours;
            }
        }
    }

    fn change_settings(&mut self, new: &Settings) {
        let old = self.setup.settings();
        if old.project != new.project {
            // Drop what was read of the old project. A group with managed servers cannot move.
            self.read_in = None;
            self.members.retain(|member| !member.is_own());
        }
        if old.busy != new.busy {
            for managed in self.members.iter_mut().filter_map(Member::managed_mut) {
                managed.work = None;
            }
        }
    }

    fn take_order(&mut self, order: &Order) {
        match order {
            Order::Maintenance { server, on } => {
                if let Some(member) = self.member_mut(server) {
                    member.maintenance = *on;
                }
            }
            Order::Retire { .. } => {
                let has_busy = self.settings().busy.is_some();
                for leaving in self.members.iter_mut().filter_map(Member::leaving_mut) {
                    hurry(leaving, has_busy);
                }
            }
            _ => {}
        }
    }

    /// Moves every wait with the clock, so that the time left stays the same.
    fn follow_clock(&mut self, step: ClockStep) {
        let drain = busy::usual_drain(&self.setup);
        for member in &mut self.members {
            member.for_each_wait(|wait| wait.follow_clock(step));
            if let Some(Service::Healthy { mut since }) = member.service() {
                step.move_minute(&mut since);
                member.set_service(Service::Healthy { since });
            }
            if let Some(seen) = member.seen_mut() {
                step.move_time(&mut seen.changed_at);
            }
            if let Some(leaving) = member.leaving_mut() {
                step.move_minute(&mut leaving.chosen_in);
            }
            if let Some(managed) = member.managed_mut() {
                forget_the_other_clock(managed, drain, step);
            }
        }
        for wait in self.departed.iter_mut().flat_map(|it| it.run.waits()) {
            wait.follow_clock(step);
        }
        if let Some((wait, _)) = &mut self.proxy.failure {
            wait.follow_clock(step);
        }
        if let Some(drill) = &mut self.drill {
            let steps = drill.steps.iter_mut().map(|it| &mut it.ended);
            for time in steps.chain([&mut drill.began]).chain(&mut drill.ended) {
                step.move_time(time);
            }
        }
    }
}

/// Makes a removal part of the retirement, which does not wait for the paid hour to end.
fn hurry(leaving: &mut Leaving, has_busy: bool) {
    // Under `busy`, a failed server keeps its cause, so that its jobs are not waited for.
    if !leaving.cause.is_failure() || !has_busy {
        leaving.cause = RemoveCause::Retired;
    }
    if matches!(leaving.exit, Exit::Working { .. }) {
        leaving.exit = Exit::Chosen;
    }
}

fn forget_the_other_clock(managed: &mut Managed, drain: Span, step: ClockStep) {
    // Only inventories that begin after the clock step can be compared with this time.
    managed.acted_at = step.to - Span(1);
    if let Some(work) = &mut managed.work {
        // Make the reading too old to show that the server is idle.
        work.read_in = step.to.minute() - 2;
    }
    // Recompute the end of the wait, since the paid hour runs on Hetzner's clock.
    if let Stage::Leaving(leaving) = &mut managed.stage
        && let Exit::Working { wait, .. } = &mut leaving.exit
    {
        wait.until = busy::works_until(&managed.seen.info, drain, step.to);
    }
}
