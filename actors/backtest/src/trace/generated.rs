//! A made-up shop's traffic, for demos.

use std::f64::consts::TAU;

use tidemark_events::Minute;

use super::Trace;

impl Trace {
    /// A daily wave with a lunchtime rush, an evening peak and some noise. It is the same every
    /// time.
    pub fn generated(start: Minute, days: u32) -> Self {
        let mut noise = fastrand::Rng::with_seed(7117);
        let load = start.through(start + days * 1440 - 1).map(|minute| {
            let hour = minute.0.rem_euclid(1440) as f64 / 60.0;
            let bump = |centre: f64, width: f64| (-((hour - centre) / width).powi(2)).exp();
            let wave = 0.5 - 0.5 * (TAU * (hour - 3.5) / 24.0).cos();
            let level = 0.06 + 0.4 * wave * wave + 0.25 * bump(12.3, 0.9) + 0.6 * bump(19.5, 1.6);
            Some(1000.0 * level * (0.97 + 0.06 * noise.f64()))
        });
        Self {
            start,
            load: load.collect(),
            notes: Vec::new(),
        }
    }
}
