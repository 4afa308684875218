use chrono::{DateTime, Utc};
use clap::Args;
use tidemark_actors::SystemClock;

#[derive(Args)]
pub struct ClockFlags {
    /// Run the clock N times as fast, for a rehearsal on loopback
    #[arg(long, value_name = "N", value_parser = speed)]
    clock_speed: Option<f64>,
    /// The instant at which the fast clock and the real one agree [default: now]
    #[arg(long, value_name = "TIME", value_parser = origin, requires = "clock_speed")]
    clock_origin: Option<DateTime<Utc>>,
}

impl ClockFlags {
    pub fn are_given(&self) -> bool {
        self.clock_speed.is_some()
    }

    pub fn clock(&self) -> SystemClock {
        let origin = self.clock_origin.unwrap_or_else(Utc::now);
        self.clock_speed
            .map_or(SystemClock::REAL, |speed| SystemClock { origin, speed })
    }
}

pub fn speed(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|speed| (1.0..=3600.0).contains(speed))
        .ok_or("use a number from 1 to 3600")
}

/// Fractions of a second are kept: at speed, two processes would otherwise be minutes apart.
fn origin(text: &str) -> Result<DateTime<Utc>, String> {
    let now = Utc::now();
    let origin = text
        .parse()
        .or_else(|_| crate::times::parse(text, now.into()).map(|time| time.utc()))?;
    if (now - origin).abs().num_days() > 30 {
        Err("use a time within 30 days of now".into())
    } else {
        Ok(origin)
    }
}
