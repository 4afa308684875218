//! The `queue` policy's numbers.

use tidemark_events::{CapTest, Queue, QueueDecision, QueueTest, Span};

use super::caps::cap_after;
use super::{counted, list};

pub(super) fn policy(queue: &Queue) -> String {
    let spare = match queue.spare {
        0 => String::new(),
        servers => format!(", and {servers} to spare"),
    };
    let when = match queue.delay {
        Span(0) => "within seconds".to_owned(),
        delay => format!("once the need has lasted {delay}"),
    };
    format!(
        "It keeps a server for every {} of {}{spare}, and adds {when}. It removes those that the \
         last 10 minutes did not need just before their paid hour ends.",
        queue.per_server, queue.metric
    )
}

/// `None` where the total is unknown.
pub(super) fn total(test: &QueueTest) -> Option<String> {
    Some(format!("{} is at {}", test.metric, test.total?))
}

/// `None` where too much of the window is missing.
pub(super) fn highest(test: &QueueTest) -> Option<String> {
    Some(format!(
        "{} peaked at {} in the last 10 minutes, which takes {}",
        test.metric,
        test.highest?,
        counted(test.keeps?, "server")
    ))
}

pub(super) fn decision(it: &QueueDecision) -> String {
    let binding = it.caps.iter().filter(|test| test.withheld > 0);
    let but = match list(binding.map(|test| cap_after(test, it.granted)), "and") {
        none if none.is_empty() => none,
        caps => format!(", but {caps}"),
    };
    format!(
        "add {} (size {}): {} is at {}, so it needs {}{but}",
        counted(it.granted, "server"),
        it.size,
        it.metric,
        it.total,
        it.needed
    )
}

/// The readings that a decision between minutes rests on, and each cap that it passed.
pub(crate) fn grounds(it: &QueueDecision) -> Vec<String> {
    let totals = it.read.readings.iter().map(|it| it.total.to_string());
    let readings = format!(
        "{}, read every 5 seconds: {}",
        it.metric,
        totals.collect::<Vec<_>>().join("  ")
    );
    let cap = |test: &CapTest| cap_after(test, it.granted);
    [readings]
        .into_iter()
        .chain(it.caps.iter().map(cap))
        .collect()
}
