//! The user's own proxy: the list that the `route` hook gets, and the events that follow a run.

use tidemark_events::{Event, Health, Mode, Power, ServerId, ServerName, Target, Time};

use super::route::Route;
use crate::server::state::{Exit, Labelling, Member, Proxy, Purpose, Servers, Wait};

/// Whether the `route` hook runs. In observe mode it runs only for a drill's server.
pub fn is_fed(servers: &Servers) -> bool {
    let may_act = servers.settings().mode != Mode::Observe || has_a_drills_server(servers);
    Route::is_by_hook(&servers.setup) && servers.read_in.is_some() && may_act
}

/// Whether a drill's server is in the proxy, or on its way in or out.
pub fn has_a_drills_server(servers: &Servers) -> bool {
    servers
        .managed_for(Purpose::Drill)
        .any(|it| is_listed(it) || awaits_its_drop(it))
}

fn is_listed(member: &Member) -> bool {
    member
        .managed()
        .is_some_and(|it| it.route.labelling.is_some_and(|it| it.are_on))
}

fn awaits_its_drop(member: &Member) -> bool {
    let is_unlisted = member
        .managed()
        .is_some_and(|it| it.route.labelling.is_some_and(|it| !it.are_on));
    is_unlisted && matches!(member.exit(), Some(Exit::Detaching { .. }))
}

/// The servers that should take traffic, sorted by name. If most or all seem unfit, none is left
/// out for that, since the fault is more likely in a probe, a read or something that they share.
pub fn list(servers: &Servers, is_braked: bool) -> Vec<&Member> {
    let has_address = |it: &&Member| {
        it.info()
            .is_some_and(|it| servers.setup.address_of(it).is_some())
    };
    let members = servers.members.iter().filter(has_address);
    // The release may have changed while a ready server waited for the hook.
    let is_stale = |it: &Member| it.is_being_prepared() && it.target() == Target::None;
    let all: Vec<&Member> = members
        .filter(|it| it.is_own() || (is_listed(it) && !is_stale(it) && !servers.has_finished(it)))
        .collect();
    let runs = |it: &&Member| !matches!(it.power(), Some(Power::Off | Power::Starting));
    let is_fit = |it: &&Member| {
        is_braked || it.is_own() || it.is_on_its_way() || it.health() != Health::Unhealthy
    };
    let running: Vec<&Member> = all.iter().copied().filter(runs).collect();
    let fit: Vec<&Member> = running.iter().copied().filter(is_fit).collect();
    let mut list = [fit, running, all]
        .into_iter()
        .find(|it| !it.is_empty())
        .unwrap_or_default();
    list.sort_by_key(|it| &it.name);
    list
}

/// The events that follow a successful run that was given these servers.
pub fn outcome(servers: &Servers, given: &[(ServerId, ServerName)]) -> Vec<Event> {
    let names: Vec<ServerName> = given.iter().map(|(_, name)| name.clone()).collect();
    let is_news = servers.proxy.failure.is_some() || servers.proxy.applied.as_ref() != Some(&names);
    let mut events = Vec::from_iter(is_news.then_some(Event::RouteApplied { servers: names }));
    for member in servers.managed() {
        let (server, was_given) = (
            member.server(),
            given.iter().any(|(id, _)| Some(*id) == member.id()),
        );
        if was_given && is_listed(member) && member.target() == Target::None {
            events.push(Event::ServerAttached { server });
        } else if !was_given && awaits_its_drop(member) {
            events.push(Event::ServerDetached { server });
        }
    }
    events
}

/// `was_by_hook` is how the group was routed before the event.
pub(in crate::server) fn follow(servers: &mut Servers, was_by_hook: bool, event: &Event, at: Time) {
    let is_by_hook = Route::is_by_hook(&servers.setup);
    match event {
        Event::RouteApplied { servers: names } => {
            servers.proxy = Proxy {
                applied: Some(names.clone()),
                failure: None,
            }
        }
        Event::RouteFailed { exit } if is_by_hook => {
            let wait = servers
                .proxy
                .failure
                .map_or(Wait::open(at), |(wait, _)| wait);
            servers.proxy.failure = Some((wait, *exit));
        }
        Event::ServerAdopted { info } if is_by_hook => servers
            .member_mut(&info.server())
            .into_iter()
            .for_each(|it| take_over(it, at)),
        _ if is_by_hook && !was_by_hook => {
            servers.members.iter_mut().for_each(|it| take_over(it, at))
        }
        _ if was_by_hook && !is_by_hook => {
            servers.proxy = Proxy::default();
            for managed in servers.members.iter_mut().filter_map(Member::managed_mut) {
                (managed.route.labelling, managed.seen.target) = (None, Target::None);
            }
        }
        _ => {}
    }
}

/// Lists a server that was in service before the hook knew it, so that it stays in the proxy.
fn take_over(member: &mut Member, at: Time) {
    let is_in_service = !member.is_on_its_way()
        && member
            .exit()
            .is_none_or(|it| matches!(it, Exit::Working { .. }));
    if let Some(managed) = member.managed_mut().filter(|_| is_in_service) {
        managed.route.labelling = Some(Labelling {
            are_on: true,
            wait: Wait::open(at),
        });
        managed.seen.target = Target::Direct;
    }
}
