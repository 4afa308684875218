//! One synchronous loop over the real engine, and all that is computed with it.

pub mod baselines;
mod figures;
mod fleet;
pub mod outlook;
pub mod report;
pub mod tune;
mod workload;

use serde_json::json;
use tidemark_engine::Group;
use tidemark_engine::settings::{change, resolve};
use tidemark_events::{Balancer, Keys, Minute, Price, Problem, Settings};

pub use figures::{Figures, Row, Run};
use fleet::Fleet;
pub use workload::Workload;

/// The benchmark's model gives a policy this long to settle.
pub const SETTLING_MINUTES: usize = 1440;
pub const USUAL_BOOT_MINUTES: u32 = 2;

/// A group, and the simplified cloud that it runs in.
#[derive(Clone, Debug)]
pub struct Model {
    pub settings: Settings,
    /// They serve throughout.
    pub own: u32,
    pub boot_minutes: u32,
    /// Of one server, and of its address.
    pub prices: Vec<Price>,
    pub counts_requests: bool,
    pub max_targets: Option<u32>,
}

impl Model {
    /// The benchmark's model, with some keys changed.
    pub fn standard(patch: &Keys) -> Result<Self, Vec<Problem>> {
        let base = json!({ "load_balancer": "simulated", "min": 2, "max": 60, "warm_up": "0s" });
        let keys = change::patched(&base.into(), patch);
        let settings = resolve(&keys, &["simulated".into()], None)?;
        let (own, counts_requests) = (settings.min, settings.load_balancer.is_some());
        Ok(Self {
            settings,
            own,
            boot_minutes: USUAL_BOOT_MINUTES,
            prices: Vec::new(),
            counts_requests,
            max_targets: None,
        })
    }

    pub fn of(group: &Group) -> Self {
        let loaded_servers = group.loaded_servers();
        let is_seed = |name: &str| {
            group
                .cloud
                .seed
                .as_ref()
                .is_some_and(|seed| seed.name == name)
        };
        let typical = loaded_servers
            .iter()
            .find(|info| is_seed(&info.name))
            .or(loaded_servers.first());
        Self {
            settings: group.settings().clone(),
            own: group
                .members
                .iter()
                .filter(|member| member.managed.is_none() && member.is_running())
                .count() as u32,
            boot_minutes: USUAL_BOOT_MINUTES,
            prices: typical
                .map(|info| group.prices_of(info).collect())
                .unwrap_or_default(),
            counts_requests: group.counts_requests(),
            max_targets: group.cloud.balancer.as_ref().and_then(Balancer::room),
        }
    }

    /// Of a server that exists for so many of a run's minutes. One that outlives the run is priced like one of the user's.
    fn cost(&self, minutes: usize, of: usize) -> f64 {
        let hours = minutes.div_ceil(60) as f64;
        let billed = |price: &Price| {
            (price.hourly.to_f64() * hours).min(price.monthly.to_f64() * (hours / 720.0).max(1.0))
        };
        if minutes < of {
            self.prices.iter().map(billed).sum()
        } else {
            steady_cost(&self.prices, minutes)
        }
    }

    /// A decision sees the minutes up to its own, and takes effect at the start of the next.
    pub fn run(&self, workload: &Workload) -> Run {
        let mut run = Run {
            start: workload.start,
            rows: Vec::with_capacity(workload.demand.len()),
            cost: 0.0,
        };
        let Some(mut fleet) = Fleet::new(self, workload) else {
            return run;
        };
        for (index, demand) in workload.demand.iter().enumerate() {
            let minute: Minute = workload.start + index as u32;
            fleet.carry_out(minute);
            let row = Row {
                demand: *demand,
                ..fleet.row(minute)
            };
            fleet.observe(minute, workload.readings(index, row.serving, minute));
            let (added, removed) = fleet.decide(minute);
            let is_over_threshold = workload.is_past_a_threshold(fleet.group(), index, row.serving);
            run.rows.push(Row {
                added,
                removed,
                is_over_threshold,
                ..row
            });
        }
        run.cost = fleet
            .lives(workload.start + run.rows.len() as u32)
            .map(|minutes| self.cost(minutes, run.rows.len()))
            .sum();
        run
    }
}

/// What a server that runs all the time costs in these minutes, with its monthly price spread over 30 days.
pub fn steady_cost(prices: &[Price], minutes: usize) -> f64 {
    let hourly = |price: &Price| price.hourly.to_f64().min(price.monthly.to_f64() / 720.0);
    prices.iter().map(hourly).sum::<f64>() * minutes as f64 / 60.0
}
