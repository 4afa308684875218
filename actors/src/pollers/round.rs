//! One minute's reads for one project.

use std::rc::Rc;

use futures::FutureExt;
use futures::future::{join_all, select};
use tidemark_engine::load::polling::{DEADLINE_SECOND, Intervals, Sources};
use tidemark_events::{Event, GroupName, Minute};
use tidemark_hetzner::PAGE_SIZE;

use super::hetzner_metrics::Read;
use super::{Polling, busy, inventory, node_exporter, own_metrics};
use crate::blueprint;
use crate::budget::PlannedRead;
use crate::shared_reads::SharedReads;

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
    let clock_steps = environment.clock.steps();
    let status = budget.status().await;
    let survey = actix::spawn(inventory::survey(polling.clone(), status.fingerprint))
        .map(drop)
        .shared();
    let is_unknown = |name| {
        views.group(name, |group| {
            group.servers.read_in.is_none() && group.episodes.inventory_error.is_none()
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

    if environment.clock.steps() != clock_steps {
        return;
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
    let shared = SharedReads::default();
    let read_group = async |name: &GroupName, reads: Vec<Read>| {
        let Some(handle) = views.running.handle(name) else {
            return;
        };
        let from_hetzner = reads.into_iter().map(|read| {
            let is_granted = granted.contains(&read.planned());
            read.run(&polling, &handle, is_granted)
        });
        let refresh = survey.clone().then(|()| {
            blueprint::refresh_if_due(&polling.refresh, &shared, environment, budget, views, name)
        });
        futures::join!(
            join_all(from_hetzner),
            node_exporter::poll(&polling, name, &handle, minute),
            own_metrics::poll(&polling, name, &handle, minute),
            busy::poll(&polling, name, &handle, minute),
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
    let (mut sources, mut following_snapshots) = (Sources::default(), 0);
    for name in groups {
        polling.views.group(name, |group| {
            sources.add(group.setup(), group.servers.staying());
            following_snapshots += u32::from(blueprint::follows_snapshots(group));
        });
    }
    let pages = |entries: u32| entries.div_ceil(PAGE_SIZE).max(1);
    let refresh_calls = polling
        .refresh
        .borrow_mut()
        .pace(groups.len() as u32, following_snapshots);
    sources.other_calls =
        pages(progress.servers_listed) + pages(progress.balancers_listed) + refresh_calls;
    let wanted = Intervals::fitting(sources, hourly_limit);
    if polling.views.project(&polling.project).intervals != wanted {
        let event = Event::PollingChanged {
            interval_minutes: wanted.servers,
            stretched: wanted.stretched,
            balancer_minutes: wanted.balancer,
            unread_balancer_minutes: wanted.unread_balancer,
        };
        polling.journal.note(&polling.project, event);
    }
}
