//! The quality table for a folder of traces: `cargo run --release --example quality -- FOLDER`.

use std::error::Error;
use std::path::PathBuf;

use clap::Parser;
use tidemark_sim::model::Figures;
use tidemark_sim::model::baselines::Quality;
use tidemark_sim::trace::{Hints, Trace};

#[derive(Parser)]
struct Arguments {
    /// Every CSV file in it is a trace
    folder: PathBuf,
    /// A cheaper baseline that was found elsewhere, to divide by instead
    #[arg(long, value_name = "TRACE=HOURS", value_parser = hours_of_trace)]
    cheapest: Vec<(String, u32)>,
}

fn hours_of_trace(text: &str) -> Result<(String, u32), &'static str> {
    text.split_once('=').and_then(|(trace, hours)| Some((trace.into(), hours.parse().ok()?))).ok_or("use TRACE=HOURS")
}

fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { folder, cheapest } = Arguments::parse();
    let mut paths: Vec<PathBuf> = std::fs::read_dir(folder)?.flatten().map(|it| it.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("csv")));
    paths.sort();
    if paths.is_empty() {
        return Err("the folder has no CSV file".into());
    }
    println!(
        "| Trace | Fixed | HPA model | Nomad model | `target` | `balanced` (overloaded) | `auto` (overloaded) | Score |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let (mut logarithms, mut overloaded) = (0.0, 0.0);
    for path in &paths {
        let quality = Quality::of(&Trace::read(path, &Hints::default())?).ok_or("the settings are not valid")?;
        let peers = quality.peers.map(|(_, hours)| hours.map_or("none".into(), |hours| hours.to_string())).join(" | ");
        let shown = |it: Figures| format!("{} ({:.2}%)", it.billed_hours, it.overloaded_percent());
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let score = quality.score(cheapest.iter().find(|it| it.0 == name).map(|it| it.1));
        println!("| {name} | {peers} | {} | {} | {:.2} |", shown(quality.balanced), shown(quality.auto), score);
        (logarithms, overloaded) = (logarithms + score.ln(), overloaded + quality.auto.overloaded_percent());
    }
    let traces = paths.len() as f64;
    println!(
        "\nGeometric mean {:.3}, overloaded in {:.3}% of minutes on average.",
        (logarithms / traces).exp(),
        overloaded / traces
    );
    Ok(())
}
