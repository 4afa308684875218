use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize)]
pub struct Metrics {
    pub step: f64,
    #[serde(default)]
    time_series: Option<BTreeMap<String, Option<Points>>>,
}

#[derive(Debug, Deserialize)]
struct Points {
    #[serde(default)]
    values: Option<Vec<(f64, Value)>>,
}

impl Metrics {
    /// The points of a series as Unix seconds and value. What is not a number is left out.
    pub fn points(&self, series: &str) -> impl Iterator<Item = (f64, f64)> {
        let points = self
            .time_series
            .as_ref()
            .and_then(|all| all.get(series)?.as_ref()?.values.as_ref());
        points.into_iter().flatten().filter_map(|(time, value)| {
            let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
            Some((*time, number))
        })
    }
}
