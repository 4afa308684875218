//! Stored bytes of every event, and the JSON that they must give. If this fails, old logs would be
//! misread: see `docs/internals/log-format.md`.

#![allow(clippy::unwrap_used)]

use serde::Deserialize;
use serde_json::{Value, json};
use tidemark_events::{Amount, Commit, Event, Metric, PastLoad, Time};
use tidemark_query::json;
use tidemark_store::format::{decode_commit, encode_commit};

#[derive(Deserialize)]
struct Sample {
    event: Value,
    bytes: String,
}

fn samples(text: &str) -> impl Iterator<Item = (Value, Vec<u8>)> {
    text.lines().map(|line| {
        let sample: Sample = serde_json::from_str(line).unwrap();
        (sample.event, hex::decode(sample.bytes).unwrap())
    })
}

/// These samples are envelopes of one event each, so a commit is put around them.
fn format_1() -> impl Iterator<Item = (Value, Event)> {
    samples(include_str!("format-1.jsonl")).map(|(shown, envelope)| {
        let payload = [&[7, 120, 0, 0, 1], &envelope[5..]].concat();
        let checksum = crc32fast::hash(&[&[1], &payload[..]].concat()).to_le_bytes();
        let commit = decode_commit(&[&[1], &checksum[..], &payload].concat()).unwrap();
        (shown, commit.events[0].clone())
    })
}

fn format_2() -> impl Iterator<Item = (Value, Event)> {
    samples(include_str!("format-2.jsonl"))
        .map(|(shown, envelope)| (shown, decode_commit(&envelope).unwrap().events.remove(0)))
}

/// Whether `today` has every field of `then`, with the same value.
fn covers(today: &Value, then: &Value) -> bool {
    match (today, then) {
        (Value::Object(today), Value::Object(then)) => then
            .iter()
            .all(|(key, then)| today.get(key).is_some_and(|today| covers(today, then))),
        (Value::Array(today), Value::Array(then)) => {
            today.len() == then.len()
                && today
                    .iter()
                    .zip(then)
                    .all(|(today, then)| covers(today, then))
        }
        _ => today == then,
    }
}

fn commit(event: Event) -> Commit {
    let at = Time::from_rfc3339("2027-03-01T10:00:20Z").unwrap();
    Commit {
        first: 7,
        at,
        project: Some("shop".into()),
        group: Some("web".into()),
        events: vec![event],
    }
}

#[test]
fn each_samples_bytes_give_its_json() {
    for (then, event) in format_1().chain(format_2()) {
        let today = json::nested(&event);
        assert!(covers(&today, &then), "{today}\nis not\n{then}");
    }
}

#[test]
fn each_sample_is_read_back_as_it_is_written_today() {
    for (_, event) in format_1().chain(format_2()) {
        let commit = commit(event);
        assert_eq!(
            decode_commit(&encode_commit(&commit).unwrap()).unwrap(),
            commit
        );
    }
}

#[test]
fn every_type_of_event_has_a_sample_of_format_2() {
    let sampled: Vec<_> = format_2().map(|(_, event)| event.kind()).collect();
    let lacking: Vec<_> = Event::kinds()
        .iter()
        .filter(|kind| !sampled.contains(kind))
        .collect();
    assert!(lacking.is_empty(), "{lacking:?}");
}

#[test]
fn history_read_shows_every_metric_that_it_holds() {
    let until = Time::from_rfc3339("2027-03-01T10:00:00Z").unwrap().minute();
    let mut past = PastLoad::blank(until - 1, until);
    let load: Amount = serde_json::from_str("12.5").unwrap();
    for metric in [Metric::Connections, Metric::Network, Metric::Bandwidth] {
        past.set(&metric, 1, load);
    }

    assert_eq!(
        json::nested(&Event::HistoryRead(past.into()))["history_read"],
        json!({
            "until": "2027-03-01T10:00:00Z",
            "cpu": [],
            "requests": [],
            "connections": [null, 12.5],
            "network": [null, 12.5],
            "bandwidth": [null, 12.5],
        })
    );
}

#[test]
#[ignore = "prints a line for format-2.jsonl for each line of EVENTS, an event's fields as JSON"]
fn print_samples() {
    for line in std::env::var("EVENTS").unwrap().lines() {
        let event: Event = serde_json::from_str(line).unwrap();
        let bytes = hex::encode(encode_commit(&commit(event.clone())).unwrap());
        println!(
            "{}",
            json!({ "event": json::nested(&event), "bytes": bytes })
        );
    }
}
