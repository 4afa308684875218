//! Servers that join and leave a group, and what the group remembers of them.

use tidemark_events::{
    AddCause, Cap, Event, Health, Minute, Reason, Refusal, RemoveCause, ServerInfo, ServerRef,
    Span, Target, Time,
};

use crate::rules::cost;
use crate::rules::slots::Addition;
use crate::state::backoff::Backoff;
use crate::state::group::Spending;
use crate::{Group, Life, Managed, Member};

const ABANDONED_NAMES_KEPT: usize = 64;

pub(super) fn apply(group: &mut Group, event: &Event, at: Time) {
    match event {
        Event::ServerJoined {
            info,
            health,
            target,
        } => join(group, info, *health, *target, at),
        Event::ServerLeft { server } => {
            take_member(group, server);
            group.memory.last_change = at.minute();
        }
        Event::ServerChanged { info } => update(group, info),
        Event::ServerRequested { server, cause } => {
            let managed = Some(Managed::new(*cause, at));
            group.members.push(Member {
                managed,
                ..Member::new(server.name.clone(), None)
            });
            note_name(group, &server.name);
            note_addition(group, server, *cause, None, at);
        }
        Event::ServerTakenBack { server, cause } => {
            note_addition(group, server, *cause, Some(at.minute()), at)
        }
        Event::ServerCreated { server, .. } => note_creation(group, server, at),
        Event::CreateRefused {
            server,
            refusal,
            message,
        } => abandon(group, server, *refusal, message, at),
        Event::RemovalStarted { server, cause } => note_removal(group, server, *cause, at),
        Event::ServerDeleted { server, .. } | Event::ServerDisowned { server } => {
            close(group, server, event, at)
        }
        Event::ServerAdopted { info } => adopt(group, info, at),
        _ => {}
    }
    let window = group.settings().drain_window;
    if let Some(member) = event
        .server()
        .and_then(|server| group.members.iter_mut().find(|it| it.is(server)))
    {
        member.follow(event, window, at);
    }
}

fn join(group: &mut Group, info: &ServerInfo, health: Health, target: Target, at: Time) {
    // What was there before Tidemark looked has had its warm-up.
    let life = match (group.cloud.read_in, health) {
        (Some(_), _) => Life::JUST_REQUESTED,
        (None, Health::Healthy) => Life::Healthy { since: Minute(0) },
        (None, _) => Life::Unhealthy { minutes: 0 },
    };
    group.members.push(Member {
        health,
        target,
        life,
        ..Member::new(info.name.clone(), Some(info.clone()))
    });
    group.memory.last_change = at.minute();
}

fn update(group: &mut Group, info: &ServerInfo) {
    let Some(member) = group.members.iter_mut().find(|it| it.id() == Some(info.id)) else {
        return;
    };
    (member.name, member.info) = (info.name.clone(), Some(info.clone()));
    if let Some(managed) = &mut member.managed {
        managed.unclaimed &= info.owner.as_ref() != Some(&group.owner);
    }
}

fn note_addition(
    group: &mut Group,
    server: &ServerRef,
    cause: AddCause,
    minute: Option<Minute>,
    at: Time,
) {
    let settings = &group.config.settings;
    let windows = [settings.rate_cap, settings.cost_guard]
        .into_iter()
        .flatten()
        .map(|cap| cap.within);
    // An hour at least, so that a cap that is switched on or lengthened knows the recent past.
    let longest = windows.fold(Span::hours(1), Span::max);
    let memory = &mut group.memory;
    memory.additions.retain(|addition| {
        addition
            .minute
            .is_none_or(|minute| minute + longest > at.minute())
    });
    let (by_policy, creation) = (cause == AddCause::Load, minute.is_none());
    memory.additions.push(Addition {
        server: server.name.clone(),
        minute,
        by_policy,
        creation,
    });
    memory.replacements_owed = memory
        .replacements_owed
        .saturating_sub(u32::from(cause != AddCause::Renewal));
    memory.last_change = at.minute();
}

fn note_creation(group: &mut Group, server: &ServerRef, at: Time) {
    let requested = group
        .member(server)
        .and_then(|member| member.managed.as_ref())
        .map(|it| it.requested);
    group
        .memory
        .refused
        .take_if(|backoff| Some(backoff.since) < requested);
    for addition in group
        .memory
        .additions
        .iter_mut()
        .filter(|it| it.server == server.name)
    {
        addition.minute.get_or_insert(at.minute());
    }
}

fn abandon(group: &mut Group, server: &ServerRef, refusal: Refusal, message: &str, at: Time) {
    let Some(managed) = take_member(group, server).and_then(|member| member.managed) else {
        return;
    };
    let memory = &mut group.memory;
    memory
        .additions
        .retain(|addition| addition.server != server.name);
    memory.abandoned.push_front(server.name.clone());
    memory.abandoned.truncate(ABANDONED_NAMES_KEPT);
    let cap = match refusal {
        Refusal::NoStock => Cap::NoStock,
        Refusal::Quota => Cap::Quota,
        Refusal::Rejected => Cap::Rejected,
        Refusal::Cancelled => return,
    };
    memory.replacements_owed += u32::from(managed.cause == AddCause::Healing);
    memory.refused = Some(Backoff::after(
        memory.refused.take(),
        cap,
        Reason::Text(message.into()),
        managed.requested,
        at,
    ));
}

fn note_removal(group: &mut Group, server: &ServerRef, cause: RemoveCause, at: Time) {
    group.memory.last_change = at.minute();
    let Some(managed) = group
        .member(server)
        .and_then(|member| member.managed.as_ref())
    else {
        return;
    };
    let detail = match cause {
        RemoveCause::NotReady => Reason::NotReady(server.name.clone()),
        RemoveCause::StartFailed => Reason::StartFailed(server.name.clone()),
        RemoveCause::Failed | RemoveCause::Renewed => return,
        _ => return group.memory.replacements_owed = 0,
    };
    let requested = managed.requested;
    let earlier = group.memory.failed_boots.take();
    group.memory.failed_boots = Some(Backoff::after(
        earlier,
        Cap::FailedBoots,
        detail,
        requested,
        at,
    ));
}

fn close(group: &mut Group, server: &ServerRef, event: &Event, at: Time) {
    let Some(member) = take_member(group, server) else {
        return;
    };
    let is_deleted = matches!(event, Event::ServerDeleted { .. });
    if member.is_capacity() {
        group.memory.replacements_owed +=
            u32::from(is_deleted && !group.is_successor(&member.name));
        group.memory.last_change = at.minute();
    }
    if let Some(info) = &member.info {
        let of_the_deleted = cost::of_the_deleted(group, at).plus(cost::of_server(group, info, at));
        group.memory.spending = Spending {
            month: cost::month_start(at),
            of_the_deleted,
        };
        group
            .memory
            .departed
            .retain(|(_, went)| *went + Span::hours(1) > at);
        group.memory.departed.push((info.id, at));
    }
    if !is_deleted {
        group.members.push(Member {
            managed: None,
            ..member
        });
    }
}

fn adopt(group: &mut Group, info: &ServerInfo, at: Time) {
    let known = take_member(group, &info.server());
    let member = known.unwrap_or_else(|| Member::new(info.name.clone(), Some(info.clone())));
    let managed = Managed {
        unclaimed: info.owner.as_ref() != Some(&group.owner),
        ever_attached: member.target != Target::None,
        ..Managed::new(AddCause::Adoption, at)
    };
    group.members.push(Member {
        managed: Some(managed),
        ..member
    });
    note_name(group, &info.name);
    group
        .cloud
        .strangers
        .retain(|stranger| stranger.info.id != info.id);
    group.memory.abandoned.retain(|name| *name != info.name);
    group.memory.last_change = at.minute();
}

/// Adopted servers count too: a restored log must not use their names again.
fn note_name(group: &mut Group, name: &str) {
    let number = name
        .rsplit('-')
        .next()
        .and_then(|number| number.parse::<u32>().ok());
    group.memory.last_number = group.memory.last_number.max(number.map_or(0, u64::from));
}

fn take_member(group: &mut Group, server: &ServerRef) -> Option<Member> {
    let index = group.members.iter().position(|member| member.is(server))?;
    Some(group.members.remove(index))
}
