//! The latest order of each kind, and how it stands.

use serde::{Deserialize, Serialize};
use tidemark_engine::{Group, Member, count};
use tidemark_events::{RemoveCause, Span, Target, Time};
use utoipa::ToSchema;

use crate::words::counted;

/// An order that has ended is listed this long.
pub(super) const LISTED_FOR: Span = Span::hours(1);

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct OrderView {
    /// `scale`, `freeze`, `replace`, `deploy` or `retire`.
    pub order: String,
    pub progress: Progress,
    /// The end of a hold or a freeze.
    #[schema(value_type = Option<String>)]
    pub until: Option<Time>,
    /// That of a deploy.
    pub release: Option<String>,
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
        release: None,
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
        super::rollout::view(group),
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
