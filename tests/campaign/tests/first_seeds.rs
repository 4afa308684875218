//! A fixed handful of the long campaign's seeds.

use tidemark_campaign::{Outcome, run};
use tidemark_store::format;

fn passing_seed(seed: u64) -> Outcome {
    let outcome = run(seed);
    assert!(outcome.violation.is_none(), "{:?}", outcome.violation);
    outcome
}

fn story_of_a_passing_seed(seed: u64) -> String {
    passing_seed(seed).story(usize::MAX, false)
}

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
    let story = story_of_a_passing_seed(2403);

    assert!(story.contains("the drill was interrupted"));
}

#[test]
fn an_own_server_that_is_no_target_leaves_though_it_cannot_be_fetched() {
    let story = story_of_a_passing_seed(755);

    assert!(story.contains("own server web-extra-1803839363 left the group"));
}

#[test]
fn a_drills_worker_that_fails_its_probe_but_takes_a_job_finishes_it() {
    let story = story_of_a_passing_seed(20197);

    assert!(story.contains("drill-10 is not ready: its ready probe"));
}

#[test]
fn an_own_server_that_can_be_neither_listed_nor_fetched_leaves_a_members_group() {
    let story = story_of_a_passing_seed(4877);

    assert!(story.contains("own server jobs-extra-1803878483 left the group"));
}

#[test]
fn a_young_server_in_maintenance_does_not_keep_an_old_one_that_is_not_needed() {
    let story = story_of_a_passing_seed(7151);

    assert!(story.contains("maintenance on for web-3e48-4"));
    assert!(story.contains("web-3e48-3 was deleted"));
}

#[test]
fn a_drills_worker_that_came_up_after_its_boot_step_failed_finishes_its_job() {
    let story = story_of_a_passing_seed(10512);

    assert!(story.contains("the await_running step for web-d06f-drill-6 failed"));
}

#[test]
fn auto_goes_on_while_the_reads_of_its_two_servers_fail_in_turn() {
    let story = story_of_a_passing_seed(10298);

    let mut meanwhile = story.lines().filter(|it| ("12:45".."12:50").contains(it));
    assert!(meanwhile.any(|it| it.contains("[web] add 1 server")));
}

#[test]
fn a_step_of_the_clock_that_is_not_logged_yet_ends_no_drain() {
    let story = story_of_a_passing_seed(23220);

    assert!(story.contains("the clock stepped forward by 13h 3m 5s"));
}

#[test]
fn a_step_of_the_clock_during_a_read_shortens_no_warm_up() {
    let story = passing_seed(27988).story(usize::MAX, true);

    let mut afterwards = story.lines().skip_while(|it| !it.starts_with("00:03:26"));
    let decision = afterwards.find(|it| it.contains("[web]") && it.contains(" counted)"));
    assert!(decision.unwrap().contains("(size 2, 1 counted)"));
}

#[test]
fn a_command_that_waits_for_a_step_of_the_clock_ends_when_the_log_fails() {
    passing_seed(21049);
}
