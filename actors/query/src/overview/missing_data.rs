//! What the group does without, for lack of readings.

use serde::Serialize;
use tidemark_engine::Group;
use tidemark_engine::load::staleness;
use tidemark_engine::size::zero;
use tidemark_events::{Decision, Metric, Minute, Reason, RuleTest, Stop, Verdict};
use utoipa::ToSchema;

use crate::words;

#[derive(Debug, Serialize, ToSchema)]
pub struct StaleMetric {
    #[schema(value_type = String)]
    pub metric: Metric,
    #[schema(value_type = String)]
    pub since: Minute,
    pub cause: Option<String>,
    pub held_back: String,
    /// It has figures, but too few of them in time.
    #[serde(skip)]
    has_gaps: bool,
}

impl StaleMetric {
    pub fn of(group: &Group, metric: &Metric, since: Minute) -> Self {
        let others: Vec<_> = group
            .load
            .watched_since
            .keys()
            .filter(|it| group.setup().reads(it) && !group.load.stale_since.contains_key(it))
            .collect();
        let cause = staleness::present_cause(&group.load, metric);
        let has_gaps = matches!(cause, Reason::Gaps(_));
        let is_unmeasured =
            |test: &RuleTest| test.metric == *metric && test.verdict == Verdict::Unmeasured;
        let last = group.decisions.last.as_ref();
        let can_add = has_gaps && last.is_some_and(|it| !it.scale_out.iter().any(is_unmeasured));
        let held_back = if group.decisions.skipping.is_some() {
            "everything, since the group decides nothing".to_owned()
        } else if zero::is_empty(&group.servers) {
            format!("waking on {metric}, so the group may stay empty while work waits")
        } else if can_add {
            "scale-in; it can still add servers".to_owned()
        } else if others.is_empty() {
            "scale-in and scale-out; healing, the floor and orders go on".to_owned()
        } else {
            format!(
                "scale-in, and scale-out on {metric}; {} can still add servers",
                words::list(others, "and")
            )
        };
        Self {
            metric: metric.clone(),
            since,
            cause: Some(words::reason(&cause)),
            has_gaps,
            held_back,
        }
    }

    pub fn sentence(&self) -> String {
        let Self {
            metric,
            since,
            held_back,
            ..
        } = self;
        let cause = self.cause.as_deref().unwrap_or_default();
        let lack = if self.has_gaps {
            "too few figures"
        } else {
            "no figure"
        };
        format!("{metric} has had {lack} since {since} ({cause}). Held back: {held_back}")
    }
}

pub(super) fn scale_in_blocked(group: &Group, decision: &Decision) -> Option<String> {
    if zero::is_dormant(&group.servers, decision.minute) {
        return None;
    }
    let index = decision
        .in_stopped_by
        .iter()
        .position(|stop| *stop == Stop::Unmeasured)?;
    let causes = words::unmeasured(decision, false)
        .into_iter()
        .filter_map(|metric| group.load.misses.get(metric))
        .map(|miss| {
            let named = group
                .members()
                .iter()
                .filter(|member| member.id().is_some_and(|id| miss.servers.contains(&id)));
            let names: Vec<_> = named.map(|member| &member.name).collect();
            let from = words::list_or_count(&names, "server");
            format!(
                "; {}{}{from}: {}",
                miss.metric,
                if from.is_empty() { "" } else { " of " },
                miss.cause
            )
        });
    Some(format!(
        "{}{}",
        words::stops(decision, false).get(index)?,
        causes.collect::<String>()
    ))
}
