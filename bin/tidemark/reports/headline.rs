//! What a report begins with, so that its first screen is enough to decide on.

use tidemark_backtest::outlook::Range;

use super::comparison::money;

pub struct Headline {
    pub compared: String,
    /// The difference in money and in overload.
    pub outcome: String,
    /// Whatever voids those figures, or speaks against them.
    pub warnings: Vec<String>,
}

impl Headline {
    /// The notes that it has not said already.
    pub fn other_notes(&self, notes: &[String]) -> Vec<String> {
        notes
            .iter()
            .filter(|it| !self.warnings.contains(it))
            .cloned()
            .collect()
    }
}

/// A change in cost, in words that cannot be taken the wrong way round.
pub fn dearer(change: Option<Range<f64>>, currency: Option<&str>) -> String {
    let Some(change) = change.filter(|_| currency.is_some()) else {
        return "an unknown sum more or less".into();
    };
    match (change.low, change.high) {
        (0.0, 0.0) => "the same".into(),
        (_, ..=0.0) => {
            let saving = Range {
                low: change.high.abs(),
                high: change.low.abs(),
            };
            format!("{} less", money(Some(saving), currency, false))
        }
        (0.0.., _) => format!("{} more", money(Some(change), currency, false)),
        _ => format!("about the same ({})", money(Some(change), currency, true)),
    }
}
