//! One minute's reads for one project.

use std::rc::Rc;

use futures::FutureExt;
use futures::future::{join_all, select};
use tidemark_engine::Group;
use tidemark_engine::rules::polling::{DEADLINE_SECOND, interval};
use tidemark_events::{Event, GroupName, Minute};
use tidemark_hetzner::PAGE_SIZE;

use super::hetzner_metrics::Read;
use super::{Polling, inventory, node_exporter, prometheus};
use crate::blueprint;
use crate::budget::PlannedRead;

pub(super) async fn run(polling: Rc<Polling>, minute: Minute, is_first: bool) {
    let Polling {
        views,
        budget,
        environment,
        ..
    } = &*polling;
    let groups = views.groups_of(&polling.project);
    if groups.is_empty() {
        return;
    }
    let status = budget.status().await;
    let survey = actix::spawn(inventory::survey(polling.clone(), status.fingerprint))
        .map(drop)
        .shared();
    let is_unknown = |name| {
        views.group(name, |group| {
            group.cloud.read_in.is_none() && group.cloud.inventory_error.is_none()
        }) == Some(true)
    };
    if is_first || status.uncertain || groups.iter().any(is_unknown) {
        select(
            survey.clone(),
            Box::pin(
                environment
                    .clock
                    .sleep_until(minute.second(DEADLINE_SECOND)),
            ),
        )
        .await;
    }

    let project = views.project(&polling.project);
    let plan = |name: &GroupName| {
        views
            .group(name, |group| Read::plan(group, &project, minute, is_first))
            .unwrap_or_default()
    };
    let plans: Vec<Vec<Read>> = groups.iter().map(plan).collect();
    let granted: Vec<PlannedRead> = budget
        .allot(plans.iter().flatten().map(Read::planned).collect())
        .await;
    let read_group = async |name: &GroupName, reads: Vec<Read>| {
        let Some(handle) = views.handle(name) else {
            return;
        };
        let from_hetzner = reads.into_iter().map(|read| {
            let is_granted = granted.contains(&read.planned());
            read.run(&polling, &handle, is_granted)
        });
        let refresh = survey.clone().then(|()| {
            blueprint::refresh_if_due(&polling.refresh, environment, budget, views, name)
        });
        futures::join!(
            join_all(from_hetzner),
            node_exporter::poll(&polling, name, &handle, minute),
            prometheus::poll(&polling, name, &handle, minute),
            refresh
        );
        handle.reads_are_in(minute);
        let wants_history = views.group(name, |group| {
            group.wants_history() && group.has_recent_inventory(minute)
        });
        if wants_history == Some(true) && polling.warmed.borrow_mut().insert(name.clone()) {
            actix::spawn(crate::history::warm(
                name.clone(),
                environment.clone(),
                budget.clone(),
                views.clone(),
            ));
        }
    };
    join_all(
        groups
            .iter()
            .zip(plans)
            .map(|(name, reads)| read_group(name, reads)),
    )
    .await;
    set_interval(&polling, &groups, status.limit);
}

fn set_interval(polling: &Polling, groups: &[GroupName], hourly_limit: u32) {
    let Ok(progress) = polling.survey.try_lock() else {
        return;
    };
    let sum = |count: fn(&Group) -> u32| {
        groups
            .iter()
            .filter_map(|name| polling.views.group(name, count))
            .sum::<u32>()
    };
    let balancers = sum(|group| group.settings().load_balancer.is_some().into());
    let pages = |entries: u32| entries.div_ceil(PAGE_SIZE).max(1);
    // Images, prices and the like take a group at most one call in four minutes.
    let refresh = (groups.len() as u32).div_ceil(4);
    let other_calls =
        pages(progress.servers_listed) + pages(progress.balancers_listed) + balancers + refresh;
    let wanted = interval(sum(Group::staying), other_calls, hourly_limit);
    let project = polling.views.project(&polling.project);
    if (project.interval_minutes, project.stretched) != (wanted.minutes, wanted.stretched) {
        let event = Event::PollingChanged {
            interval_minutes: wanted.minutes,
            stretched: wanted.stretched,
        };
        polling.journal.note(&polling.project, event);
    }
}
