//! The winner in words and figures.

use tidemark_backtest::tune::{Trial, Tuning};
use tidemark_query::words::counted;

use super::Tuned;
use crate::comparison::{self, Column, Comparison};
use crate::html::Tile;
use crate::html::report::Document;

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

pub(super) fn figures(it: &Tuning) -> Comparison {
    let column = |it: &Trial| -> Column {
        vec![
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
        ("Current", column(&it.current)),
        ("Tuned", column(&it.best)),
    ])
}

pub(super) fn document<'a>(it: &'a Tuned, pasted: &str) -> Document<'a> {
    let (figures, run) = (figures(&it.tuning), &it.tuning.best.run);
    Document {
        title: "Tuned settings".into(),
        period: comparison::period(run.start, run.rows.len()),
        lead: it.set.join(", "),
        tiles: Tile::of_rows(&figures, [0, 1, 2, 3]),
        run: ("Tuned", run),
        others: vec![("Current", &it.tuning.current.run)],
        currency: None,
        figures,
        info: vec![("To use them", pasted.into())],
        notes: &it.notes,
    }
}
