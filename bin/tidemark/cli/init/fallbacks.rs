//! The `fallback` key of a template that `init` writes.

use anyhow::Result;
use tidemark_actors::inspector::Inspector;

use crate::cli::shared::survey;

/// A type that costs more than so many times the first choice is the user's to choose.
const DEAREST_TIMES: u32 = 5;
/// Each is a create call while it is out of stock.
const MOST_LISTED: usize = 8;

/// Empty where no other type could stand in.
pub(super) async fn lines(
    inspector: &Inspector,
    server_type: &str,
    location: &str,
) -> Result<String> {
    let (all, currency) = inspector
        .alternatives(server_type, location)
        .await
        .map_err(survey::explained)?;
    let Some((first, others @ [_, ..])) = all.split_first() else {
        return Ok(String::new());
    };
    let mut text = format!(
        "fallback = [  # for when {}, at {} {currency} a month, is sold out\n",
        first.server_type, first.monthly
    );
    for other in others.iter().take(MOST_LISTED) {
        let is_too_dear = other.monthly > first.monthly.times(DEAREST_TIMES);
        text += &format!(
            "  {}{{ server_type = {} }},  # {} {currency} a month\n",
            if is_too_dear { "# " } else { "" },
            super::quoted(&other.server_type),
            other.monthly
        );
    }
    Ok(text + "]\n")
}
