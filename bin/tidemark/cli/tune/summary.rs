//! The winner in words and figures.

use serde_json::Value;
use tidemark_backtest::outlook::Range;
use tidemark_backtest::tune::{Trial, Tuning};
use tidemark_events::Keys;
use tidemark_query::words::{counted, list};

use super::Tuned;
use crate::html::Tile;
use crate::html::report::{Charted, Document};
use crate::reports::comparison::{self, Column, Comparison};
use crate::reports::{Headline, dearer};

pub(super) fn verdict(it: &Tuning) -> String {
    let days = |minutes: u32| format!("{:.1}", f64::from(minutes) / 1440.0);
    let (allowance, searched, held_out) = (
        it.allowance_percent,
        days(it.best.searched.figures.minutes),
        days(it.best.held_out.figures.minutes),
    );
    let found = match it.within_allowance_when_searched {
        true => format!("This is the cheapest that kept within {allowance}%"),
        false => {
            format!(
                "None kept within {allowance}%, so this is the least overloaded; a higher min or \
                 max may help"
            )
        }
    };
    let constant = match it.constant_fleet {
        fleet if fleet.is_cheaper => format!(
            " A constant fleet of {} would have been cheaper, with a bill of {:.0} hours against {:.0}.",
            counted(fleet.servers, "server"),
            fleet.cost,
            it.best.whole.bill
        ),
        _ => String::new(),
    };
    let held = if it.within_allowance_when_held_out {
        "it kept within the allowance"
    } else {
        "it did NOT keep within the allowance"
    };
    format!(
        "{} settings were simulated with 2-minute boots, and compared on {searched} days. \
         {found}. On the last {held_out} days, which took no part in the choice, {held}.{constant}",
        it.tried
    )
}

pub(super) fn meaning(it: &Tuning) -> &'static str {
    match it.is_unverifiable {
        true => {
            "Do not rely on this: the CPU hid the load in more minutes than the allowance. Add \
             servers, and tune again later."
        }
        false => {
            "Overloaded means a demand above 100% CPU. If your site slows down before that, \
             choose a lower limit or target."
        }
    }
}

pub(super) fn figures(tuned: &Tuned) -> Comparison {
    let column = |it: &Trial| -> Column {
        vec![
            ("Cost", cost(tuned, it)),
            ("Peak size", it.whole.figures.peak_size.to_string()),
            (
                "Searched days: bill, in hours",
                format!("{:.0}", it.searched.bill),
            ),
            (
                "Searched days: overloaded minutes",
                comparison::overloaded(&it.searched.figures),
            ),
            (
                "Held-out days: bill, in hours",
                format!("{:.0}", it.held_out.bill),
            ),
            (
                "Held-out days: overloaded minutes",
                comparison::overloaded(&it.held_out.figures),
            ),
            ("Together: bill, in hours", format!("{:.0}", it.whole.bill)),
            (
                "Together: overloaded minutes",
                comparison::overloaded(&it.whole.figures),
            ),
        ]
    };
    Comparison::of(vec![
        ("Current", column(&tuned.tuning.current)),
        ("Tuned", column(&tuned.tuning.best)),
    ])
}

pub(super) fn warnings(it: &Tuning) -> Vec<String> {
    let mut warnings = Vec::new();
    let allowance = it.allowance_percent;
    if it.is_unverifiable {
        warnings.push(meaning(it).into());
    }
    if !it.within_allowance_when_searched {
        warnings.push(format!(
            "No setting kept within {allowance}% of overloaded minutes."
        ));
    } else if !it.within_allowance_when_held_out {
        let overloaded = it.best.held_out.figures.overloaded_percent();
        warnings.push(format!("The winner failed its check: on the days that took no part in the choice, {overloaded:.2}% of minutes were overloaded, and the allowance is {allowance}%."));
    }
    warnings
}

pub(super) fn recommendation(it: &Tuning) -> &'static str {
    let is_current_safe = it.current.whole.figures.overloaded_percent() <= it.allowance_percent;
    if it.is_unverifiable {
        "Do not use them: add servers, and tune again later."
    } else if !it.within_allowance_when_searched {
        "Raise min or max, and tune again."
    } else if !it.within_allowance_when_held_out {
        "Do not use them as they are: lower their limit or target, or tune on more days."
    } else if it.constant_fleet.is_cheaper {
        "Use a constant fleet."
    } else if is_current_safe && sum(it, &it.current) <= sum(it, &it.best) {
        "Keep the current settings."
    } else {
        "Use the tuned settings."
    }
}

/// In money where both trials have prices.
fn sum(both: &Tuning, trial: &Trial) -> f64 {
    let is_priced = both.current.cost.and(both.best.cost).is_some();
    trial.cost.filter(|_| is_priced).unwrap_or(trial.whole.bill)
}

fn unit(it: &Tuned) -> &str {
    it.currency.as_deref().unwrap_or("hours' worth")
}

fn cost(it: &Tuned, trial: &Trial) -> String {
    format!("{:.2} {}", sum(&it.tuning, trial), unit(it))
}

fn cost_change(it: &Tuned) -> String {
    let both = &it.tuning;
    let change = sum(both, &both.best) - sum(both, &both.current);
    dearer(Some(Range::exactly(change)), Some(unit(it)))
}

/// A candidate's keys in words.
fn policy(keys: &Keys) -> String {
    let keys = Value::from(keys.0.clone());
    let text = |key: &str| keys[key].as_str().unwrap_or_default();
    match text("preset") {
        "auto" => format!(
            "the auto policy, keeping the CPU under {}%",
            keys["auto"]["limit"]
        ),
        "queue" => format!(
            "the queue policy, with {} to spare and a delay of {}",
            keys["queue"]["spare"],
            keys["queue"]["delay"].as_str().unwrap_or_default()
        ),
        "target" => format!(
            "a CPU target of {}%, with a cooldown of {}",
            keys["target"]["value"],
            text("cooldown")
        ),
        preset => format!(
            "the {preset} preset, with a cooldown of {}",
            text("cooldown")
        ),
    }
}

pub(super) fn headline(it: &Tuned) -> Headline {
    let Tuning {
        current,
        best,
        tried,
        constant_fleet,
        ..
    } = &it.tuning;
    let minutes = best.whole.figures.minutes;
    let from = best.run.start + (best.run.rows.len() as u32 - minutes);
    let constant = match constant_fleet.is_cheaper {
        true => format!(
            " A constant fleet of {} would have been cheaper.",
            counted(constant_fleet.servers, "server")
        ),
        false => String::new(),
    };
    let given = match it.given.is_empty() {
        true => String::new(),
        false => format!(", each with {}", list(&it.given, "and")),
    };
    Headline {
        compared: format!(
            "{} against the best of {tried} others{given}: {}, and no rate cap. Both ran on the load of {}: {}.",
            it.baseline,
            policy(&best.settings),
            it.subject,
            comparison::period(from, minutes as usize)
        ),
        outcome: format!(
            "The tuned settings would have cost {}. Overloaded minutes: {} with them, {} without.{constant} {}",
            cost_change(it),
            comparison::overloaded(&best.whole.figures),
            comparison::overloaded(&current.whole.figures),
            it.recommendation,
        ),
        warnings: it.warnings.clone(),
    }
}

pub(super) fn document<'a>(it: &'a Tuned, pasted: &str) -> Document<'a> {
    let Tuning { current, best, .. } = &it.tuning;
    let charted = |label, trial: &'a Trial| {
        Charted::last(
            label,
            &trial.run,
            trial.whole.figures.minutes as usize,
            sum(&it.tuning, trial),
        )
    };
    let (before, after) = (&current.whole.figures, &best.whole.figures);
    let now = |figure: String| format!("with the current settings: {figure}");
    Document {
        title: format!("Tuned settings for {}", it.subject),
        headline: headline(it),
        tiles: vec![
            Tile::new(
                "Cost",
                cost_change(it),
                format!("{} in place of {}", cost(it, best), cost(it, current)),
            ),
            Tile::new(
                "Overloaded minutes",
                comparison::overloaded(after),
                now(comparison::overloaded(before)),
            ),
            Tile::new(
                "Servers at the peak",
                after.peak_size,
                now(before.peak_size.to_string()),
            ),
        ],
        run: charted("Tuned", best),
        others: vec![charted("Current", current)],
        currency: it.currency.as_deref(),
        figures: figures(it),
        info: vec![("To use them", pasted.into())],
        notes: &it.notes,
    }
}
