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
