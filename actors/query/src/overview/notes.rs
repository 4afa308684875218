//! What is no trouble, but shapes the figures or the next decisions.

use serde::Serialize;
use tidemark_engine::Group;
use tidemark_engine::fleet::exchange;
use tidemark_engine::fleet::rollout::Rollout;
use tidemark_engine::size::{off_hours, schedule, zero};
use tidemark_events::{Cap, Minute, Mode, Money, ServerName, Source};
use utoipa::ToSchema;

use super::Notice;
use crate::words::{action, cap_test, counted, list, what_wakes};

#[derive(Debug, Serialize, ToSchema)]
pub struct Delay {
    #[schema(value_type = String)]
    pub source: Source,
    /// How much earlier its windows end.
    pub minutes: u32,
    /// One of those minutes is for a newest reading that the next read revises.
    pub revised: bool,
    #[schema(value_type = Option<String>)]
    pub since: Option<Minute>,
    pub text: String,
}

pub(super) fn delays(group: &Group) -> Vec<Delay> {
    let sources = [
        (Source::Servers, "server", &group.load.server_metrics),
        (
            Source::LoadBalancer,
            "load balancer",
            &group.load.balancer_metrics,
        ),
    ];
    let mut delays = Vec::new();
    for (source, name, state) in sources {
        let late = format!("arrive {} late", counted(state.lag_minutes(), "minute"));
        let revised = "have their newest minute revised by the next read";
        let cause = match (state.lag_minutes(), state.is_revised) {
            (0, false) => continue,
            (0, true) => revised.to_owned(),
            (_, false) => late,
            (_, true) => format!("{late} and {revised}"),
        };
        let minutes = state.delay_minutes();
        delays.push(Delay {
            source,
            minutes,
            revised: state.is_revised,
            since: state.late_since,
            text: format!(
                "{name} metrics {cause}, so their windows end with a delay of {}",
                counted(minutes, "minute")
            ),
        });
    }
    delays
}

pub(super) fn of(group: &Group) -> Vec<Notice> {
    let all = [
        observing(group),
        ip_targets(group),
        fallbacks(group),
        held_image(group),
    ];
    all.into_iter().flatten().collect()
}

/// What a group that only observes would do now, and which caps would leave it short for good.
fn observing(group: &Group) -> Option<Notice> {
    let decision = group.decisions.last.as_ref().filter(|it| {
        let observes = it.mode == Mode::Observe && group.settings().mode == Mode::Observe;
        observes && (it.acts() || it.asked > 0)
    })?;
    let would = match decision.acts() {
        true => action(decision),
        false => "would add none".into(),
    };
    let mut text = format!("{would}; it only observes");
    let caps = decision.caps.iter();
    let binding = caps.filter(|it| it.withheld > 0 && it.cap != Cap::RateCap);
    let binding = list(binding.map(cap_test), "and");
    if !binding.is_empty() {
        text += &format!(". It needs {}, and {binding}", decision.needed);
    }
    let name = group.name();
    text += &format!(". To let it act, run `tidemark set {name} mode=live`");
    Some(Notice {
        code: "observing",
        text,
    })
}

pub(super) fn fallbacks_cost_more(group: &Group) -> Money {
    let dear = exchange::dear_fallbacks(&group.servers, &group.fleet);
    dear.fold(Money::default(), |sum, (_, extra)| sum.plus(extra))
}

fn fallbacks(group: &Group) -> Option<Notice> {
    let dear = exchange::dear_fallbacks(&group.servers, &group.fleet).count();
    let currency = &group.setup().tariff.as_ref().filter(|_| dear > 0)?.currency;
    let plan = match group
        .fleet
        .rollout
        .as_ref()
        .and_then(Rollout::exchanges_for)
    {
        Some(cheaper) => format!("an exchange for {cheaper} is under way"),
        None if group.settings().template.as_ref()?.keep_fallbacks => {
            "keep_fallbacks keeps them".into()
        }
        None if group.fleet.ordered_rollout().is_some() => "exchanges wait for the rollout".into(),
        None if group.settings().ephemeral => "each goes after its job".into(),
        None if group.settings().template.as_ref()?.primary_ips.is_some() => {
            "a cheaper choice is tried every few minutes, and needs a free address in the pool"
                .into()
        }
        None => "a cheaper choice is tried every few minutes".into(),
    };
    let text = format!(
        "the fallbacks, {}, cost {} {currency} a month more than the first choice; {plan}",
        counted(dear, "server"),
        fallbacks_cost_more(group)
    );
    Some(Notice {
        code: "fallbacks",
        text,
    })
}

fn held_image(group: &Group) -> Option<Notice> {
    let placements = &group.setup().blueprint.as_ref()?.placements;
    let mut held = group.fleet.placements.held_images.iter();
    let held = held.find(|held| placements.iter().any(|it| it.image == held.new))?;
    let text = format!(
        "the image {} has not passed a rollout's watch, so new servers get the earlier image {}",
        held.new, held.earlier
    );
    Some(Notice {
        code: "held_image",
        text,
    })
}

fn ip_targets(group: &Group) -> Option<Notice> {
    let others = group
        .setup()
        .balancer
        .as_ref()
        .map_or(0, |it| it.healthy_other_targets);
    if others == 0 {
        return None;
    }
    let text = format!(
        "the load balancer also has {}; its totals are shared equally, and only the group's share \
         counts",
        counted(others, "healthy IP target")
    );
    Some(Notice {
        code: "ip_targets",
        text,
    })
}

pub(super) fn above_max(group: &Group) -> Vec<ServerName> {
    let going = group.above_ceiling(group.settings(), group.at);
    going.iter().map(|member| member.name.clone()).collect()
}

pub(super) fn wakes(group: &Group) -> Option<String> {
    if !zero::is_empty(&group.servers) {
        return None;
    }
    let minute = group.at.minute();
    let mut causes = Vec::new();
    match off_hours::in_force(group.settings(), minute).filter(|it| it.max == 0) {
        Some(run) => causes.push(format!(
            "no sooner than the off hours end, at {}",
            run.until
        )),
        None => {
            causes.extend(what_wakes(group).map(|it| format!("as soon as {it}")));
            causes.extend(
                schedule::next_run(group.settings(), minute)
                    .map(|run| format!("at {}, by a schedule", run.from)),
            );
        }
    }
    causes.push("on `tidemark scale`".into());
    Some(format!(
        "the group has no server, and wakes {}",
        list(causes, "or")
    ))
}
