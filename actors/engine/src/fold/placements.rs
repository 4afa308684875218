//! How each choice of type and location, and each image, has fared. It runs before the rest of the
//! group takes the event in.

use tidemark_events::{
    Blueprint, Cap, Event, Hook, Order, Placement, Reason, Refusal, RemoveCause, ServerRef, Time,
    Warning,
};

use crate::state::backoff::Backoff;
use crate::state::placements::{Choice, ImageRecord, Placements};
use crate::{Group, Life, Member};

const IMAGES_KEPT: usize = 16;

pub(super) fn apply(group: &mut Group, event: &Event, at: Time) {
    match event {
        Event::BlueprintResolved { blueprint } => {
            note_served_images(group);
            start_afresh(&mut group.placements, blueprint);
        }
        Event::BlueprintRefused { .. } => group.placements.choices.clear(),
        Event::PlacementRefused {
            server,
            placement,
            message,
            refusal,
        } => {
            let refusal = refusal.unwrap_or(Refusal::NoStock);
            note_refusal(group, server, Some(placement), refusal, message, at)
        }
        Event::CreateRefused {
            server,
            placement,
            message,
            refusal,
        } => note_refusal(group, server, placement.as_ref(), *refusal, message, at),
        Event::ServerCreated { server, spec, .. } => {
            let requested = requested(group, server);
            let placement = spec.as_ref().map(|spec| &spec.placement);
            for choice in choices(&mut group.placements, placement) {
                choice
                    .refused
                    .take_if(|backoff| Some(backoff.since) < requested);
            }
        }
        Event::RemovalStarted {
            server,
            cause: cause @ (RemoveCause::NotReady | RemoveCause::StartFailed),
        } => note_failed_boot(group, server, *cause, at),
        // Whoever orders a renewal has usually just mended the image, and a rollback blames the
        // image.
        Event::OrderGiven {
            order: Order::Replace { .. },
            ..
        }
        | Event::WarningRaised {
            warning: Warning::ImageRolledBack { .. },
        } => {
            for choice in &mut group.placements.choices {
                choice.failed_boots = None;
            }
        }
        _ => {}
    }
}

/// A managed server that was on its way has turned healthy.
pub(super) fn note_boot(placements: &mut Placements, member: &Member) {
    let placement = placement_of(member);
    for choice in choices(placements, placement) {
        choice.failed_boots = None;
    }
    if let Some(placement) = placement {
        note_served(placements, placement);
    }
}

/// Own and adopted servers did not boot here, but show all the same that the outgoing image works.
fn note_served_images(group: &mut Group) {
    for choice in group.placements.choices.clone() {
        let serves = |member: &Member| {
            let image = member.info.as_ref().and_then(|info| info.image);
            image == Some(choice.placement.image) && matches!(member.life, Life::Healthy { .. })
        };
        if group.members.iter().any(serves) {
            note_served(&mut group.placements, &choice.placement);
        }
    }
}

fn note_served(placements: &mut Placements, placement: &Placement) {
    let record = ImageRecord {
        has_served: true,
        ..take_record(placements, placement)
    };
    placements.images.insert(0, record);
    placements.images.truncate(IMAGES_KEPT);
}

fn start_afresh(placements: &mut Placements, blueprint: &Blueprint) {
    let choice = |placement: &Placement| Choice {
        placement: placement.clone(),
        refused: None,
        failed_boots: None,
    };
    placements.choices = blueprint.placements.iter().map(choice).collect();
    let is_in_use = |image| blueprint.placements.iter().any(|it| it.image == image);
    placements
        .images
        .retain(|record| record.has_served || is_in_use(record.image));
}

fn note_refusal(
    group: &mut Group,
    server: &ServerRef,
    placement: Option<&Placement>,
    refusal: Refusal,
    message: &str,
    at: Time,
) {
    let (Some(cap), Some(requested)) = (refusal.cap(), requested(group, server)) else {
        return;
    };
    let mut was_rolled_back = false;
    for choice in choices(&mut group.placements, placement) {
        let detail = Reason::Text(message.into());
        choice.refused = Some(Backoff::after(
            choice.refused.take(),
            cap,
            detail,
            requested,
            at,
        ));
        was_rolled_back |= placement.is_some_and(|it| it.image != choice.placement.image);
    }
    // An earlier image may have been deleted since it served.
    if let Some(placement) = placement
        && was_rolled_back
        && refusal == Refusal::Rejected
    {
        take_record(&mut group.placements, placement);
    }
}

fn note_failed_boot(group: &mut Group, server: &ServerRef, cause: RemoveCause, at: Time) {
    let Some(member) = group.members.iter().find(|member| member.is(server)) else {
        return;
    };
    let Some(managed) = &member.managed else {
        return;
    };
    let name = server.name.clone();
    let detail = match (cause, member.waiting_for().cloned()) {
        (RemoveCause::StartFailed, _) => Reason::StartFailed(name),
        (_, Some(waiting_for)) => Reason::StillWaiting {
            server: name,
            waiting_for,
        },
        (_, None) => Reason::NotReady(name),
    };
    let (placements, placement) = (&mut group.placements, placement_of(member));
    for choice in choices(placements, placement) {
        let earlier = choice.failed_boots.take();
        choice.failed_boots = Some(Backoff::after(
            earlier,
            Cap::FailedBoots,
            detail.clone(),
            managed.requested,
            at,
        ));
    }
    // It has booted. Blaming the image for a failing deploy would put earlier code into service.
    let waits_for_its_hook = member
        .hook()
        .is_some_and(|run| run.hook == Hook::BeforeServe && run.attempts > 0);
    let Some(placement) = placement.filter(|_| !waits_for_its_hook) else {
        return;
    };
    if placements
        .images
        .iter()
        .all(|it| it.image != placement.image)
    {
        let record = take_record(placements, placement);
        placements.images.push(record);
    }
    for record in placements
        .images
        .iter_mut()
        .filter(|it| it.image == placement.image)
    {
        record.failed_boots += 1;
    }
}

/// The choice that a placement is, or all of them where that is not known.
fn choices<'a>(
    placements: &'a mut Placements,
    placement: Option<&'a Placement>,
) -> impl Iterator<Item = &'a mut Choice> {
    let all = placements.choices.iter_mut();
    all.filter(move |choice| placement.is_none_or(|it| it.is_same_choice(&choice.placement)))
}

fn take_record(placements: &mut Placements, placement: &Placement) -> ImageRecord {
    match placements
        .images
        .iter()
        .position(|it| it.image == placement.image)
    {
        Some(index) => placements.images.remove(index),
        None => ImageRecord {
            image: placement.image,
            architecture: placement.architecture.clone(),
            has_served: false,
            failed_boots: 0,
        },
    }
}

fn placement_of(member: &Member) -> Option<&Placement> {
    Some(&member.spec()?.placement)
}

fn requested(group: &Group, server: &ServerRef) -> Option<Time> {
    Some(group.member(server)?.managed.as_ref()?.requested)
}
