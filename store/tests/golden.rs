//! The stored bytes of every event. If this fails, old logs would be misread: see `docs/log-format.md`.
#![allow(clippy::unwrap_used)]

use serde::Deserialize;
use tidemark_events::{Commit, Event, Time};
use tidemark_store::codec;

#[derive(Deserialize)]
struct Golden {
    event: Event,
    bytes: String,
}

fn samples() -> impl Iterator<Item = Golden> {
    include_str!("format-1.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn each_sample_keeps_its_bytes() {
    for Golden { event, bytes } in samples() {
        assert_eq!(
            hex::encode(codec::encode(&event).unwrap()),
            bytes,
            "{event:?}"
        );
        assert_eq!(
            codec::decode::<Event>(&hex::decode(bytes).unwrap()).unwrap(),
            event
        );
    }
}

#[test]
fn every_type_of_event_has_a_sample() {
    let sampled: Vec<_> = samples().map(|golden| golden.event.kind()).collect();
    let lacking: Vec<_> = Event::kinds()
        .iter()
        .filter(|kind| !sampled.contains(kind))
        .collect();
    assert!(lacking.is_empty(), "{lacking:?}");
}

#[test]
fn a_commit_keeps_its_bytes() {
    let (project, group) = (Some("p".into()), Some("g".into()));
    let commit = Commit {
        first: 7,
        at: Time(60),
        project,
        group,
        events: vec![Event::SeedLost],
    };
    assert_eq!(
        codec::encode(&commit).unwrap()[5..],
        [7, 120, 1, 1, b'p', 1, 1, b'g', 1, 16]
    );
}
