//! Ways to turn a forecast into a fleet. Each plan is simulated on the group's own load, as a
//! shadow fleet, and the plan that would have done best is followed.

use serde::{Deserialize, Serialize};
use tidemark_events::Headroom;

const KINDS: [Headroom; 5] = [
    Headroom::PastErrorsByNoise,
    Headroom::PastErrors,
    Headroom::ShareOfForecast,
    Headroom::ShareOfLastHour,
    Headroom::ConstantFleet,
];
const SIZES: usize = 28;
/// How much of its kind's unit each size adds. Each step is a quarter larger than the one before.
const STEPS: [f64; SIZES] = {
    let (mut steps, mut size) = ([0.0; SIZES], 1);
    while size < SIZES {
        steps[size] = steps[size - 1] * 1.25 + 0.05;
        size += 1;
    }
    steps
};
/// Headroom stops at this multiple of the highest load of the last weeks.
const ABOVE_THE_PEAK: f64 = 1.2;

/// A shadow's server stays for this block and the next, as a real server stays for its paid hour.
const BLOCK_MINUTES: u32 = 20;
const REMEMBERED_MINUTES: f64 = 10.0 * 1440.0;
/// Using up the allowance adds this share to a plan's cost. Twice the overload adds four times it.
const COST_OF_THE_ALLOWANCE: f64 = 0.05;

const DEBT_MINUTES: f64 = 3.0 * 1440.0;
/// The range of the debt, in daily allowances.
const DEBT_RANGE: (f64, f64) = (-2.0, 20.0);
const DEBT_FELT: f64 = 0.4;

/// What is known when servers have to be asked for, in servers' worth.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Outlook {
    pub load: f64,
    pub expected: f64,
    /// The forecast's mean error.
    pub noise: f64,
    pub hourly_mean: f64,
    pub peak: f64,
}

/// What the group's settings ask.
#[derive(Clone, Copy)]
pub(super) struct Aim {
    /// What one server carries at the limit.
    pub capacity: f64,
    /// The share of minutes in which the load may exceed the limit.
    pub allowance: f64,
    pub fewest_servers: f64,
    pub most_servers: f64,
    pub lead_minutes: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Plans {
    shadows: [Shadows; KINDS.len()],
    minutes: f64,
    minutes_into_the_block: u32,
    /// The group's real minutes over the limit, less the allowance. Negative if some of the
    /// allowance went unused.
    debt: f64,
    /// The kind and size of the plan that is followed.
    followed: (usize, usize),
}

/// The fleets that one kind of plan would have had, for each size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Shadows {
    this_block: [f64; SIZES],
    last_block: [f64; SIZES],
    server_blocks: [f64; SIZES],
    overloaded_minutes: [f64; SIZES],
}

impl Outlook {
    /// The load that each size of a kind provides for.
    fn plans(&self, kind: Headroom, aim: &Aim) -> [f64; SIZES] {
        let above = |base: f64, unit: f64| STEPS.map(|step| base + step * unit);
        let (plans, least) = match kind {
            Headroom::PastErrors => (above(self.expected, 0.3), self.load),
            Headroom::ShareOfForecast => {
                (above(self.expected, 0.04 * self.expected + 0.01), self.load)
            }
            Headroom::ShareOfLastHour => (
                above(self.hourly_mean, 0.04 * self.hourly_mean + 0.01),
                self.load.max(self.expected),
            ),
            Headroom::ConstantFleet => (self.constant_fleets(aim), self.load.max(self.expected)),
            _ => (above(self.expected, self.noise), self.load),
        };
        let most = (ABOVE_THE_PEAK * self.peak + 0.5).max(self.expected);
        plans.map(|plan| lesser(greater(plan, least), most))
    }

    /// Whole fleets up to a tenth above the peak, each half a server short of full.
    fn constant_fleets(&self, aim: &Aim) -> [f64; SIZES] {
        let unit = 1.1 * self.peak / aim.capacity / SIZES as f64;
        std::array::from_fn(|size| {
            (f64::from((unit * (size + 1) as f64) as i32) + 0.5) * aim.capacity
        })
    }
}

/// `greater` and `lesser` compile to one instruction, while `max` and `min` also check for NaN.
fn greater(one: f64, other: f64) -> f64 {
    if one > other { one } else { other }
}

fn lesser(one: f64, other: f64) -> f64 {
    if one < other { one } else { other }
}

impl Shadows {
    /// Adds half a server to each plan, the average cost of rounding up. A near miss counts as part
    /// of an overloaded minute, since real overloads are too rare to tell plans apart.
    fn note(&mut self, plans: &[f64; SIZES], load: f64, noise: f64, aim: &Aim) {
        let (fewest, most) = (
            aim.fewest_servers * aim.capacity,
            aim.most_servers * aim.capacity,
        );
        let sharpness = 1.0 / (aim.capacity + 1.5 * noise);
        let may_overload = if load > fewest { 1.0 } else { 0.0 };
        for (size, plan) in plans.iter().enumerate() {
            let fleet = lesser(greater(plan + aim.capacity / 2.0, fewest), most);
            self.this_block[size] = greater(self.this_block[size], fleet);
            let held = greater(self.this_block[size], self.last_block[size]);
            self.overloaded_minutes[size] +=
                lesser(greater((load - held) * sharpness + 0.5, 0.0), may_overload);
        }
    }

    fn end_block(&mut self, kept: f64) {
        for size in 0..SIZES {
            let held = greater(self.this_block[size], self.last_block[size]);
            self.server_blocks[size] = self.server_blocks[size] * kept + held;
            self.overloaded_minutes[size] *= kept;
        }
        self.last_block = std::mem::take(&mut self.this_block);
    }
}

impl Plans {
    /// The load that the followed plan provides for, and its kind.
    pub fn provision(&self, outlook: &Outlook, aim: &Aim) -> (f64, Headroom) {
        let (kind, size) = self.followed;
        (outlook.plans(KINDS[kind], aim)[size], KINDS[kind])
    }

    /// The share of the remembered minutes in which the followed plan would have been overloaded.
    pub fn overloaded_share(&self) -> f64 {
        let (kind, size) = self.followed;
        self.shadows[kind].overloaded_minutes[size] / self.minutes.max(1.0)
    }

    /// Compares a minute's load with what each plan had provided for it.
    pub fn note(&mut self, outlook: &Outlook, load: f64, aim: &Aim) {
        for (shadows, kind) in self.shadows.iter_mut().zip(KINDS) {
            shadows.note(&outlook.plans(kind, aim), load, outlook.noise, aim);
        }
        self.minutes += 1.0;
        self.minutes_into_the_block = (self.minutes_into_the_block + 1) % BLOCK_MINUTES;
        if self.minutes_into_the_block == 0 {
            let kept = 1.0 - f64::from(BLOCK_MINUTES) / REMEMBERED_MINUTES;
            self.minutes *= kept;
            self.shadows.iter_mut().for_each(|it| it.end_block(kept));
            self.choose(aim);
        }
    }

    /// Records whether the real group was over the limit, which the shadows only approximate.
    pub fn note_outcome(&mut self, was_over_the_limit: bool, aim: &Aim) {
        let a_day = 1440.0 * aim.allowance;
        let debt = self.debt + f64::from(u8::from(was_over_the_limit)) - aim.allowance;
        self.debt =
            debt.clamp(DEBT_RANGE.0 * a_day, DEBT_RANGE.1 * a_day) * (1.0 - 1.0 / DEBT_MINUTES);
        if was_over_the_limit {
            self.choose(aim);
        }
    }

    fn choose(&mut self, aim: &Aim) {
        let (tolerated, mut lowest) = (self.tolerated_minutes(aim), f64::MAX);
        for (kind, shadows) in self.shadows.iter().enumerate() {
            for size in 0..SIZES {
                let used = shadows.overloaded_minutes[size] / tolerated;
                let cost =
                    shadows.server_blocks[size] * (1.0 + COST_OF_THE_ALLOWANCE * used * used);
                if cost < lowest {
                    (lowest, self.followed) = (cost, (kind, size));
                }
            }
        }
    }

    fn tolerated_minutes(&self, aim: &Aim) -> f64 {
        let felt = DEBT_FELT * self.debt / (1440.0 * aim.allowance);
        let correction = if felt > 0.0 {
            1.0 / (1.0 + felt)
        } else {
            1.0 - felt
        };
        // Tolerate one sudden rise: it is missed until a server has booted, and must not set the
        // headroom for days.
        let one_surprise = f64::from(aim.lead_minutes) * (aim.allowance * 1000.0).min(1.0);
        (self.minutes * aim.allowance * correction).max(one_surprise)
    }
}
