//! Models of other autoscalers, written from their documented rules, and the table that scores
//! `auto`. They are not the real programs.

use serde_json::json;

use super::{Figures, Model, Row, Run, USUAL_BOOT_MINUTES, Workload};
use crate::parallel;
use crate::trace::Trace;

pub const PEAK_SERVERS: f64 = 20.0;
/// A setting that is overloaded more often than this is out of the race.
pub const ALLOWED_PERCENT: f64 = 0.1;
const SIZES: (u32, u32) = (2, 60);
const WINDOW_MINUTES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Peer {
    Fixed,
    Hpa,
    Nomad,
    Target,
}

/// One trace's line of the table.
pub struct Quality {
    /// Each peer's cheapest setting within the allowance, if it has one.
    pub peers: [(Peer, Option<u32>); 4],
    pub balanced: Figures,
    pub auto: Figures,
}

impl Quality {
    pub fn of(trace: &Trace) -> Option<Self> {
        let run = |keys: serde_json::Value| {
            let model = Model::standard(&keys.into()).ok()?;
            Some(
                model
                    .run(&Workload::of_trace(trace, PEAK_SERVERS, &model.settings))
                    .scored(),
            )
        };
        let (demand, percents) = (trace.demand(PEAK_SERVERS), (20..=95).collect::<Vec<u32>>());
        let cheapest = |peer| {
            // A fixed fleet has no target to sweep.
            let percents = if peer == Peer::Fixed {
                &percents[..1]
            } else {
                &percents
            };
            let each = parallel::map(percents, |percent| match peer {
                Peer::Target => run(
                    json!({ "preset": "target", "target": { "metric": "requests", "value": percent * 5 } }),
                ),
                _ => Some(
                    Run {
                        start: trace.start,
                        rows: follow(peer, &demand, f64::from(*percent) / 100.0),
                        cost: 0.0,
                    }
                    .scored(),
                ),
            });
            let allowed = each
                .into_iter()
                .flatten()
                .filter(|it| it.overloaded_percent() <= ALLOWED_PERCENT);
            (peer, allowed.map(|it| it.billed_hours).min())
        };
        Some(Self {
            peers: [Peer::Fixed, Peer::Hpa, Peer::Nomad, Peer::Target].map(cheapest),
            balanced: run(json!({}))?,
            auto: run(json!({ "preset": "auto", "auto": { "limit": 100 }, "cost_guard": "off" }))?,
        })
    }

    /// `auto`'s hours over those of the cheapest peer, or over `elsewhere` if that is lower.
    pub fn score(&self, elsewhere: Option<u32>) -> f64 {
        let cheapest = self
            .peers
            .iter()
            .filter_map(|(_, hours)| *hours)
            .chain(elsewhere)
            .min();
        f64::from(self.auto.billed_hours) / cheapest.map_or(f64::NAN, f64::from)
    }
}

/// These peers delete the newest server at once.
fn follow(peer: Peer, demand: &[f64], target: f64) -> Vec<Row> {
    let mut created = vec![
        0;
        if peer == Peer::Fixed {
            PEAK_SERVERS as usize
        } else {
            SIZES.0 as usize
        }
    ];
    let (mut rows, mut wishes, mut rests_until) = (Vec::<Row>::new(), [0; WINDOW_MINUTES], 0);
    for (minute, now) in demand.iter().enumerate() {
        let size = created.len() as u32;
        let last = rows
            .last()
            .and_then(|row| Some((row.demand?, row.demand? / f64::from(row.serving) / target)));
        let wanted = match (peer, last) {
            (Peer::Hpa, Some((load, ratio))) => {
                let wish = if (ratio - 1.0).abs() <= 0.1 {
                    size
                } else {
                    (load / target).ceil() as u32
                };
                wishes[minute % WINDOW_MINUTES] = wish;
                wish.max(wishes.into_iter().fold(0, u32::max).min(size))
            }
            (Peer::Nomad, Some((_, ratio)))
                if minute >= rests_until && (ratio - 1.0).abs() > 0.01 =>
            {
                (f64::from(size) * ratio).ceil() as u32
            }
            _ => size,
        };
        created.resize(wanted.clamp(SIZES.0, SIZES.1) as usize, minute);
        if created.len() as u32 != size {
            rests_until = minute + WINDOW_MINUTES;
        }
        let count =
            |is_so: &dyn Fn(usize) -> bool| created.iter().filter(|at| is_so(**at)).count() as u32;
        rows.push(Row {
            demand: Some(*now),
            serving: count(&|at| at == 0 || at + USUAL_BOOT_MINUTES as usize <= minute),
            hours_started: count(&|at| (minute - at) % 60 == 0),
            ..Row::default()
        });
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(peer: Peer, demand: &[f64]) -> Vec<u32> {
        follow(peer, demand, 0.5)
            .iter()
            .map(|row| row.serving)
            .collect()
    }

    #[test]
    fn the_hpa_grows_at_once_and_shrinks_after_five_minutes() {
        let demand = [1.0, 3.0, 3.0, 3.0, 3.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0];
        assert_eq!(sizes(Peer::Hpa, &demand), [2, 2, 2, 2, 6, 6, 6, 6, 6, 6, 2]);
    }

    #[test]
    fn nomad_rests_five_minutes_after_each_change() {
        let demand = [2.0, 4.0, 4.0, 4.0, 4.0, 4.0, 4.0, 4.0, 4.0];
        assert_eq!(sizes(Peer::Nomad, &demand), [2, 2, 2, 4, 4, 4, 4, 4, 8]);
    }
}
