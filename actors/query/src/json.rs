//! The public JSON of events. It is an event's own fields, but for those that are stored in another
//! shape than the one that was released.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};
use tidemark_events::{Event, HoldBack, Metric, PastLoad, Record};

use crate::words;

/// One flat object, with the event's name as `type`.
pub fn record(record: &Record<'_>) -> Map<String, Value> {
    let mut object = Map::new();
    object.insert("seq".into(), record.seq.into());
    object.insert("at".into(), record.at.to_string().into());
    object.insert("type".into(), record.event.kind().into());
    if let Some(project) = record.project {
        object.insert("project".into(), json!(project));
    }
    if let Some(group) = record.group {
        object.insert("group".into(), json!(group));
    }
    if let Value::Object(fields) = fields(record.event) {
        object.extend(fields);
    }
    object
}

/// The fields under the event's name, or the name alone where it has none.
pub fn nested(event: &Event) -> Value {
    match fields(event) {
        Value::Null => event.kind().into(),
        fields => json!({ event.kind(): fields }),
    }
}

fn fields(event: &Event) -> Value {
    match event {
        Event::HoldBackStarted(numbers) | Event::HoldBackChanged(numbers) => hold_back(numbers),
        Event::RenewalEnded { failure } => {
            json!({ "failure": failure.as_ref().map(words::reason) })
        }
        Event::MetricsWentStale {
            metric,
            since,
            cause,
        } => {
            json!({ "metric": metric, "since": since, "cause": cause.as_ref().map(words::reason) })
        }
        Event::HistoryRead(past) => history(past),
        _ => json!(event)
            .get_mut(event.kind())
            .map(Value::take)
            .unwrap_or_default(),
    }
}

/// A field for each metric that was read. `cpu` and `requests` are there even if they were not.
fn history(past: &PastLoad) -> Value {
    let mut fields = json!({ "until": past.until() });
    let always = [Metric::Cpu, Metric::Requests];
    for metric in always.iter().chain(past.loads.keys()) {
        fields[String::from(metric.clone())] = json!(past.of_metric(metric));
    }
    fields
}

fn hold_back(numbers: &HoldBack) -> Value {
    let mut fields = json!(numbers);
    fields["detail"] = json!(numbers.detail.as_ref().map(words::reason));
    fields
}

pub(crate) fn serialize_hold_back<S: Serializer>(
    numbers: &HoldBack,
    to: S,
) -> Result<S::Ok, S::Error> {
    hold_back(numbers).serialize(to)
}

pub(crate) fn serialize_events<S: Serializer>(events: &[Event], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(events.iter().map(nested))
}
