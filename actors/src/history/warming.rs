//! Reads the past week's load for a group that has just switched to `auto`.

use std::sync::Arc;

use tidemark_engine::Group;
use tidemark_engine::load::forecast::WARMING_DAYS;
use tidemark_events::{Event, GroupName, Metric, PastLoad, Series, Source as MetricSource, Span};
use tidemark_hetzner::Handling;
use tidemark_hetzner::calls::{MOST_SAMPLES, Measured};

use super::Source;
use crate::budget::Budget;
use crate::{Environment, Views};

const PAUSE: Span = Span::minutes(5);
const MOST_PAUSES: u32 = 24;

pub(crate) async fn warm(
    name: GroupName,
    environment: Environment,
    budget: Budget,
    views: Arc<Views>,
) -> Option<()> {
    let steps = environment.clock.steps();
    let past = read_week(&name, &environment, &budget, &views).await?;
    let record = move |group: &Group| {
        // Drops the week after a clock step, which starts another read. This week may end in the
        // future, and would leave the forecast blind until then.
        let is_wanted = group.wants_history() && environment.clock.steps() == steps;
        Vec::from_iter(is_wanted.then(|| Event::HistoryRead(past.into())))
    };
    views.running.handle(&name)?.derive(record).await.ok()
}

/// Gives up after two hours of failed calls. The group then learns from its own readings.
async fn read_week(
    name: &GroupName,
    environment: &Environment,
    budget: &Budget,
    views: &Views,
) -> Option<PastLoad> {
    let until = environment.clock.now().minute() - 1;
    let from = until + 1 - WARMING_DAYS * 1440;
    let plan = |group: &Group| {
        // If the load balancer gives a total, the servers are read only to show what a request
        // costs.
        let metric = group
            .settings()
            .auto_metric()
            .cloned()
            .unwrap_or(Metric::Cpu);
        let has_total = metric.source() == MetricSource::LoadBalancer
            || (metric == Metric::Cpu && group.setup().counts_requests());
        let servers_from = if has_total {
            until + 1 - MOST_SAMPLES
        } else {
            from
        };
        let is_server = |(of, _): &(Measured, Source)| matches!(of, Measured::Server(_));
        let balancer = Source::all(group, from)
            .into_iter()
            .filter(|it| !is_server(it) && has_total);
        (
            group.loaded_servers(),
            Source::all(group, servers_from)
                .into_iter()
                .filter(is_server)
                .chain(balancer)
                .collect(),
        )
    };
    let (servers, mut sources): (_, Vec<_>) = views.group(name, plan)?;
    let mut pauses = 0;
    for (of, source) in &mut sources {
        while source.next <= until {
            match source.extend(budget, *of, until, usize::MAX).await {
                Ok(()) => {}
                Err(error) if error.handling() == Handling::NotFound => break,
                Err(_) if pauses == MOST_PAUSES => return None,
                Err(_) => {
                    pauses += 1;
                    environment.clock.sleep(PAUSE).await;
                }
            }
        }
    }
    let series: Vec<Series> = sources
        .into_iter()
        .flat_map(|(_, source)| source.series)
        .collect();
    let mut past = super::past_load(&servers, &series, from, until);
    past.loads
        .retain(|metric, _| views.group(name, |group| group.setup().reads(metric)) == Some(true));
    Some(past)
}
