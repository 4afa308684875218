//! The sentence of each event.

use tidemark_engine::load::polling::Intervals;
use tidemark_events::{
    AddCause, Event, HookExit, Miss, Reason, Refusal, Series, ServerName, Target,
};

use super::caps::{cap_name, hold_back};
use super::decision::{decision, skip};
use super::removal::cause;
use super::request::{order, requester, settings_changed};
use super::warning::{cleared, clock_step, firewalls_restored};
use super::{counted, hooks, intervals, list, reason, unusable, warning};

/// One event on one line.
pub fn sentence(event: &Event) -> String {
    match event {
        Event::LogCreated { log_id } => format!("the log {log_id} was created"),
        Event::DaemonStarted { version } => format!("the daemon started (version {version})"),
        Event::DaemonStopped => "the daemon was told to stop; nothing scales or heals until it starts again or a standby takes over".into(),
        Event::LeaderChanged { leader, epoch, version } => format!("the daemon at {leader} leads now (epoch {epoch}, version {version})"),
        Event::FileApplied { fingerprint, .. } => format!("the settings follow the leader's file ({fingerprint})"),
        Event::ProjectConfigured { reserve, max_servers } => {
            format!("the reserve is {reserve} calls, and max_servers is {}", max_servers.map_or("off".into(), |it| it.to_string()))
        }
        Event::ClockStepped(step) => clock_step(*step),
        Event::WarningRaised { warning: it } => warning(it),
        Event::WarningCleared { warning } => cleared(*warning).into(),
        Event::GroupForgotten => "the group is out of the file and has no managed server, so it is forgotten".into(),
        Event::PollingChanged {
            interval_minutes,
            stretched,
            balancer_minutes,
            unread_balancer_minutes,
        } => {
            let all = intervals(Intervals {
                servers: *interval_minutes,
                balancer: *balancer_minutes,
                unread_balancer: *unread_balancer_minutes,
                stretched: *stretched,
            });
            let why = if *stretched { ", stretched to fit the API budget" } else { "" };
            format!("server metrics are now read {all}{why}")
        }
        Event::RateLimitHit { pool } => {
            format!("Hetzner's {pool} rate limit was hit; its reads pause until it refills")
        }
        Event::RateLimitCleared { pool } => {
            format!("Hetzner's {pool} rate limit has refilled past the reserve")
        }
        Event::TokenRejected { cause } => format!("the token cannot be used: {cause}"),
        Event::TokenAccepted { .. } => "the token was accepted".into(),
        Event::SettingsChanged(change) => settings_changed(change),
        Event::BlueprintResolved { blueprint } => {
            let each = blueprint.placements.iter().map(|it| format!("{it} from image {}", it.image));
            let mut parts = vec![format!("new servers will be {}", list(each, "or else"))];
            parts.extend(blueprint.unusable.iter().map(unusable));
            parts.join("; ")
        }
        Event::BlueprintRefused { problems } => {
            format!("the template cannot be used: {}", list(problems, "and"))
        }
        Event::TariffRead { tariff } => format!("prices were read, in {}", tariff.currency),
        Event::InventoryRead { .. } => "servers and health were read".into(),
        Event::InventoryMissed { cause } => {
            format!("servers and health could not be read: {cause}")
        }
        Event::BalancerSeen { balancer } => format!("the load balancer is {} (id {})", balancer.name, balancer.id),
        Event::SeedSeen { seed } => format!("the seed is {}, a {} in {}", seed.name, seed.server_type, seed.location),
        Event::SeedLost => "the seed cannot be found".into(),
        Event::StrangersSeen { strangers } if strangers.is_empty() => "no stranger with the group's label is left".into(),
        Event::StrangersSeen { strangers } => {
            let names = list(strangers.iter().map(|it| &it.info.name), "and");
            format!(
                "this log did not create {names}, despite the group's label; nothing is created \
                 or removed meanwhile"
            )
        }
        Event::ServerJoined { info, health, .. } => {
            format!("own server {} is in the group (health: {health})", info.name)
        }
        Event::ServerLeft { server } => format!("own server {server} left the group"),
        Event::ServerChanged { info } => {
            let protected = if info.protected { " and protected from deletion" } else { "" };
            format!("{} changed, and is {}{protected}", info.name, info.power)
        }
        Event::HealthChanged { server, health, target } => {
            format!("{server}'s health is now {health}{}", if *target == Target::None { ", and it is not a target" } else { "" })
        }
        Event::MetricsRead { series, misses, .. } => metrics_read(series, misses),
        Event::Decided(it) => decision(it),
        Event::QueueRead { total, .. } => format!("the queue was read, and is at {total}"),
        Event::QueueDecided(it) => super::queue::decision(it),
        Event::ServerReused { server, name, cause: AddCause::Turnover } => format!("{server} has finished, and is reused as {name}"),
        Event::ServerReused { server, name, cause } => {
            format!("{server} has finished, and is reused as {name} {}", purpose(*cause))
        }
        Event::ExchangeTried { server, replaces, placement } => format!("{server} is tried as a {placement}, in place of the costlier {replaces}"),
        Event::ServerListed { server } => format!("{server} is ready, and goes to the route hook"),
        Event::ServerUnlisted { server } => format!("{server} is off the route hook's list"),
        Event::RouteApplied { servers } if servers.is_empty() => "the route hook has taken an empty list".into(),
        Event::RouteApplied { servers } => format!("the route hook has taken {}", list(servers, "and")),
        Event::DeployRequested { server, release } => format!("{server} is to get the release {release}"),
        Event::RolloutPassed { .. } => "the rollout's first watch has passed, so every server gets its release".into(),
        Event::RolloutTurnedBack { cause, release } => format!("the rollout turns back to {}, since {}", release.as_deref().unwrap_or("the earlier image"), reason(cause)),
        Event::RouteFailed { exit } => hooks::route_failure(*exit),
        Event::ExchangeDropped => "the exchange has ended; the costlier servers stay, since they are needed or may not be removed".into(),
        Event::RebuildRequested { server, .. } => format!("{server} is to be rebuilt"),
        Event::ServerRebuilt { server, .. } => format!("{server} was rebuilt, and has a clean disk"),
        Event::DecisionSkipped { cause, .. } => format!("no decision: {}", skip(*cause)),
        Event::HoldBackStarted(it) => hold_back(it),
        Event::HoldBackChanged(it) => format!("still {}", hold_back(it)),
        Event::HoldBackEnded { cap } => format!("no longer held back by {}", cap_name(*cap)),
        Event::MetricsWentStale {
            metric,
            since,
            cause: Some(cause @ Reason::Gaps(_)),
        } => format!("{metric} is stale since {}: {}", since.clock(), reason(cause)),
        Event::MetricsWentStale { metric, since, cause } => {
            let cause = cause.as_ref().map(|cause| format!(": {}", reason(cause))).unwrap_or_default();
            format!("{metric} is stale, with no figure since {}{cause}", since.clock())
        }
        Event::MetricsRestored { metric } => format!("{metric} is no longer stale"),
        Event::BrakeEngaged { unhealthy, servers } => {
            format!(
                "{unhealthy} of {servers} servers are unhealthy at once, so the cause is shared: \
                 the brake is on and nothing is removed"
            )
        }
        Event::BrakeLifted => "the brake is off; deadlines and the cooldown start afresh".into(),
        Event::ServerFailed { server } => {
            format!("{server} has failed, so the group no longer relies on it")
        }
        Event::ServerExitedEarly { server } => {
            format!("{server} switched itself off within minutes of its start, with no sign of a job")
        }
        Event::ServerRequested { server, cause, location } => {
            let place = location.as_ref().map(|it| format!(", in {it}")).unwrap_or_default();
            format!("{server} was requested {}{place}", purpose(*cause))
        }
        Event::PlacementRefused { server, placement, message, .. } => format!("no {placement} for {server}: {message}"),
        Event::CreateRefused { server, refusal: Refusal::Cancelled, .. } => {
            format!("the request for {server} was withdrawn")
        }
        Event::CreateRefused { server, message, .. } => format!("{server} was not created: {message}"),
        Event::ServerCreated { info, spec, .. } => {
            let is_outside = spec.as_ref().is_some_and(|it| it.outside_placement_groups);
            let outside = if is_outside { ", outside the placement groups, which are full" } else { "" };
            format!("{} was created, a {} in {}{outside}", info.name, info.server_type, info.location)
        }
        Event::ServerLabelled { server, .. } => {
            format!("{server} got the labels by which the load balancer selects it")
        }
        Event::ServerUnlabelled { server, .. } => {
            format!("{server} lost the labels by which the load balancer selects it")
        }
        Event::FirewallsPinned { server, firewalls } if firewalls.is_empty() => {
            format!("no firewall applies to {server} by label any more")
        }
        Event::FirewallsPinned { server, firewalls } => format!("{server} gets {} by id, for as long as its labels are off", super::firewalls(firewalls)),
        Event::FirewallsUnpinned { server } => format!("{server} gets its firewalls by label again"),
        Event::FirewallsRestored { server, firewalls, .. } => firewalls_restored(&server.name, firewalls),
        Event::HooksConfigured { hooks } if hooks.is_empty() => "the group has no hooks now".into(),
        Event::HooksConfigured { hooks } => {
            format!("the file has hooks for {}", list(hooks, "and"))
        }
        Event::HookStarted { server, hook, attempt } => hooks::started(server, *hook, *attempt),
        Event::HookEnded {
            server,
            hook,
            outcome,
            exit_code,
            given_up,
            ..
        } => {
            let exit = HookExit { outcome: *outcome, exit_code: *exit_code };
            hooks::ended(server, *hook, exit, *given_up)
        }
        Event::ServerStarted { server } => format!("{server} has started"),
        Event::StartFailed { server, message } => format!("{server} did not start: {message}"),
        Event::ServerWaiting { server, waiting_for, .. } => format!("{server} is not ready: {waiting_for}"),
        Event::ServerAttached { server } => format!("{server} was added to the servers that get traffic"),
        Event::RemovalStarted { server, cause: why } => {
            format!("{server} is leaving: {}", cause(*why))
        }
        Event::DrainCalled { server } => format!("{server} is being asked to finish its work"),
        Event::DrainEnded { server, finished: true, .. } => format!("{server} has finished its work"),
        Event::DrainEnded { server, answered: true, .. } => {
            format!("{server} had not finished its work when the drain window ended")
        }
        Event::DrainEnded { server, .. } => format!("{server} never answered its drain probe"),
        Event::ServerDetached { server } => {
            format!("{server} gets no more traffic, and is draining")
        }
        Event::ServerReleased { server } => format!("{server} is drained and released"),
        Event::ServerTakenBack { server, cause } => {
            format!("{server} was taken back {}", purpose(*cause))
        }
        Event::ShutdownRequested { server } => format!("{server} is to be shut down"),
        Event::ShutdownSent { server } => format!("{server} was sent the shutdown signal"),
        Event::ServerDeleted { server, by_tidemark: true } => format!("{server} was deleted"),
        Event::ServerDeleted { server, .. } => format!("{server} was deleted by someone else"),
        Event::StepFailed { server, step, message, .. } => {
            format!("the {step} step for {server} failed, and will be retried: {message}")
        }
        Event::ServerAdopted { info } => format!("{} is now managed by this log", info.name),
        Event::ServerDisowned { server } => {
            format!("{server} lost Tidemark's labels, and is the user's own now")
        }
        Event::OrderGiven { order: it, by } => format!("{} ordered: {}", requester(by), order(it)),
        Event::RenewalEnded { failure: None } => "the rollout has reached every server".into(),
        Event::RenewalEnded { failure: Some(failure) } => format!("the rollout has stopped: {}", reason(failure)),
        Event::ScheduleStarted { servers, until } => {
            format!("a schedule raises the floor to {servers} until {until}")
        }
        Event::HistoryRead(past) => {
            let known = past.loads.values().map(|it| it.iter().flatten().count());
            format!("the forecast was given {} of Hetzner's history", counted(known.max().unwrap_or(0), "minute"))
        }
        Event::OffHoursStarted { max, until } => super::off_hours(*max, *until),
        Event::OffHoursEnded => "the off hours have ended".into(),
        Event::DrainWindowRanOut { server } => format!("{server} has not said that it is idle, but its drain_window ran out, so it is shut down"),
        Event::ServerFoundIdle { server } => {
            format!("{server} is idle and its paid hour is nearly over, so it goes now")
        }
        Event::BusyRead { servers, .. } => {
            let idle = servers.iter().filter(|it| it.is_idle()).count();
            let unknown = servers.iter().filter(|it| it.jobs.is_none()).count();
            format!(
                "asked {} for a job count: {idle} idle, {} busy, {unknown} unknown",
                counted(servers.len(), "server"),
                servers.len() - idle - unknown
            )
        }
        Event::DrillServerReady { server } => format!("{server} passes its ready probe"),
        Event::DrillMeasured { server, measured } => format!("the metrics of {server} were read, {} late", counted(measured.delay_minutes, "minute")),
        Event::DrillInterrupted => "the drill was interrupted, so its server is deleted".into(),
        Event::DrillEnded { failure: None, untested: false } => "the drill has passed".into(),
        Event::DrillEnded { failure: None, untested: true } => format!("the drill has passed, but {}", super::drill::UNTESTED),
        Event::DrillEnded { failure: Some(failure), .. } => format!("the drill has ended, and {}", super::drill::failure(failure)),
        Event::ScheduleEnded => "the schedule has ended".into(),
        Event::WebhookSkipped { webhook, event, cause } => {
            format!("{webhook} refused event {event} for good: {cause}")
        }
    }
}

/// The sentence of a server's creation, where an exchange asked for that server.
pub(crate) fn created_in_exchange(created: &Event, dearer: &ServerName) -> String {
    format!(
        "{}; it is to replace the costlier {dearer}",
        sentence(created)
    )
}

fn metrics_read(series: &[Series], misses: &[Miss]) -> String {
    let mut metrics: Vec<_> = series.iter().map(|series| &series.metric).collect();
    metrics.sort();
    metrics.dedup();
    let read = (!series.is_empty())
        .then(|| format!("read {} ({} series)", list(metrics, "and"), series.len()));
    let missed = misses.iter().map(|miss| match miss.servers.len() {
        0 => format!("no {}: {}", miss.metric, miss.cause),
        servers => format!(
            "no {} from {}: {}",
            miss.metric,
            counted(servers, "server"),
            miss.cause
        ),
    });
    read.into_iter()
        .chain(missed)
        .collect::<Vec<_>>()
        .join("; ")
}

fn purpose(cause: AddCause) -> &'static str {
    match cause {
        AddCause::Load => "for the load",
        AddCause::Floor => "to reach the floor",
        AddCause::Healing => "in place of a lost server",
        AddCause::Renewal => "to replace an older server",
        AddCause::Exchange => "in place of a costlier server",
        AddCause::Drill => "for a drill",
        AddCause::Adoption => "by adoption",
        AddCause::Turnover => "in place of a finished server",
        AddCause::Work => "because it had a job, or its job count was unknown",
    }
}
