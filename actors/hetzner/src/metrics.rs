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
    pub fn has_series(&self, series: &str) -> bool {
        self.series(series).is_some()
    }

    /// How many of its points are not finite numbers.
    pub fn unusable_points(&self, series: &str) -> usize {
        let usable = self.points(series).filter(|(_, value)| value.is_finite());
        self.series(series).map_or(0, Vec::len) - usable.count()
    }

    fn series(&self, series: &str) -> Option<&Vec<(f64, Value)>> {
        self.time_series
            .as_ref()?
            .get(series)?
            .as_ref()?
            .values
            .as_ref()
    }

    /// The points of a series as Unix seconds and value. What is not a number is left out.
    pub fn points(&self, series: &str) -> impl Iterator<Item = (f64, f64)> {
        self.series(series)
            .into_iter()
            .flatten()
            .filter_map(|(time, value)| {
                let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
                Some((*time, number))
            })
    }
}
