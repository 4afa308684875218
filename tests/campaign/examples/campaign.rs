//! The long fault campaign: `cargo run --release -p tidemark-campaign --example campaign -- --seeds 5000`.

use std::process::ExitCode;

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use tidemark_backtest::parallel;
use tidemark_campaign::{Coverage, run};

/// Fewer seeds than this are not expected to meet every fault.
const SEEDS_FOR_COVERAGE: u64 = 2000;

#[derive(Parser)]
struct Campaign {
    #[arg(long, default_value = "0")]
    first: u64,
    #[arg(long, default_value = "5000")]
    seeds: u64,
    /// Take every Nth seed. From `--first 3`, every 4th has two daemons. From `--first 5`, every 8th has a queue
    #[arg(long, default_value = "1")]
    every: u64,
    /// How many lines of what led to a failure are printed
    #[arg(long, default_value = "40")]
    story: usize,
    /// Print readings too, decisions that change nothing, and the other groups
    #[arg(long)]
    routine: bool,
}

fn main() -> ExitCode {
    let Campaign {
        first,
        seeds,
        every,
        story,
        routine,
    } = Campaign::parse();
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} seeds, {eta} left");
    let progress =
        ProgressBar::new(seeds).with_style(style.unwrap_or(ProgressStyle::default_bar()));
    let chosen: Vec<u64> = (0..seeds).map(|index| first + index * every).collect();
    let outcomes = parallel::map(&chosen, |seed| {
        let outcome = run(*seed);
        if let Some(violation) = &outcome.violation {
            let again = format!(
                "cargo run --release -p tidemark-campaign --example campaign -- --first {seed} --seeds 1"
            );
            progress.suspend(|| {
                println!(
                    "{}seed {seed} FAILED: {violation}\n  repeat it: {again}",
                    outcome.story(story, routine)
                )
            });
        }
        progress.inc(1);
        (
            outcome.violation.is_some(),
            outcome.group_minutes,
            outcome.coverage,
        )
    });
    progress.finish_and_clear();
    let (mut coverage, mut failed, mut minutes) = (Coverage::default(), 0, 0);
    for (has_failed, group_minutes, covered) in outcomes {
        (failed, minutes) = (failed + u32::from(has_failed), minutes + group_minutes);
        coverage.add(covered);
    }
    let gaps = if seeds >= SEEDS_FOR_COVERAGE {
        coverage.gaps()
    } else {
        Vec::new()
    };
    if seeds > 1 {
        print!("{coverage}");
    }
    gaps.iter()
        .for_each(|gap| println!("never occurred: {gap}"));
    println!(
        "{seeds} seeds, {:.1} group-years, {failed} failed",
        minutes as f64 / 525_600.0
    );
    ExitCode::from(u8::from(failed > 0 || !gaps.is_empty()))
}
