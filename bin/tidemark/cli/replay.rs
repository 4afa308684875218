use anyhow::{Result, ensure};
use clap::Args;
use serde::Serialize;
use tidemark_events::{Event, Seq, Time};
use tidemark_query::overview::Overview;
use tidemark_query::replay;
use tidemark_query::verify::{Mismatch, Verification};
use tidemark_query::words::{counted, sentence};

use super::source::Source;
use super::{Common, status};
use crate::Misuse;

/// Rebuild the state from the log alone, with no token and no network
#[derive(Args)]
#[command(after_help = "Example: tidemark replay --until \"2027-03-01 03:12\" --verify")]
pub struct Replay {
    /// Stop at this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Recompute every decision, and exit 1 if one differs from the log
    #[arg(long)]
    verify: bool,
}

#[derive(Serialize)]
struct Replayed {
    seq: Seq,
    at: Time,
    #[serde(flatten)]
    verification: Option<Verification>,
    groups: Vec<Overview>,
}

impl Replay {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let source = Source::open(common)?;
        let until = self.until.map(|until| source.time(&until)).transpose()?;
        let (state, verification) = match self.verify {
            true => replay::verify(&*source.log, until)
                .map(|(state, verification)| (state, Some(verification)))?,
            false => (replay::state(&*source.log, until)?, None),
        };
        if until.is_some() && state.seq == 0 {
            let first = source
                .log
                .read(1)?
                .first()
                .map(|commit| commit.at)
                .unwrap_or_default();
            return Err(Misuse(format!("the log begins at {first}; choose a later time")).into());
        }
        let mismatched = verification.as_ref().map_or(0, |it| it.mismatched);
        common.print(
            &Replayed {
                seq: state.seq,
                at: state.at,
                verification,
                groups: Overview::all(&state),
            },
            text,
        )?;
        ensure!(
            mismatched == 0,
            "{} in the log could not be reproduced",
            counted(mismatched, "decision")
        );
        Ok(())
    }
}

fn text(replayed: &Replayed) -> String {
    let heading = format!(
        "Replayed {}, up to {}.",
        counted(replayed.seq, "event"),
        replayed.at
    );
    let Some(Verification {
        checked,
        unchecked,
        mismatched,
        mismatches,
    }) = &replayed.verification
    else {
        return format!("{heading}\n\n{}", status::all(&replayed.groups, true));
    };
    let outcome = if *mismatched == 0 {
        "no mismatch".into()
    } else {
        format!("{mismatched} mismatched")
    };
    let others = match unchecked {
        0 => String::new(),
        _ => format!(
            " {unchecked} more are unchecked, since another revision of the engine made them."
        ),
    };
    let listed: String = mismatches.iter().map(mismatch).collect();
    format!(
        "{heading}\nRecomputed {}: {outcome}.{others}\n{listed}",
        counted(checked, "decision")
    )
}

fn mismatch(it: &Mismatch) -> String {
    let words = |events: &[Event]| events.iter().map(sentence).collect::<Vec<_>>().join("; ");
    let (recorded, recomputed) = (words(&it.recorded), words(&it.recomputed));
    let hint = if recorded == recomputed {
        "  --output json shows the numbers that differ\n"
    } else {
        ""
    };
    format!(
        "\nEvent {} ({}, {})\n  recorded:   {recorded}\n  recomputed: {recomputed}\n{hint}",
        it.seq, it.group, it.minute
    )
}
