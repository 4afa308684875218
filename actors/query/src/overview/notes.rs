//! What is no trouble, but shapes the figures or the next decisions.

use serde::Serialize;
use tidemark_engine::Group;
use tidemark_engine::fleet::removal;
use tidemark_engine::size::off_hours;
use tidemark_engine::size::schedule;
use tidemark_engine::size::zero;
use tidemark_events::{Minute, Mode, ServerName, Source};
use utoipa::ToSchema;

use super::Notice;
use crate::words::{counted, list, what_wakes};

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
    let others = group
        .setup()
        .balancer
        .as_ref()
        .map_or(0, |it| it.healthy_other_targets);
    if others == 0 {
        return Vec::new();
    }
    let text = format!(
        "the load balancer also has {}; its totals are shared equally, and only the group's share \
         counts",
        counted(others, "healthy IP target")
    );
    vec![Notice {
        code: "ip_targets",
        text,
    }]
}

pub(super) fn above_max(group: &Group) -> Vec<ServerName> {
    if group.settings().mode != Mode::Live {
        return Vec::new();
    }
    let going = removal::above_max(&group.servers, &group.fleet, group.settings().max, group.at);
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
