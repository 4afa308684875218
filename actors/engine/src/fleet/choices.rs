//! The results so far of each choice of type and location, and of each image.

use serde::{Deserialize, Serialize};
use tidemark_events::{
    Blueprint, Cap, ClockStep, Event, Hook, ImageChange, Minute, Order, Placement, Reason, Refusal,
    RemoveCause, Rollback, ServerRef, Settings, Time, Warning, WarningKind,
};

use super::backoff::Backoff;
use super::early_exits;
use crate::server::{Member, Servers, Trial};

const IMAGES_KEPT: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placements {
    /// The blueprint's choices, in its order.
    pub choices: Vec<Choice>,
    /// The image that served last comes first.
    pub images: Vec<ImageRecord>,
    pub rollbacks: Vec<Rollback>,
    /// The images that have not passed a rollout's watch, each with the image used in its place.
    pub held_images: Vec<ImageChange>,
    /// The blueprint's image for each architecture.
    pub lineages: Vec<Lineage>,
    /// How many ephemeral servers in a row have switched themselves off before any work.
    pub early_exits: u32,
    /// When a cheaper choice was last tried for an expensive server.
    pub last_exchange: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub placement: Placement,
    pub refused: Option<Backoff>,
    pub failed_boots: Option<Backoff>,
    pub last_create: Option<LastCreate>,
}

/// What the latest create showed of a choice's stock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastCreate {
    pub at: Time,
    pub was_made: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageRecord {
    pub image: u64,
    pub architecture: String,
    pub has_served: bool,
    pub failed_boots: u32,
}

/// An image, and the image that new servers got before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    pub architecture: String,
    pub image: u64,
    pub earlier: Option<u64>,
}

impl Choice {
    /// Whichever of the choice's two back-offs lasts longer.
    pub fn backoff(&self, now: Minute) -> Option<&Backoff> {
        let both = self.refused.iter().chain(&self.failed_boots);
        both.filter(|backoff| backoff.is_remembered(now))
            .max_by_key(|backoff| backoff.until)
    }
}

impl Placements {
    pub(super) fn apply(&mut self, servers: &Servers, event: &Event, at: Time) {
        match event {
            Event::SettingsChanged(change) => {
                self.change_settings(servers.settings(), &change.settings)
            }
            Event::BlueprintResolved { blueprint } => {
                self.note_served_images(servers);
                blueprint
                    .placements
                    .iter()
                    .for_each(|it| self.note_image(it));
                self.start_afresh(blueprint);
            }
            Event::BlueprintRefused { .. } => self.choices.clear(),
            Event::PlacementRefused {
                server,
                placement,
                message,
                refusal,
            } => {
                let refusal = refusal.unwrap_or(Refusal::NoStock);
                let requested = requested(servers, server);
                self.note_refusal(requested, Some(placement), refusal, message, at)
            }
            Event::CreateRefused {
                server,
                placement,
                message,
                refusal,
            } => {
                let requested = requested(servers, server);
                self.note_refusal(requested, placement.as_ref(), *refusal, message, at)
            }
            Event::ServerCreated { server, spec, .. } => {
                let requested = requested(servers, server);
                for choice in self.matching(spec.as_ref().map(|spec| &spec.placement)) {
                    choice.refused.take_if(|it| Some(it.since) < requested);
                    if spec.is_some() {
                        choice.last_create = Some(LastCreate { at, was_made: true });
                    }
                }
            }
            Event::ExchangeTried { .. } => self.last_exchange = Some(at),
            Event::RemovalStarted {
                server,
                cause: cause @ (RemoveCause::NotReady | RemoveCause::StartFailed),
            } => {
                if let Some(member) = servers.member(server) {
                    self.note_failed_boot(
                        member,
                        placement_of(member),
                        why_it_failed(member, *cause),
                        at,
                    )
                }
            }
            // Count the boot as successful: the server did its work between two reads.
            Event::RemovalStarted {
                server,
                cause: RemoveCause::Finished,
            }
            | Event::ServerReused { server, .. } => {
                let is_unjudged =
                    |it: &&Member| it.managed().is_some_and(|it| it.trial == Trial::Open);
                if let Some(member) = servers.member(server).filter(is_unjudged) {
                    self.note_boot(member);
                }
            }
            // Forget failed boots: whoever orders a rollout has usually just fixed the image.
            Event::OrderGiven {
                order: Order::Replace { .. } | Order::Deploy(_),
                ..
            } => self.forget_failed_boots(None),
            // A rollback blames the image, so forget the choices' failed boots.
            Event::WarningRaised {
                warning: Warning::ImageRolledBack { images },
            } => {
                self.rollbacks.clone_from(images);
                self.forget_failed_boots(None);
            }
            Event::WarningCleared {
                warning: WarningKind::ImageRolledBack,
            } => self.rollbacks.clear(),
            Event::ClockStepped(step) => self.follow_clock(*step),
            _ => {}
        }
    }

    pub(super) fn hold_images(&mut self, images: &[ImageChange]) {
        self.release_images(images.iter().map(|it| it.new));
        self.held_images.splice(..0, images.iter().copied());
        self.held_images.truncate(IMAGES_KEPT);
    }

    pub(super) fn release_images(&mut self, images: impl Iterator<Item = u64>) {
        for image in images {
            self.held_images.retain(|it| it.new != image);
        }
    }

    pub(crate) fn note_early_exit(&mut self, member: &Member, at: Time) {
        self.early_exits = self.early_exits.saturating_add(1);
        if self.early_exits >= early_exits::IN_A_ROW {
            // Back off from every choice, since neither type nor location makes a runner exit.
            self.note_failed_boot(member, None, Reason::ExitedEarly(member.name.clone()), at);
        }
    }

    /// Records that a managed server's choice and image work.
    pub(crate) fn note_boot(&mut self, member: &Member) {
        if std::mem::take(&mut self.early_exits) >= early_exits::IN_A_ROW {
            self.forget_failed_boots(None);
        }
        let placement = placement_of(member);
        self.forget_failed_boots(placement);
        if let Some(placement) = placement {
            self.note_served(placement);
        }
    }

    fn change_settings(&mut self, old: &Settings, new: &Settings) {
        if old.project != new.project {
            self.images.clear();
        }
        if old.project != new.project || old.template != new.template || old.seed != new.seed {
            self.choices.clear();
        }
    }

    fn follow_clock(&mut self, step: ClockStep) {
        self.last_exchange
            .iter_mut()
            .for_each(|it| step.move_time(it));
        for choice in &mut self.choices {
            choice
                .last_create
                .iter_mut()
                .for_each(|it| step.move_time(&mut it.at));
            for backoff in choice.refused.iter_mut().chain(&mut choice.failed_boots) {
                step.move_time(&mut backoff.since);
                step.move_minute(&mut backoff.until);
            }
        }
    }

    fn forget_failed_boots(&mut self, placement: Option<&Placement>) {
        for choice in self.matching(placement) {
            choice.failed_boots = None;
        }
    }

    /// Records the outgoing image as working if a healthy server has it. Own and adopted servers
    /// count too, although Tidemark did not boot them.
    fn note_served_images(&mut self, servers: &Servers) {
        for choice in self.choices.clone() {
            let serves = |member: &Member| {
                let image = member.info().and_then(|info| info.image);
                image == Some(choice.placement.image) && member.is_healthy()
            };
            if servers.members.iter().any(serves) {
                self.note_served(&choice.placement);
            }
        }
    }

    fn note_served(&mut self, placement: &Placement) {
        let record = ImageRecord {
            has_served: true,
            ..self.take_record(placement)
        };
        self.images.insert(0, record);
        self.images.truncate(IMAGES_KEPT);
    }

    /// The earlier image that new servers get while a rollout holds `image` back.
    pub(super) fn used_in_place_of(&self, image: u64) -> Option<u64> {
        let held = self.held_images.iter().find(|it| it.new == image)?;
        Some(held.earlier)
    }

    fn note_image(&mut self, placement: &Placement) {
        let mut lineages = self.lineages.iter();
        match lineages.position(|it| it.architecture == placement.architecture) {
            Some(index) if self.lineages[index].image == placement.image => {}
            Some(index) => {
                let last = self.lineages[index].image;
                let earlier = self.used_in_place_of(last).unwrap_or(last);
                let lineage = &mut self.lineages[index];
                lineage.earlier = Some(earlier).filter(|it| *it != placement.image);
                lineage.image = placement.image;
            }
            None => self.lineages.push(Lineage {
                architecture: placement.architecture.clone(),
                image: placement.image,
                earlier: None,
            }),
        }
    }

    fn start_afresh(&mut self, blueprint: &Blueprint) {
        let choice = |placement: &Placement| Choice {
            placement: placement.clone(),
            refused: None,
            failed_boots: None,
            last_create: None,
        };
        self.choices = blueprint.placements.iter().map(choice).collect();
        let is_in_use = |image| blueprint.placements.iter().any(|it| it.image == image);
        self.images
            .retain(|record| record.has_served || is_in_use(record.image));
    }

    fn note_refusal(
        &mut self,
        requested: Option<Time>,
        placement: Option<&Placement>,
        refusal: Refusal,
        message: &str,
        at: Time,
    ) {
        if refusal == Refusal::Exchange {
            self.last_exchange = Some(at);
        }
        for choice in self.matching(placement).filter(|_| placement.is_some()) {
            choice.last_create = Some(LastCreate {
                at,
                was_made: false,
            });
        }
        let (Some(cap), Some(requested)) = (refusal.cap(), requested) else {
            return;
        };
        let mut was_rolled_back = false;
        for choice in self.matching(placement) {
            let (earlier, detail) = (choice.refused.take(), Reason::Text(message.into()));
            choice.refused = Some(Backoff::after(earlier, cap, detail, requested, at));
            was_rolled_back |= placement.is_some_and(|it| it.image != choice.placement.image);
        }
        // Forget a rollback's image that was rejected: it may have been deleted since it served.
        if let Some(placement) = placement
            && was_rolled_back
            && refusal == Refusal::Rejected
        {
            self.take_record(placement);
        }
    }

    /// `choice` is the choice to back off from, or `None` for all.
    fn note_failed_boot(
        &mut self,
        member: &Member,
        choice: Option<&Placement>,
        detail: Reason,
        at: Time,
    ) {
        let Some(requested) = member.origin().map(|it| it.added.since) else {
            return;
        };
        for choice in self.matching(choice) {
            let (earlier, cap) = (choice.failed_boots.take(), Cap::FailedBoots);
            choice.failed_boots = Some(Backoff::after(earlier, cap, detail.clone(), requested, at));
        }
        // Do not blame the image for a failing hook: the server has booted, and a rollback would
        // put earlier code into service.
        let waits_for_its_hook = member.awaited_hook().is_some_and(|run| {
            matches!(run.hook, Hook::BeforeServe | Hook::Deploy) && run.attempts > 0
        });
        if let Some(placement) = placement_of(member).filter(|_| !waits_for_its_hook) {
            self.blame_the_image(placement);
        }
    }

    fn blame_the_image(&mut self, placement: &Placement) {
        match self
            .images
            .iter_mut()
            .find(|it| it.image == placement.image)
        {
            Some(record) => record.failed_boots += 1,
            None => {
                let record = ImageRecord {
                    failed_boots: 1,
                    ..self.take_record(placement)
                };
                self.images.push(record);
            }
        }
    }

    /// The choice that matches `placement`, or every choice for `None`.
    fn matching(&mut self, placement: Option<&Placement>) -> impl Iterator<Item = &mut Choice> {
        let all = self.choices.iter_mut();
        all.filter(move |choice| placement.is_none_or(|it| it.is_same_choice(&choice.placement)))
    }

    fn take_record(&mut self, placement: &Placement) -> ImageRecord {
        match self
            .images
            .iter()
            .position(|it| it.image == placement.image)
        {
            Some(index) => self.images.remove(index),
            None => ImageRecord {
                image: placement.image,
                architecture: placement.architecture.clone(),
                has_served: false,
                failed_boots: 0,
            },
        }
    }
}

fn why_it_failed(member: &Member, cause: RemoveCause) -> Reason {
    let server = member.name.clone();
    match (cause, member.waiting_for().cloned()) {
        (RemoveCause::StartFailed, _) => Reason::StartFailed(server),
        (_, Some(waiting_for)) => Reason::StillWaiting {
            server,
            waiting_for,
        },
        (_, None) => Reason::NotReady(server),
    }
}

fn placement_of(member: &Member) -> Option<&Placement> {
    Some(&member.spec()?.placement)
}

fn requested(servers: &Servers, server: &ServerRef) -> Option<Time> {
    Some(servers.member(server)?.origin()?.added.since)
}
