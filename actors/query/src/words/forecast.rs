//! The `auto` policy's forecast, and where each part of it came from.

use tidemark_events::{Amount, Basis, Forecast, Headroom};

use super::counted;
use tidemark_engine::forecast::LEAST_FORECASTS_JUDGED;

fn servers(amount: Amount) -> String {
    format!("{:.2}", amount.to_f64())
}

fn expected(it: &Forecast) -> String {
    servers(Amount(it.level.0 + it.trend.max(it.daily_rise).0))
}

pub(super) fn in_brief(it: &Forecast) -> String {
    format!(
        "the forecast is {} servers' worth, plus {} of headroom",
        expected(it),
        servers(it.headroom)
    )
}

pub fn forecast(it: &Forecast, limit: Amount) -> Vec<String> {
    let basis = match it.basis {
        Basis::Cpu => "from the CPU",
        Basis::Requests => "from requests, since the CPU is pinned or not read yet",
        Basis::PinnedCpu => "a quarter more than the pinned CPU shows",
    };
    let judged = counted(it.forecasts_judged, "forecast");
    let source = match it.headroom_from {
        Headroom::TooLittleHistory => {
            format!(
                "it aims at two thirds of the limit until {LEAST_FORECASTS_JUDGED} forecasts are \
                 judged ({judged} so far)"
            )
        }
        Headroom::PastErrors => {
            format!("enough for past errors, but for the allowance ({judged} judged)")
        }
        Headroom::PastErrorsByNoise => {
            format!(
                "enough for past errors at the present noise, but for the allowance ({judged} \
                 judged)"
            )
        }
        Headroom::Noise => "the present noise, since past errors ask for less".into(),
    };
    vec![
        format!("load {} servers' worth, {basis}", servers(it.load)),
        format!(
            "forecast {} in {}: a level of {}, plus the larger of the trend ({}) and the usual \
             rise at this time ({}, from {})",
            expected(it),
            counted(it.lead_minutes, "minute"),
            servers(it.level),
            servers(it.trend),
            servers(it.daily_rise),
            counted(it.days, "earlier day"),
        ),
        format!("headroom {}: {source}", servers(it.headroom)),
        format!(
            "at a limit of {limit}% CPU, that needs {}",
            counted(it.needs, "server")
        ),
    ]
}
