use serde::{Deserialize, Serialize};
use tidemark_events::{Commit, Event, ServerRef, Time};

use super::*;

/// Two events as a later release might have them: one with a new field, and a new one.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LaterEvent {
    ServerDeleted {
        server: ServerRef,
        hook: Option<String>,
        by_tidemark: bool,
    },
    HookRan {
        code: i32,
    },
}

fn server() -> ServerRef {
    ServerRef {
        name: "web-1".into(),
        id: None,
    }
}

fn commit(event: Event) -> Commit {
    Commit {
        first: 7,
        at: Time(60),
        project: None,
        group: Some("web".into()),
        events: vec![event],
    }
}

/// A commit's layout, spelt out apart from the code that writes it.
type Layout = (
    u64,
    i64,
    Option<String>,
    Option<String>,
    Vec<(Vec<u8>, Vec<u8>, Vec<u8>)>,
);

fn written_later(event: &LaterEvent) -> Vec<u8> {
    let events = vec![(codec::to_named(event).unwrap(), Vec::new(), Vec::new())];
    let layout: Layout = (7, 60, None, Some("web".into()), events);
    envelope::wrap(&codec::to_bincode(&layout).unwrap())
}

#[test]
fn an_event_that_gained_an_optional_field_reads_bytes_written_without_it() {
    let today = Event::ServerDeleted {
        server: server(),
        by_tidemark: true,
    };
    let bytes = encode_commit(&commit(today)).unwrap();

    let layout: Layout = codec::from_bincode(envelope::open(&bytes).unwrap().1).unwrap();

    let later = LaterEvent::ServerDeleted {
        server: server(),
        hook: None,
        by_tidemark: true,
    };
    assert_eq!(codec::from_named(&layout.4[0].0), Ok(later));
}

#[test]
fn bytes_with_a_later_optional_field_are_read_without_it() {
    let hook = Some("after_delete".into());
    let bytes = written_later(&LaterEvent::ServerDeleted {
        server: server(),
        hook,
        by_tidemark: true,
    });

    let today = Event::ServerDeleted {
        server: server(),
        by_tidemark: true,
    };
    assert_eq!(decode_commit(&bytes).unwrap(), commit(today));
}

#[test]
fn an_unknown_event_is_a_newer_releases_and_not_damage() {
    let error = decode_commit(&written_later(&LaterEvent::HookRan { code: 0 })).unwrap_err();
    assert!(
        matches!(&error, Error::Newer(why) if why.contains("event 7")),
        "{error}"
    );
}

#[test]
fn a_block_that_needs_a_later_release_says_which() {
    let contents = codec::to_bincode(&(Release([9, 1, 0]), Vec::<u8>::new())).unwrap();
    let block = envelope::wrap(&codec::compress(&contents).unwrap());
    assert!(
        block::decode(&block)
            .unwrap_err()
            .to_string()
            .contains("needs 9.1.0 or later")
    );
}

#[test]
fn this_release_reads_what_it_writes() {
    Release::OLDEST_READER.check().unwrap();
}

#[test]
fn a_page_of_format_1_asks_for_a_restart_and_is_not_damage() {
    let error = decode_page(&envelope::wrap_as(1, &[0, 0])).unwrap_err();
    assert!(
        matches!(&error, Error::Unreachable(why) if why.contains("restart it")),
        "{error}"
    );
}
