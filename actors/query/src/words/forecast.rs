//! The `auto` policy's forecast, and where each part of it came from.

use tidemark_engine::load::forecast::{HORIZON_MINUTES, LEAST_FORECASTS_JUDGED};
use tidemark_events::{Amount, Auto, Basis, Forecast, Headroom, Metric, Settings};

use super::{counted, figure};
use crate::need::Need;

fn servers(amount: Amount) -> String {
    format!("{:.2}", amount.to_f64())
}

/// Release 0.1 added the larger of its two rises to the level.
fn expected(it: &Forecast) -> String {
    servers(
        it.expected
            .unwrap_or(Amount(it.level.0 + it.trend.max(it.daily_rise).0)),
    )
}

pub(super) fn in_brief(it: &Forecast) -> String {
    format!(
        "the forecast is {} servers' worth, plus {} of headroom",
        expected(it),
        servers(it.headroom)
    )
}

/// "the CPU under 90%".
pub(super) fn limit(settings: &Settings, auto: Auto) -> String {
    match settings.auto_metric() {
        None | Some(Metric::Cpu) => format!("the CPU under {}%", auto.limit),
        Some(metric) => format!("{metric} under {} per server", figure(metric, auto.limit)),
    }
}

pub(crate) fn forecast(it: &Forecast, settings: &Settings, auto: Auto, need: Need) -> Vec<String> {
    let basis = match it.basis {
        Basis::Cpu => "from the CPU",
        Basis::Requests => "from requests, since the CPU is pinned or not read yet",
        Basis::PinnedCpu => "a quarter more than the pinned CPU shows",
        Basis::Metric => "which is the group's total over the limit",
    };
    let (lead, days) = (
        counted(it.lead_minutes, "minute"),
        counted(it.days, "earlier day"),
    );
    let parts = format!(
        "the trend ({}) and the usual rise at this time ({}, from {days})",
        servers(it.trend),
        servers(it.daily_rise)
    );
    let (ahead, level) = (expected(it), servers(it.level));
    let limit = match it.basis {
        Basis::Metric => format!("to keep {}", limit(settings, auto)),
        _ => format!("at a limit of {}% CPU", auto.limit),
    };
    vec![
        format!("load {} servers' worth, {basis}", servers(it.load)),
        match it.expected {
            Some(_) => format!(
                "forecast {ahead} at most, for {HORIZON_MINUTES} minutes that begin in {lead}: from a level of {level}, {parts}"
            ),
            None => format!(
                "forecast {ahead} in {lead}: a level of {level}, plus the larger of {parts}"
            ),
        },
        format!(
            "headroom {}: {}",
            servers(it.headroom),
            why_that_headroom(it)
        ),
        format!(
            "{limit}, that {} {}",
            need.verb_for(it.needs),
            counted(it.needs, "server")
        ),
    ]
}

fn why_that_headroom(it: &Forecast) -> String {
    let plan = match it.headroom_from {
        Headroom::TooLittleHistory => {
            return format!(
                "it aims at two thirds of the limit until {LEAST_FORECASTS_JUDGED} forecasts are judged ({} so far)",
                counted(it.forecasts_judged, "forecast")
            );
        }
        Headroom::Noise => return "the present noise, since past errors ask for less".into(),
        Headroom::PastErrors => "the forecast plus a fixed margin",
        Headroom::PastErrorsByNoise => "the forecast plus a multiple of its recent errors",
        Headroom::ShareOfForecast => "the forecast plus a share of it",
        Headroom::ShareOfLastHour => "a multiple of the last hour's mean",
        Headroom::ConstantFleet => "a constant fleet",
    };
    match it.overloaded_percent {
        Some(percent) => format!(
            "it follows {plan}, which on the last days' load would have been the cheapest plan for its overload, {percent}% of minutes"
        ),
        None => format!("it follows {plan}, to cover past errors"),
    }
}
