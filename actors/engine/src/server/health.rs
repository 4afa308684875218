//! How an inventory read moves each server and counts toward its deadline. A decision judges
//! whether a deadline has run out, and the result comes back here as an event.

use tidemark_events::{Event, Health, Minute, Span, Time};

use super::routing;
use super::state::{Life, Member, Pause, Purpose, Servers, Service, Stage, Trial, Wait};

/// Why a server is not healthy yet.
#[derive(Clone, Debug)]
pub struct NotReady {
    pub answer: String,
    pub lasting: bool,
}

/// The event that says what a managed server waits for, if that has changed.
pub fn note_waiting(member: &Member, not_ready: &NotReady) -> Option<Event> {
    let is_news = member.waiting_for() != Some(&not_ready.answer);
    (!member.is_own() && member.is_awaited() && is_news).then(|| Event::ServerWaiting {
        server: member.server(),
        waiting_for: not_ready.answer.clone(),
        lasting: not_ready.lasting,
    })
}

/// A managed server that a read found healthy, and that was on its way or had failed until then.
pub struct Arrived {
    /// The server's index in `members`.
    pub index: usize,
    pub had_failed: bool,
}

/// One read of the inventory.
#[derive(Clone, Copy)]
struct Read {
    at: Time,
    /// 1 for the first read of its minute, and otherwise 0.
    new_minutes: u32,
    /// The minute in which a warm-up begins.
    healthy_since: Minute,
}

impl Servers {
    /// No warm-up begins before `earliest`, since a read that was under way during a clock step is
    /// filed under a minute before the step.
    pub(crate) fn take_read(
        &mut self,
        minute: Minute,
        earliest: Minute,
        is_frozen: bool,
        at: Time,
    ) -> Vec<Arrived> {
        let read = Read {
            at,
            new_minutes: self.read_in.is_some_and(|earlier| earlier < minute).into(),
            healthy_since: minute.max(earliest),
        };
        let mut arrived = Vec::new();
        for index in 0..self.members.len() {
            if let Some(managed) = self.members[index].managed_mut()
                && managed.seen.is_running()
            {
                managed.started.get_or_insert(Wait::open(at));
            }
            let member = &self.members[index];
            let (was_on_its_way, had_failed) = (member.is_on_its_way(), member.has_failed());
            self.follow_health(index, read);

            let member = &mut self.members[index];
            if member.is_healthy() && !member.is_own() && (was_on_its_way || had_failed) {
                arrived.push(Arrived { index, had_failed });
            }
            // A freeze resets this count, since a deploy may switch servers off. The brake does
            // not.
            if let Some(seen) = member.seen_mut() {
                seen.minutes_off = match seen.is_off() && !is_frozen {
                    true => seen.minutes_off + read.new_minutes,
                    false => 0,
                };
            }
        }
        self.read_in = Some(minute);
        arrived
    }

    fn follow_health(&mut self, index: usize, read: Read) {
        let member = &self.members[index];
        if self.has_finished(member) {
            return self.follow_finish(index, read.at);
        }
        if !member.is_leaving() && member.purpose() != Purpose::Drill {
            let next = self.next_service(member, read);
            self.members[index].set_service(next);
        }
    }

    /// Moves an ephemeral server that has switched itself off to `Finished`.
    pub(super) fn follow_finish(&mut self, index: usize, at: Time) {
        let member = &self.members[index];
        let is_in_service = member.service().is_some() && member.purpose() != Purpose::Drill;
        if is_in_service
            && self.has_finished(member)
            && let Some(managed) = self.members[index].managed_mut()
        {
            let ran_for = managed.started.map_or(Span(0), |it| at.since(it.since));
            managed.stage.move_to(Stage::Finished { ran_for });
        }
    }

    fn next_service(&self, member: &Member, read: Read) -> Service {
        let cannot_rejoin = routing::cannot_rejoin(&self.setup, member);
        let health = match member.health() {
            _ if routing::is_withheld(&self.setup, member) => Health::Unknown,
            // Off the load balancer, only the probe shows the server's health.
            Health::Unknown if member.waiting_for().is_some() => Health::Unhealthy,
            Health::Unknown if cannot_rejoin => Health::Unhealthy,
            health => health,
        };
        match (member.service(), health) {
            (Some(healthy @ Service::Healthy { .. }), Health::Healthy) => healthy,
            (_, Health::Healthy) => Service::Healthy {
                since: read.healthy_since,
            },
            // `None` is a server that had finished, and runs again.
            (Some(Service::Healthy { .. }) | None, _) => Service::Unhealthy {
                deadline: Wait::open(read.at),
            },
            (Some(Service::Unhealthy { deadline }), Health::Unhealthy) => Service::Unhealthy {
                deadline: deadline.after(read.new_minutes),
            },
            (Some(Service::OnItsWay { deadline }), _)
                if routing::awaits_selector(member).is_none() || cannot_rejoin =>
            {
                Service::OnItsWay {
                    deadline: deadline.after(read.new_minutes),
                }
            }
            (Some(unchanged), _) => unchanged,
        }
    }
}

impl Member {
    /// Does nothing for a server that is only requested, which has no health.
    pub(super) fn set_service(&mut self, next: Service) {
        match &mut self.life {
            Life::Own(own) => own.service = next,
            Life::Requested(_) => {}
            Life::Managed(managed) => {
                let stage = Stage::of(next, managed.stage.arrival());
                managed.stage.move_to(stage)
            }
        }
    }

    /// Marks the server as failed, after a decision found that its deadline has run out.
    pub(crate) fn fail(&mut self, at: Time) {
        self.set_service(Service::Failed);
        if let Some(seen) = self.seen_mut() {
            seen.changed_at = at;
        }
    }

    pub(crate) fn end_trial(&mut self, outcome: Trial) {
        if let Some(managed) = self.managed_mut() {
            managed.trial = outcome;
        }
    }

    pub(crate) fn restart_deadline(&mut self, pause: Pause) {
        self.for_each_wait(|wait| wait.restart_deadline(pause));
    }

    /// The minutes from the server's request until `healthy`. `None` if the server was taken back
    /// or adopted, and so did not boot.
    pub(crate) fn boot_minutes(&self, healthy: Minute) -> Option<u32> {
        let (requested, created) = (self.origin()?.added.since, self.info()?.created);
        u32::try_from(healthy.0 - requested.minute().0)
            .ok()
            .filter(|_| requested < created + Span::minutes(1))
    }
}
