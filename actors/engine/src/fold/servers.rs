//! Servers that join and leave a group, and what the group remembers of them.

use super::member::Waits;
use crate::count;
use crate::state::member::FloorSource;
use tidemark_events::{
    AddCause, Event, Health, Minute, Refusal, RemoveCause, ServerInfo, ServerRef, Span, Target,
    Time,
};

use crate::rules::slots::Addition;
use crate::rules::{cost, names, twin};
use crate::state::memory::Spending;
use crate::{Exit, Group, Life, Managed, Member};

const ABANDONED_NAMES_KEPT: usize = 64;
/// As many as the largest group can delete at once.
const DELETED_IDS_KEPT: usize = 1000;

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
        Event::ServerChanged { info } => update(group, info, at),
        Event::HealthChanged { server, target, .. } => note_retargeting(group, server, *target, at),
        Event::ServerLabelled { server, .. } => note_relabelling(group, server, true, at),
        Event::ServerUnlabelled { server, .. } => note_relabelling(group, server, false, at),
        Event::ServerRequested {
            server,
            cause,
            location,
        } => {
            let managed = Managed {
                location: location.clone(),
                ..Managed::new(*cause, at)
            };
            group.members.push(Member {
                managed: Some(Box::new(managed)),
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
            server, refusal, ..
        } => abandon(group, server, *refusal),
        Event::RemovalStarted { cause, .. } if *cause != RemoveCause::Drilled => {
            note_removal(group, *cause, at)
        }
        Event::ServerDeleted { server, .. } | Event::ServerDisowned { server } => {
            close(group, server, event, at)
        }
        Event::ServerAdopted { info } => adopt(group, info, at),
        _ => {}
    }
    let named = event
        .server()
        .and_then(|server| group.members.iter().position(|it| it.is(server)));
    if let Some(index) = named {
        let waits = Waits::of(group, &group.members[index]);
        group.members[index].follow(event, waits, at);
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
        changed_at: at,
        ..Member::new(info.name.clone(), Some(info.clone()))
    });
    group.memory.last_change = at.minute();
}

fn update(group: &mut Group, info: &ServerInfo, at: Time) {
    let Some(member) = group.members.iter_mut().find(|it| it.id() == Some(info.id)) else {
        return;
    };
    if member
        .info
        .as_ref()
        .is_some_and(|old| old.protected != info.protected || old.owner != info.owner)
    {
        member.changed_at = at;
    }
    let has_other_firewalls = member
        .info
        .as_ref()
        .is_some_and(|old| old.firewalls != info.firewalls);
    (member.name, member.info) = (info.name.clone(), Some(info.clone()));
    if let Some(managed) = &mut member.managed {
        managed.unclaimed &= info.owner.as_ref() != Some(&group.owner);
        if has_other_firewalls {
            managed.firewall_failure = None;
        }
    }
}

fn note_retargeting(group: &mut Group, server: &ServerRef, target: Target, at: Time) {
    let Some(member) = group
        .member(server)
        .filter(|member| member.managed.is_some())
    else {
        return;
    };
    let is_undone = match (member.life, member.target, target) {
        (Life::Leaving { exit, .. }, Target::None, Target::Direct) => {
            matches!(
                exit,
                Exit::Draining { .. } | Exit::Released | Exit::Stopping { .. }
            )
        }
        (Life::Leaving { .. }, _, _) => false,
        (_, was, is) => was == Target::Direct && is == Target::None,
    };
    if is_undone {
        note_reversal(group, at);
    }
}

/// Tidemark does the same to a server's labels twice only if someone has undone it.
fn note_relabelling(group: &mut Group, server: &ServerRef, are_on: bool, at: Time) {
    let last = group
        .member(server)
        .and_then(|it| it.managed.as_ref()?.labelling);
    if last.is_some_and(|it| it.are_on == are_on) {
        note_reversal(group, at);
    }
}

/// One read counts once, since one run of another tool may touch every server.
fn note_reversal(group: &mut Group, at: Time) {
    // A deploy takes servers off the load balancer, and a rebuilt one starts without them.
    if group.is_frozen(at) || group.since.balancer == at {
        return;
    }
    let (reversals, now) = (&mut group.memory.reversals, at.minute());
    reversals.retain(|minute| *minute != now && now <= *minute + twin::WITHIN_MINUTES);
    reversals.push(now);
}

fn note_addition(
    group: &mut Group,
    server: &ServerRef,
    cause: AddCause,
    minute: Option<Minute>,
    at: Time,
) {
    note_floor(group, server, at);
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
    if cause == AddCause::Drill {
        return;
    }
    memory.replacements_owed = memory.replacements_owed.saturating_sub(u32::from(!matches!(
        cause,
        AddCause::Renewal | AddCause::Turnover
    )));
    memory.last_change = at.minute();
}

/// A server that `min` alone asks for is the floor's, whatever raises that further.
fn note_floor(group: &mut Group, server: &ServerRef, at: Time) {
    let others = count(
        group
            .members
            .iter()
            .filter(|it| it.is_capacity() && !it.is(server)),
    );
    let scheduled = group
        .episodes
        .scheduled
        .floor
        .map_or(0, |(servers, _)| servers);
    let source = match group.hold_in(at.minute()) {
        _ if others < group.settings().min => FloorSource::Min,
        _ if others < scheduled => FloorSource::Schedule,
        Some(_) => FloorSource::Order,
        None => FloorSource::Min,
    };
    let member = group.members.iter_mut().find(|it| it.is(server));
    if let Some(managed) = member.and_then(|it| it.managed.as_mut()) {
        managed.floor_set_by = source;
    }
}

fn note_creation(group: &mut Group, server: &ServerRef, at: Time) {
    for addition in group
        .memory
        .additions
        .iter_mut()
        .filter(|it| it.server == server.name)
    {
        addition.minute.get_or_insert(at.minute());
    }
}

fn abandon(group: &mut Group, server: &ServerRef, refusal: Refusal) {
    let Some(managed) = take_member(group, server).and_then(|member| member.managed) else {
        return;
    };
    let memory = &mut group.memory;
    memory
        .additions
        .retain(|addition| addition.server != server.name);
    memory.abandoned.push_front(server.name.clone());
    memory.abandoned.truncate(ABANDONED_NAMES_KEPT);
    if refusal != Refusal::Cancelled && managed.cause == AddCause::Healing {
        memory.replacements_owed += 1;
    }
}

fn note_removal(group: &mut Group, cause: RemoveCause, at: Time) {
    group.memory.last_change = at.minute();
    if cause.is_surplus() || cause == RemoveCause::Retired {
        group.memory.replacements_owed = 0;
    }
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
        group.memory.last_prices = cost::prices_of(group, info).collect();
        let memory = &mut group.memory;
        if is_deleted {
            memory.deleted.push_front(info.id);
            memory.deleted.truncate(DELETED_IDS_KEPT);
        } else {
            memory
                .disowned
                .retain(|(_, went)| *went + Span::hours(1) > at);
            memory.disowned.push((info.id, at));
        }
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
    let cause = if names::is_of_a_drill(&info.name) {
        AddCause::Drill
    } else {
        AddCause::Adoption
    };
    let managed = Managed {
        unclaimed: info.owner.as_ref() != Some(&group.owner),
        ever_attached: member.target != Target::None,
        adopted_with: Some(info.firewalls.clone().unwrap_or_default()),
        ..Managed::new(cause, at)
    };
    group.members.push(Member {
        managed: Some(Box::new(managed)),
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
