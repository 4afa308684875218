//! What a drill will do, and what to look at when one of its steps fails.

use tidemark_engine::Group;
use tidemark_engine::server::routing::Route;
use tidemark_events::{DrillFailure, DrillStep, Event, Money, Reason, Refusal, ServerName};

use super::reason;

pub const UNTESTED: &str = "the application was not tested";

/// What would test the application in the group's next drill.
pub fn how_to_test(group: &Group) -> &'static str {
    match group.settings().load_balancer {
        Some(_) => "set `ready`, or add --attach",
        None => "set `ready`",
    }
}

pub(super) fn plan(group: &Group, server: &ServerName, attach: bool) -> String {
    let placement = group
        .setup()
        .blueprint
        .as_ref()
        .and_then(|it| it.placements.first());
    let kind = placement.map(|it| format!(", a {it},")).unwrap_or_default();
    let work = match (&group.settings().load_balancer, attach) {
        (None, true) => "It joins the proxy through the route hook, and takes real traffic",
        (None, false) if Route::exists(group.setup()) => "It stays out of the proxy",
        (None, _) => {
            "It may take real jobs, and leaves through the group's busy and drain settings"
        }
        (_, true) => "It joins the load balancer, and takes real traffic",
        (_, false) => "It stays off the load balancer",
    };
    let untested = match attach || group.settings().ready.is_some() {
        true => String::new(),
        false => format!(
            ". Nothing will test its application; for that, {}",
            how_to_test(group)
        ),
    };
    format!(
        "the drill creates {server}{kind} takes it through its life, and deletes it. {work}{untested}"
    )
}

/// `hourly` is for the first choice of type and location, with its IPv4 address.
pub fn price(hourly: Option<(Money, &str)>) -> String {
    match hourly {
        Some((price, currency)) => {
            format!(
                "One server hour costs {} {currency}, net, with any IPv4 address",
                price.exact()
            )
        }
        None => "It costs one server hour, at a price that Hetzner did not give".into(),
    }
}

/// Whether the drill was cut short, which says nothing against the group.
pub fn is_a_stop(cause: &Reason) -> bool {
    matches!(
        cause,
        Reason::Stopped | Reason::Interrupted | Reason::Retiring
    )
}

pub fn failure(failure: &DrillFailure) -> String {
    if is_a_stop(&failure.cause) {
        let why = reason(&failure.cause);
        return format!("it was stopped at the {} step, since {why}", failure.step);
    }
    let text = format!(
        "the {} step failed: {}",
        failure.step,
        reason(&failure.cause)
    );
    match setting(failure) {
        Some(setting) => format!("{text}. Look at {setting}"),
        None => text,
    }
}

/// `None` where no setting is at fault.
pub fn setting(failure: &DrillFailure) -> Option<&'static str> {
    let refusal = match &failure.cause {
        cause if is_a_stop(cause) => return None,
        Reason::NotSelected { .. } => {
            return Some(
                "the load balancer's selector target, and whether template.networks and \
                 template.public_ipv4 give the server the kind of address that it uses",
            );
        }
        // Hetzner refused the target, so no health check has run.
        Reason::Text(_) if failure.step == DrillStep::Attach => {
            return Some(
                "the load balancer's targets, template.networks and template.use_private_ip",
            );
        }
        // It runs, so its image has booted.
        Reason::NotReady(_) if failure.step == DrillStep::Boot => {
            return Some("template.firewalls, template.networks and readiness_deadline");
        }
        Reason::Event(event) => match **event {
            Event::ServerDeleted { .. } => return None,
            Event::CreateRefused { refusal, .. } => Some(refusal),
            _ => None,
        },
        _ => None,
    };
    Some(match (failure.step, refusal) {
        (DrillStep::Create, Some(Refusal::NoStock)) => {
            "template.server_type, template.location and template.fallback"
        }
        (DrillStep::Create, Some(Refusal::Quota)) => "the project's limits, in the Hetzner Console",
        (DrillStep::Create, _) => "template",
        (DrillStep::BeforeCreate, _) => "hooks.before_create",
        (DrillStep::Boot, _) => "template.image and readiness_deadline",
        (DrillStep::BeforeServe, _) => "hooks.before_serve and readiness_deadline",
        (DrillStep::Deploy, _) => "hooks.deploy and readiness_deadline",
        (DrillStep::Ready, _) => "ready, template.image and readiness_deadline",
        (DrillStep::Attach, _) => {
            "template.image, template.use_private_ip and the load balancer's health check, or hooks.route"
        }
        (DrillStep::Metrics, _) => {
            "the server's graphs in the Hetzner Console; `metrics` can name another source"
        }
        (DrillStep::BeforeRemove, _) => "hooks.before_remove and drain_window",
        (DrillStep::Drain, _) => "drain and drain_window",
        (DrillStep::Busy, _) => "busy and drain_window",
        (DrillStep::AfterDelete, _) => "hooks.after_delete",
        (DrillStep::Rebuild, _) => "reuse and template.image",
        (DrillStep::Shutdown | DrillStep::Delete, _) => return None,
    })
}
