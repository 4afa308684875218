//! Does the log own up to what was held back?

use tidemark_events::{Event, Mode};

use super::{Case, Verdict, require};

pub(super) fn check(case: &Case<'_>) -> Verdict {
    let mut held_back = 0;
    for (at, commit) in case.all.commits_of(case.name()) {
        for event in &commit.events {
            match event {
                Event::HoldBackStarted(_) => held_back += 1,
                Event::HoldBackEnded { .. } => held_back -= 1,
                Event::GroupForgotten => held_back = 0,
                _ => {}
            }
        }
        if let Some(Event::Decided(it)) = commit.events.first() {
            let is_withheld =
                it.mode != Mode::Observe && it.caps.iter().any(|cap| cap.withheld > 0);
            let is_forgotten = commit.events.contains(&Event::GroupForgotten);
            require(
                !is_withheld || held_back > 0 || is_forgotten,
                at,
                "hold-back",
                || format!("{} of {} granted, with no episode", it.granted, it.asked),
            )?;
        }
    }
    Ok(())
}
