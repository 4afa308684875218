use tidemark_events::Quantity;
use tidemark_events::{Allowance, Preset, PresetValues, Span};

/// Change this with any number below: groups show it beside the values that they keep.
const DATE: &str = "2026-12-25";

/// This release's numbers. Policies that take the user's rules use only the four limits.
pub fn values(preset: Preset) -> PresetValues {
    let per = |servers, minutes| {
        Some(Allowance {
            servers: Quantity::Servers(servers),
            within: Span::minutes(minutes),
        })
    };
    let (
        (out_percent, out_minutes),
        (in_percent, in_minutes),
        cooldown,
        warm_up,
        rate_cap,
        cost_guard,
    ) = match preset {
        Preset::Balanced | Preset::Custom | Preset::Target => {
            ((75, 3), (35, 10), 5, 2, per(1, 5), per(20, 60))
        }
        Preset::Conservative => ((85, 5), (25, 20), 15, 3, per(1, 10), per(10, 60)),
        Preset::Aggressive => ((60, 2), (35, 5), 3, 1, per(4, 5), per(50, 60)),
        Preset::Auto => {
            return PresetValues {
                cooldown: Span(0),
                ..values(Preset::Usage)
            };
        }
        Preset::Queue => {
            return PresetValues {
                warm_up: Span(0),
                ..values(Preset::Auto)
            };
        }
        Preset::Usage => {
            return PresetValues {
                rate_cap: None,
                ..values(Preset::Aggressive)
            };
        }
    };
    let (cooldown, warm_up) = (Span::minutes(cooldown), Span::minutes(warm_up));
    PresetValues {
        date: DATE.to_owned(),
        out_percent,
        out_minutes,
        in_percent,
        in_minutes,
        cooldown,
        warm_up,
        rate_cap,
        cost_guard,
    }
}
