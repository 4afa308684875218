//! Demand over time, in servers' worth: 1.0 keeps one of the site's own servers fully busy.

use std::{fmt, sync::Arc};

use chrono::{DateTime, Utc};

#[derive(Clone)]
pub enum Load {
    Constant(f64),
    /// Each step holds from its time until the next one.
    Steps {
        initial: f64,
        steps: Vec<(DateTime<Utc>, f64)>,
    },
    /// The first value also holds before `start`, and the last one after the end.
    PerMinute {
        start: DateTime<Utc>,
        values: Vec<f64>,
    },
    Function(Arc<dyn Fn(DateTime<Utc>) -> f64 + Send + Sync>),
}

impl Load {
    pub fn function(demand: impl Fn(DateTime<Utc>) -> f64 + Send + Sync + 'static) -> Self {
        Self::Function(Arc::new(demand))
    }

    pub fn at(&self, time: DateTime<Utc>) -> f64 {
        let demand = match self {
            Self::Constant(demand) => *demand,
            Self::Steps { initial, steps } => steps
                .iter()
                .filter(|(from, _)| *from <= time)
                .max_by_key(|(from, _)| *from)
                .map_or(*initial, |(_, demand)| *demand),
            Self::PerMinute { start, values } => {
                let minute = usize::try_from((time - *start).num_minutes()).unwrap_or(0);
                values.get(minute).or(values.last()).copied().unwrap_or(0.0)
            }
            Self::Function(demand) => demand(time),
        };
        demand.max(0.0)
    }
}

impl fmt::Debug for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(demand) => write!(f, "Constant({demand})"),
            Self::Steps { initial, steps } => write!(f, "Steps({initial}, {steps:?})"),
            Self::PerMinute { start, values } => {
                write!(f, "PerMinute({} values from {start})", values.len())
            }
            Self::Function(_) => f.write_str("Function"),
        }
    }
}
