//! The `queue` policy. Its rules never fire. They say what is read, what can go stale, and how far
//! back a removal looks.

use tidemark_events::{Amount, Metric, Queue, Rule, Settings, Span};

use super::{LARGEST, Rules, Table, metric};
use crate::MOST_SERVERS;

const EXAMPLE: &str = "{ metric = \"jobs\", per_server = 10 }";
const SCALE_IN_MINUTES: u32 = 10;
const LONGEST_DELAY: Span = Span::minutes(10);

pub(super) fn rules(table: &Table<'_>, settings: &mut Settings) -> Option<Rules> {
    let fields = table.table("queue", EXAMPLE);
    let fields = fields.as_ref();
    let per_server = fields.and_then(|it| it.amount("per_server", Amount(1)..=LARGEST));
    let spare = fields.and_then(|it| it.count("spare", 0..=MOST_SERVERS));
    let delay = fields.and_then(|it| it.span("delay", Span(0)..=LONGEST_DELAY));
    let metric = match fields.filter(|it| it.has("metric")) {
        Some(fields) => metric(fields, settings)?,
        None => the_only_metric(table, settings)?,
    };
    if let Some(why) = why_it_is_no_queue(&metric, settings) {
        table.refuse("queue.metric", why);
    }
    let queue = Queue {
        metric,
        per_server: per_server.unwrap_or(Amount::whole(1)),
        spare: spare.unwrap_or(0),
        delay: delay.unwrap_or(Span(0)),
    };
    let rule = |minutes| Rule {
        metric: queue.metric.clone(),
        threshold: queue.per_server,
        minutes,
        smoothed: false,
    };
    let rules = (vec![rule(1)], vec![rule(SCALE_IN_MINUTES)]);
    settings.queue = Some(queue);
    Some(rules)
}

fn the_only_metric(table: &Table<'_>, settings: &Settings) -> Option<Metric> {
    let names: Vec<_> = settings.queries.keys().collect();
    if let [only] = names[..] {
        return Some(Metric::Query(only.clone()));
    }
    table.refuse(
        "queue.metric",
        "is missing; define what counts the jobs, such as metrics.jobs = { command = [\"redis-cli\", \
         \"llen\", \"jobs\"] }, and name it here if there are several",
    );
    None
}

fn why_it_is_no_queue(metric: &Metric, settings: &Settings) -> Option<String> {
    match (metric, settings.is_total(metric)) {
        (Metric::Query(_), true) => None,
        (Metric::Query(_), false) => Some(format!(
            "{metric} is per_server, and a queue is a total; take per_server off metrics.{metric} and \
             have it count all jobs, or use preset = \"target\""
        )),
        _ => Some(format!(
            "{metric} is not a job count that can be read every 5 seconds; name one that you \
             define under metrics, or use preset = \"target\""
        )),
    }
}
