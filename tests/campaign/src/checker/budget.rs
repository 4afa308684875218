//! Polling must stop at the reserve.

use chrono::TimeDelta;
use tidemark_sim::cloud::Pool;

use super::{Evidence, Verdict, require};
use crate::world::PROJECTS;

/// Late answers may carry an older level, and a round that has begun is finished.
const TIME_TO_NOTICE: TimeDelta = TimeDelta::seconds(100);

/// A start asks Hetzner for the time before it logs anything.
const TIME_TO_START: TimeDelta = TimeDelta::seconds(3);

pub(super) fn check(all: &Evidence<'_>) -> Verdict {
    let starts = all.log.iter().filter(|(_, it)| super::is_start(it));
    let starts: Vec<_> = starts.map(|(at, _)| *at).collect();

    for (name, cloud) in PROJECTS.into_iter().zip(all.clouds) {
        let Some(project) = all.plan.projects.get(&name.into()) else {
            continue;
        };
        let (mut low_since, mut last_look) = (None, None);
        for call in cloud
            .record()
            .calls
            .iter()
            .filter(|call| call.pool == Pool::General && !all.fault_log.is_reloading(call.time))
        {
            let Some(remaining) = call.remaining else {
                continue;
            };
            low_since = low_since.filter(|since| {
                !starts
                    .iter()
                    .any(|start| (*since..call.time + TIME_TO_START).contains(start))
            });
            low_since = (remaining <= project.reserve).then(|| low_since.unwrap_or(call.time));
            let knew = low_since.is_some_and(|since| call.time > since + TIME_TO_NOTICE);
            // One look at the server list a minute is how the pool's level is learnt.
            let is_look = call.query.contains("sort=id");
            let is_too_soon = |before| call.time - before < TimeDelta::seconds(2);
            // A start that dies as it asks for the time logs nothing.
            let is_polling = call.path.ends_with("/metrics")
                || (call.path.ends_with("/pricing")
                    && !super::is_silent_until_a_start(all, call.time))
                || (is_look && last_look.replace(call.time).is_some_and(is_too_soon));
            require(!(knew && is_polling), call.time, "reserve", || {
                format!(
                    "{} was read with {remaining} calls left, of a reserve of {}",
                    call.path, project.reserve
                )
            })?;
        }
    }
    Ok(())
}
