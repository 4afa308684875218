//! A group in a simplified cloud, run over a load.

use crate::bill::Lifetime;
use serde_json::json;
use std::ops::Range;
use tidemark_engine::Group;
use tidemark_events::{Balancer, Keys, Minute, Mode, Problem, Settings};
use tidemark_settings::{IN_THE_FILE, change, resolve};

use crate::fleet::Fleet;
use crate::{Prices, Row, Run, Workload};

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
    pub prices: Prices,
    pub counts_requests: bool,
    pub max_targets: Option<u32>,
}

impl Model {
    /// The benchmark's model, with some keys changed.
    pub fn standard(patch: &Keys) -> Result<Self, Vec<Problem>> {
        let base = json!({ "load_balancer": "simulated", "min": 2, "max": 60, "warm_up": "0s" });
        let mut keys = change::patched(&base.into(), patch);
        if keys.0.get("preset") == Some(&json!("queue")) {
            let jobs = json!({ "jobs": { "command": IN_THE_FILE } });
            keys.0.entry("metrics").or_insert(jobs);
        }
        let settings = resolve(&keys, &["simulated".into()], None)?;
        let (own, counts_requests) = (settings.least_size(), settings.load_balancer.is_some());
        Ok(Self {
            settings,
            own,
            boot_minutes: USUAL_BOOT_MINUTES,
            prices: Prices::default(),
            counts_requests,
            max_targets: None,
        })
    }

    /// Under the settings in force.
    pub fn of(group: &Group) -> Self {
        Self::under(group, group.settings().clone())
    }

    pub fn under(group: &Group, settings: Settings) -> Self {
        Self {
            prices: Prices::of(group, &settings),
            settings,
            own: group
                .members()
                .iter()
                .filter(|member| member.is_own() && member.is_running())
                .count() as u32,
            boot_minutes: USUAL_BOOT_MINUTES,
            counts_requests: group.setup().counts_requests(),
            max_targets: group.setup().balancer.as_ref().and_then(Balancer::room),
        }
    }

    /// `servers` begins with its own ones. `None` where a price is not known.
    pub fn cost(&self, servers: &[Lifetime], minutes: Range<usize>) -> Option<f64> {
        self.prices.bill(servers, self.own, minutes)
    }

    /// For a comparison that calls it the current one.
    pub fn caveat_of_its_mode(&self) -> Option<String> {
        let mode = self.settings.mode;
        (mode != Mode::Live).then(|| {
            format!("The group's mode is {mode}, in which it adds and removes no server. Its settings are simulated as if it were live.")
        })
    }

    /// What a reader must know of the settings that the model treats in its own way.
    pub fn caveats(&self) -> Vec<String> {
        let settings = &self.settings;
        let all = [
            (
                settings.busy.is_some(),
                "The simulation ignores `busy`: no server has a job, so real servers may stay longer and cost more.",
            ),
            (
                settings.queue.is_some(),
                "The simulated queue keeps its recorded length, however many servers work it, and is read once a minute. A minute is overloaded if a job had no server.",
            ),
            (
                settings.ephemeral,
                "The simulation ignores `ephemeral` and `reuse`: no server switches itself off.",
            ),
            (
                settings.schedules.iter().any(|it| it.max.is_some()),
                "No minute of the off hours counts as overloaded.",
            ),
        ];
        all.into_iter()
            .filter(|it| it.0)
            .map(|it| it.1.into())
            .collect()
    }

    /// A decision sees the minutes up to its own, and takes effect at the start of the next.
    pub fn run(&self, workload: &Workload) -> Run {
        let mut run = Run {
            start: workload.start,
            rows: Vec::with_capacity(workload.demand.len()),
            servers: Vec::new(),
            cost: None,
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
            let is_off_hours = fleet.group().sizing.scheduled.off_hours.is_some();
            run.rows.push(Row {
                added,
                removed,
                is_over_threshold,
                is_off_hours,
                ..row
            });
        }
        run.servers = fleet.lifetimes();
        run.cost = self.cost(&run.servers, 0..run.rows.len());
        run
    }
}
