//! The latest order of each kind, and how it stands.

use serde::{Deserialize, Serialize};
use tidemark_engine::fleet::exchange;
use tidemark_engine::{Group, Member, count};
use tidemark_events::{AddCause, RemoveCause, Span, Target, Time};
use utoipa::ToSchema;

use crate::words::{counted, list, reason};

/// An order that has ended is listed this long.
const LISTED_FOR: Span = Span::hours(1);

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct OrderView {
    /// `scale`, `freeze`, `replace` or `retire`.
    pub order: String,
    pub progress: Progress,
    /// The end of a hold or a freeze.
    #[schema(value_type = Option<String>)]
    pub until: Option<Time>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    UnderWay,
    Done,
    Failed,
}

pub(super) fn of(group: &Group) -> Vec<OrderView> {
    let view = |order: &str, until, (progress, text)| OrderView {
        order: order.into(),
        progress,
        until,
        text,
    };
    let frozen = group
        .fleet
        .frozen_until
        .filter(|_| group.fleet.is_frozen(group.at));
    let retiring = || {
        format!(
            "retiring: {} to go",
            counted(group.managed().count(), "managed server")
        )
    };
    let all = [
        scale(group).map(|it| {
            view(
                "scale",
                group.sizing.hold.as_ref().map(|hold| hold.until),
                it,
            )
        }),
        frozen.map(|until| {
            view(
                "freeze",
                Some(until),
                (Progress::Done, format!("frozen until {}", until.minute())),
            )
        }),
        replace(group).map(|(progress, text)| {
            view("replace", None, (progress, text + &dear_successors(group)))
        }),
        group
            .retirement
            .as_ref()
            .map(|_| view("retire", None, (Progress::UnderWay, retiring()))),
    ];
    all.into_iter().flatten().collect()
}

fn scale(group: &Group) -> Option<(Progress, String)> {
    let hold = group
        .sizing
        .hold
        .as_ref()
        .filter(|hold| group.at < hold.until + LISTED_FOR)?;
    let (wanted, size, serving) = (
        hold.size,
        group.size(),
        count(group.servers.serving(group.at.minute())),
    );
    let holds = group.sizing.hold_in(group.at.minute()).is_some();
    let is_draining = |member: &Member| {
        member.is_leaving_for(RemoveCause::Ordered)
            && !member.is_working_on()
            && member.target() != Target::None
    };
    let held = format!(
        "{} until {}",
        if holds { "held" } else { "was held" },
        hold.until.minute()
    );
    let progress = if hold.reached && !group.members().iter().any(is_draining) {
        Progress::Done
    } else if holds || hold.reached || (!hold.shrinking && size >= wanted) {
        Progress::UnderWay
    } else {
        Progress::Failed
    };
    let max = group.settings().max;
    let text = match progress {
        Progress::Failed => format!("the hold ended with a size of {size} instead of {wanted}"),
        _ if holds && wanted > max => format!(
            "the size is {size}, since max ({max}) overrides the hold of {wanted}, which lasts until {}",
            hold.until.minute()
        ),
        Progress::UnderWay => format!("scaling to {wanted}: size {size}, {serving} serving"),
        Progress::Done if size == wanted => format!("scaled to {wanted}, {held}"),
        Progress::Done => format!(
            "the size is {size}; a floor of {wanted} {}{held}",
            if holds { "is " } else { "" }
        ),
    };
    Some((progress, text))
}

fn dear_successors(group: &Group) -> String {
    let mut text = String::new();
    for (member, extra) in exchange::dear_fallbacks(&group.servers, &group.fleet) {
        if let (Some(info), Some(origin), Some(tariff)) =
            (member.info(), member.origin(), &group.setup().tariff)
            && origin.cause == AddCause::Renewal
            && group.at < origin.added.since + LISTED_FOR
        {
            text += &format!(
                "; {} is a {}, which costs {extra} {} a month more than the first choice",
                info.name, info.server_type, tariff.currency
            );
        }
    }
    text
}

fn replace(group: &Group) -> Option<(Progress, String)> {
    let Some(rollout) = group.fleet.ordered_rollout() else {
        return Some(
            match &group
                .fleet
                .renewed
                .as_ref()
                .filter(|(ended, _)| group.at < *ended + LISTED_FOR)?
                .1
            {
                Some(failure) => (
                    Progress::Failed,
                    format!("replacing servers has stopped: {}", reason(failure)),
                ),
                None => (Progress::Done, "the servers were replaced".into()),
            },
        );
    };
    let unhealthy: Vec<_> = rollout
        .made(&group.servers)
        .filter(|it| it.is_unhealthy())
        .map(|it| &it.name)
        .collect();
    let text = match (&*rollout.pending, &*rollout.successors) {
        _ if !unhealthy.is_empty() => format!(
            "replacing: waiting for {} to be healthy again",
            list(&unhealthy, "and")
        ),
        ([], _) => "replacing: the last old server is leaving".into(),
        (old, []) => format!("replacing {}", list(old, "and")),
        (old, new) => format!(
            "replacing {}: waiting for {} to serve",
            list(old, "and"),
            list(new, "and")
        ),
    };
    Some((Progress::UnderWay, text))
}
