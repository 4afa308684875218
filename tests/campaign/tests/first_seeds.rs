//! A fixed handful of the long campaign's seeds.

use tidemark_campaign::run;
use tidemark_store::format;

#[test]
fn the_first_seeds_keep_every_promise() {
    for seed in 0..8 {
        let outcome = run(seed);
        let again = format!(
            "cargo run --release -p tidemark-campaign --example campaign -- --first {seed} --seeds 1"
        );
        assert!(
            outcome.violation.is_none(),
            "{}{:?}\n{again}",
            outcome.story(40, false),
            outcome.violation
        );
    }
}

#[test]
fn the_same_seed_gives_the_same_log_byte_for_byte() {
    let bytes = || {
        run(8)
            .log
            .iter()
            .flat_map(|(_, commit)| format::encode_commit(commit).unwrap())
            .collect::<Vec<_>>()
    };
    let first = bytes();
    assert!(first.len() > 100_000 && first == bytes());
}

#[test]
fn a_worker_that_came_up_during_an_interrupted_drill_finishes_its_job() {
    let outcome = run(2403);

    let story = outcome.story(usize::MAX, false);
    assert!(story.contains("the drill was interrupted"));
    assert!(outcome.violation.is_none(), "{:?}", outcome.violation);
}

#[test]
fn an_own_server_that_is_no_target_leaves_though_it_cannot_be_fetched() {
    let outcome = run(755);

    let story = outcome.story(usize::MAX, false);
    assert!(story.contains("own server web-extra-1803839363 left the group"));
    assert!(outcome.violation.is_none(), "{:?}", outcome.violation);
}

#[test]
fn a_drills_worker_that_fails_its_probe_but_takes_a_job_finishes_it() {
    let outcome = run(20197);

    let story = outcome.story(usize::MAX, false);
    assert!(story.contains("drill-10 is not ready: its ready probe"));
    assert!(outcome.violation.is_none(), "{:?}", outcome.violation);
}
