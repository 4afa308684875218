//! Models of other autoscalers, written from their documented rules, and the figures that score
//! `auto` against them. They are not the real programs.

use serde_json::json;

use crate::bill::{self, Lifetime};
use crate::trace::Trace;
use crate::{Model, SETTLING_MINUTES, Score, Workload, constant, parallel};

pub const PEAK_SERVERS: f64 = 20.0;
/// A setting that is overloaded more often than this is out of the race.
pub const ALLOWED_PERCENT: f64 = 0.1;
const SIZES: (usize, usize) = (2, 60);
const WINDOWS_IN_MINUTES: [usize; 4] = [5, 15, 30, 60];

/// One trace's line of the table. Bills are in hours' worth.
pub struct Quality {
    pub fixed: f64,
    /// Each at its cheapest setting within the allowance, if it has one.
    pub hpa: Option<f64>,
    pub nomad: Option<f64>,
    pub balanced: Score,
    pub auto: Score,
}

#[derive(Clone, Copy)]
enum Peer {
    Hpa,
    Nomad,
}

#[derive(Clone, Copy)]
struct Setting {
    peer: Peer,
    target: f64,
    window_minutes: usize,
    boot_minutes: usize,
}

impl Quality {
    /// `None` for a trace of no more than a day.
    pub fn of(trace: &Trace, boot_minutes: u32) -> Option<Self> {
        let demand = trace.demand(PEAK_SERVERS);
        let scored = demand.get(SETTLING_MINUTES..).filter(|it| !it.is_empty())?;
        let allowed = (scored.len() as f64 * ALLOWED_PERCENT / 100.0) as usize;
        let bill = |servers: &[Lifetime]| {
            bill::of(
                servers,
                &[bill::an_hours_worth()],
                SETTLING_MINUTES..demand.len(),
            )
        };
        let cheapest = |peer| {
            let bills = parallel::map(&settings(peer, boot_minutes), |it| {
                Some(bill(&it.follow(&demand, allowed)?))
            });
            bills.into_iter().flatten().reduce(f64::min)
        };
        let run = |keys: serde_json::Value| {
            let model = Model {
                boot_minutes,
                ..Model::standard(&keys.into()).ok()?
            };
            Some(
                model
                    .run(&Workload::of_trace(trace, PEAK_SERVERS, &model.settings))
                    .scored(),
            )
        };
        Some(Self {
            fixed: bill(&constant::lifetimes(constant::smallest(
                scored.iter().copied(),
                allowed,
                SIZES.0 as u32,
            ))),
            hpa: cheapest(Peer::Hpa),
            nomad: cheapest(Peer::Nomad),
            balanced: run(json!({}))?,
            auto: run(json!({ "preset": "auto", "auto": { "limit": 100 }, "cost_guard": "off" }))?,
        })
    }

    /// `auto`'s bill over that of the cheapest peer.
    pub fn score(&self) -> f64 {
        let others = [self.hpa, self.nomad].into_iter().flatten();
        self.auto.bill / others.fold(self.fixed, f64::min)
    }
}

fn settings(peer: Peer, boot_minutes: u32) -> Vec<Setting> {
    let mut all = Vec::new();
    for window_minutes in WINDOWS_IN_MINUTES {
        for percent in 20..=95 {
            all.push(Setting {
                peer,
                target: f64::from(percent) / 100.0,
                window_minutes,
                boot_minutes: boot_minutes as usize,
            });
        }
    }
    all
}

impl Setting {
    /// The peers read requests, and delete their newest server at once. `None` as soon as more
    /// minutes are overloaded than are `allowed`.
    fn follow(self, demand: &[f64], mut allowed: usize) -> Option<Vec<Lifetime>> {
        let (mut living, mut ended) = (vec![0; SIZES.0], Vec::new());
        let (mut wishes, mut rests_until, mut serving) = (vec![0; self.window_minutes], 0, SIZES.0);
        for minute in 1..demand.len() {
            let (size, load) = (living.len(), demand[minute - 1]);
            let ratio = load / serving as f64 / self.target;
            let wanted = match self.peer {
                Peer::Hpa => {
                    let is_near = (ratio - 1.0).abs() <= 0.1;
                    let wish = if is_near {
                        size
                    } else {
                        (load / self.target).ceil() as usize
                    };
                    wishes[minute % self.window_minutes] = wish;
                    wish.max(wishes.iter().copied().fold(0, usize::max).min(size))
                }
                Peer::Nomad if minute >= rests_until && (ratio - 1.0).abs() > 0.01 => {
                    (size as f64 * ratio).ceil() as usize
                }
                Peer::Nomad => size,
            };
            let wanted = wanted.clamp(SIZES.0, SIZES.1);
            if wanted != size {
                rests_until = minute + self.window_minutes;
            }
            ended.extend(living.drain(wanted.min(size)..).map(|created| Lifetime {
                created,
                deleted: Some(minute),
            }));
            living.resize(wanted, minute);
            serving = living
                .iter()
                .filter(|at| **at == 0 || **at + self.boot_minutes <= minute)
                .count();
            if minute >= SETTLING_MINUTES && demand[minute] > serving as f64 {
                allowed = allowed.checked_sub(1)?;
            }
        }
        ended.extend(living.into_iter().map(|created| Lifetime {
            created,
            deleted: None,
        }));
        Some(ended)
    }
}
