//! The quality table for a folder of traces: `cargo run --release --example quality -- FOLDER`.

use std::error::Error;
use std::path::PathBuf;

use clap::Parser;
use tidemark_backtest::Score;
use tidemark_backtest::baselines::Quality;
use tidemark_backtest::trace::{Hints, Trace};

#[derive(Parser)]
struct Arguments {
    /// Every CSV file in it is a trace
    folder: PathBuf,
    #[arg(long, default_value = "2")]
    boot_minutes: u32,
    /// Also draw the scores, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let Arguments {
        folder,
        boot_minutes,
        chart,
    } = Arguments::parse();
    let mut paths: Vec<PathBuf> = std::fs::read_dir(folder)?
        .flatten()
        .map(|it| it.path())
        .collect();
    paths.retain(|path| {
        path.extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("csv"))
    });
    paths.sort();
    if paths.is_empty() {
        return Err("the folder has no CSV file".into());
    }
    println!(
        "| Trace | Fixed | HPA model | Nomad model | `balanced` (overloaded) | `auto` \
         (overloaded) | Score |"
    );
    println!("|---|---|---|---|---|---|---|");
    let (mut scores, mut overloaded) = (Vec::new(), 0.0);
    for path in &paths {
        let quality = Quality::of(&Trace::read(path, &Hints::default())?, boot_minutes)
            .ok_or("a trace needs more than a day")?;
        let peers = [Some(quality.fixed), quality.hpa, quality.nomad];
        let peers = peers
            .map(|it| it.map_or("none".into(), |bill| format!("{bill:.0}")))
            .join(" | ");
        let shown = |it: Score| format!("{:.0} ({:.2}%)", it.bill, it.figures.overloaded_percent());
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let score = quality.score();
        println!(
            "| {name} | {peers} | {} | {} | {:.2} |",
            shown(quality.balanced),
            shown(quality.auto),
            score
        );
        overloaded += quality.auto.figures.overloaded_percent();
        scores.push((name.into_owned(), score));
    }
    let (traces, logarithms) = (
        paths.len() as f64,
        scores.iter().map(|it| it.1.ln()).sum::<f64>(),
    );
    println!(
        "\nGeometric mean {:.3}, overloaded in {:.3}% of minutes on average.",
        (logarithms / traces).exp(),
        overloaded / traces
    );
    Ok(chart.map_or(Ok(()), |path| std::fs::write(path, bars(&scores)))?)
}

fn bars(scores: &[(String, f64)]) -> String {
    let bar = |((name, score), row): (&(String, f64), usize)| {
        let (name, y, width) = (name.replace(['<', '&'], "_"), 40 + 26 * row, 400.0 * score);
        format!(
            "<text x='120' y='{y}' dy='14' text-anchor='end'>{name}</text><rect x='130' y='{y}' width='{width:.0}' height='19' fill='#0b6e8a'/>\
             <text x='{width:.0}' y='{y}' dx='124' dy='14' text-anchor='end' fill='#fff'>{score:.2}</text>\n"
        )
    };
    let (bars, height) = (
        scores.iter().zip(0..).map(bar).collect::<String>(),
        50 + 26 * scores.len(),
    );
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='620' height='{height}' font-family='sans-serif' font-size='13'>\n\
         <rect width='620' height='{height}' fill='#fff'/><text x='130' y='24'>The bill under auto</text>\n{bars}\
         <path d='M530 30V{height}' stroke='#b45f06'/><text x='530' y='24' text-anchor='middle'>cheapest peer</text></svg>\n"
    )
}
