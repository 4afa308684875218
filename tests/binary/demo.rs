use std::sync::Arc;
use tidemark_store::Batch;

use tidemark_events::Event;
use tidemark_store::{DiskStore, Durability, Store, commits};

use crate::stage::Stage;

#[test]
fn a_demo_grows_and_shrinks_and_an_altered_decision_in_its_log_is_caught() {
    let stage = Stage::empty();
    let summary = stage.json(&[
        "demo",
        "--days",
        "1",
        "--peak-servers",
        "5",
        "--folder",
        ".",
    ]);
    assert!(
        summary["servers_added"].as_u64() > Some(2)
            && summary["servers_removed"].as_u64() > Some(0),
        "{summary}"
    );
    assert_eq!(stage.json(&["replay", "--verify"])["checked"], 1440);

    let log = DiskStore::open_for_reading(&stage.path("data")).unwrap();
    let forged = DiskStore::open(&stage.path("forged"), Durability::Unsynced).unwrap();
    let mut altered = None;
    for mut commit in commits(&*log, 1).map(Result::unwrap).take(500) {
        if let Some(Event::Decided(decision)) = commit
            .events
            .first_mut()
            .filter(|_| commit.first > 300 && altered.is_none())
        {
            Arc::make_mut(decision).needed += 1;
            altered = Some(commit.first);
        }
        let batch = Batch::of_one(Default::default(), commit);
        futures::executor::block_on(forged.append(batch.into())).unwrap();
    }
    forged.flush().unwrap();
    drop(forged);
    stage.write("tidemark.toml", "data_dir = \"forged\"");

    let replay = stage.run(&["replay", "--verify"]);
    assert!(
        replay.out.contains(&format!("Event {} ", altered.unwrap())),
        "{}",
        replay.out
    );
    replay.refused(1, "1 decision in the log could not be reproduced");
}

#[test]
fn a_demo_without_a_load_balancer_sends_its_load_to_new_servers_too() {
    let flags = [
        "--days",
        "1",
        "--peak-servers",
        "5",
        "--set",
        "members=role=web",
        "--set",
        "preset=auto",
    ];
    let summary = Stage::empty().json(&[&["demo", "--folder", "."], &flags[..]].concat());
    assert!(
        summary["servers_added"].as_u64() > Some(2) && summary["overloaded_minutes"] == 0,
        "{summary}"
    );
}
