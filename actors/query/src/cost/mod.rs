//! A month's bill for the managed servers, by group, day, type or cause.

mod ledger;
mod month;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use tidemark_engine::fleet::cost::{self, MINUTES_A_MONTH};
use tidemark_events::{GroupName, Money, Span, Time};
use tidemark_store::Log;
use utoipa::ToSchema;

use crate::audit::{self, Unanswered};
use crate::clock::ClockSteps;
use crate::replay;
use crate::words::{list, no_such_group};
use ledger::{Account, Hour, Ledger};
pub use month::Month;

#[derive(
    Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum By {
    Group,
    Day,
    Type,
    Cause,
}

pub struct Question {
    /// `None` for all.
    pub group: Option<GroupName>,
    /// `None` for that of the newest event.
    pub month: Option<Month>,
    /// `None` is by cause for one group, and else by group.
    pub by: Option<By>,
}

/// Sums are at list price, net. One that lacks a price is null.
#[derive(Debug, Serialize, ToSchema)]
pub struct Cost {
    #[schema(value_type = String)]
    pub month: Month,
    /// The month's end, or the log's.
    #[schema(value_type = String)]
    pub until: Time,
    pub by: By,
    pub currency: Option<String>,
    pub total: Option<f64>,
    /// Without the prices that Hetzner did not give. The monthly ceiling goes by this.
    pub known_total: f64,
    pub hours: u32,
    pub unserved_hours: f64,
    /// Those that cost nothing, since their server had reached its monthly price.
    pub free_hours: u32,
    /// While the month runs, it is compared with as much of the month before.
    pub is_running: bool,
    pub month_before: Option<f64>,
    pub rows: Vec<Row>,
    pub constant_fleet: ConstantFleet,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Row {
    pub name: String,
    pub cost: Option<f64>,
    pub hours: u32,
    /// Paid for, but spent booting, unhealthy, draining or already deleted.
    pub unserved_hours: f64,
    /// Null by day, and where the log has no such month.
    pub month_before: Option<f64>,
}

/// As many managed servers as each group had at its peak, throughout.
#[derive(Debug, Serialize, ToSchema)]
pub struct ConstantFleet {
    pub servers: u32,
    pub cost: Option<f64>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    known: Money,
    lacks_a_price: bool,
    hours: u32,
    free_hours: u32,
    unserved_seconds: u64,
}

impl Sum {
    fn add(&mut self, account: &Account, hour: &Hour) {
        self.known = self.known.plus(hour.cost);
        self.lacks_a_price |= !account.is_priced;
        self.hours += 1;
        self.free_hours += u32::from(account.is_priced && hour.cost == Money::default());
        self.unserved_seconds += u64::from(hour.unserved.0);
    }

    fn cost(&self) -> Option<f64> {
        (!self.lacks_a_price).then(|| self.known.to_f64())
    }

    fn unserved_hours(&self) -> f64 {
        (self.unserved_seconds as f64 / 36.0).round() / 100.0
    }
}

struct Bill {
    ledger: Ledger,
    until: Time,
    total: Sum,
    rows: BTreeMap<String, Sum>,
}

pub fn of(log: &dyn Log, question: &Question) -> Result<Cost, Unanswered> {
    let now = replay::state(log, None)?;
    if let Some(name) = &question.group
        && !now.groups.contains_key(name)
        && !now.forgotten_groups.contains(name)
    {
        return Err(Unanswered::NotInLog(no_such_group(name, now.groups.keys())));
    }
    let month = question.month.unwrap_or(Month::of(now.at));
    let by = question.by.unwrap_or(if question.group.is_some() {
        By::Cause
    } else {
        By::Group
    });
    let Some(bill) = Bill::of(log, question.group.as_ref(), month, audit::end(log)?, by)? else {
        let first = log.read(1)?.first().map(|it| it.at).unwrap_or_default();
        return Err(Unanswered::NotInLog(format!(
            "the log has no events in {month}; it runs from {} to {}",
            Month::of(first),
            Month::of(now.at)
        )));
    };
    let is_running = bill.until < month.last_second();
    let as_far = match is_running {
        true => month.before().start() + bill.until.since(month.start()),
        false => bill.until,
    };
    let before = Bill::of(log, question.group.as_ref(), month.before(), as_far, by)?;
    Ok(Cost {
        month,
        until: bill.until,
        by,
        currency: bill.currency()?,
        total: bill.total.cost(),
        known_total: bill.total.known.to_f64(),
        hours: bill.total.hours,
        unserved_hours: bill.total.unserved_hours(),
        free_hours: bill.total.free_hours,
        is_running,
        month_before: before.as_ref().and_then(|it| it.total.cost()),
        rows: bill.rows(before.as_ref().filter(|_| by != By::Day)),
        constant_fleet: bill.constant_fleet(),
    })
}

impl Cost {
    /// What the figures of the month before are of.
    pub fn compared_with(&self) -> String {
        let days = if self.is_running { ", same days" } else { "" };
        format!("{}{days}", self.month.before())
    }
}

impl Bill {
    /// `None` for a month in which nothing was logged, and no server is known to have run.
    fn of(
        log: &dyn Log,
        group: Option<&GroupName>,
        month: Month,
        until: Time,
        by: By,
    ) -> Result<Option<Self>, Unanswered> {
        let until = month.last_second().min(until);
        if until < month.start() {
            return Ok(None);
        }
        let ledger = read(log, group, month)?;
        let (mut total, mut rows) = (Sum::default(), BTreeMap::<String, Sum>::new());
        for account in ledger.accounts.values() {
            for hour in account.hours(month.start(), until) {
                let name = match by {
                    By::Group => account.group.to_string(),
                    By::Day => hour.start.utc().date_naive().to_string(),
                    By::Type => account.server_type.clone(),
                    By::Cause => <&str>::from(hour.cause).into(),
                };
                total.add(account, &hour);
                rows.entry(name).or_default().add(account, &hour);
            }
        }
        Ok((ledger.has_events || total.hours > 0).then_some(Self {
            ledger,
            until,
            total,
            rows,
        }))
    }

    fn currency(&self) -> Result<Option<String>, Unanswered> {
        let all: BTreeSet<&String> = self.ledger.currencies.values().collect();
        if all.len() > 1 {
            return Err(Unanswered::NotInLog(format!(
                "the groups are billed in {}, which do not add up; name one group",
                list(all, "and")
            )));
        }
        Ok(all.first().map(|it| (*it).clone()))
    }

    /// What only the month before had is a row too, since it explains a difference.
    fn rows(&self, before: Option<&Bill>) -> Vec<Row> {
        let names: BTreeSet<&String> = self
            .rows
            .keys()
            .chain(before.iter().flat_map(|it| it.rows.keys()))
            .collect();
        let row = |name: &String| {
            let sum_in = |bill: &Bill| bill.rows.get(name).copied().unwrap_or_default();
            let sum = sum_in(self);
            Row {
                name: name.clone(),
                cost: sum.cost(),
                hours: sum.hours,
                unserved_hours: sum.unserved_hours(),
                month_before: before.and_then(|it| sum_in(it).cost()),
            }
        };
        names.into_iter().map(row).collect()
    }

    /// Each group's at the prices of its newest server.
    fn constant_fleet(&self) -> ConstantFleet {
        let (mut servers, mut sum) = (0, Sum::default());
        for (group, (peak, since)) in &self.ledger.peaks {
            let accounts = self
                .ledger
                .accounts
                .values()
                .filter(|it| it.group == *group);
            let Some(newest) = accounts.max_by_key(|it| it.created) else {
                continue;
            };
            let hours = cost::hours_between(*since, *since, self.until);
            servers += peak;
            sum.known = sum.known.plus(
                cost::bill(newest.prices.iter().copied(), hours, MINUTES_A_MONTH).times(*peak),
            );
            sum.lacks_a_price |= !newest.is_priced;
        }
        ConstantFleet {
            servers,
            cost: sum.cost(),
        }
    }
}

fn read(log: &dyn Log, group: Option<&GroupName>, month: Month) -> Result<Ledger, Unanswered> {
    let is_wanted = |name: &GroupName| group.is_none_or(|it| it == name);
    let steps = ClockSteps::of(log)?;
    let mut state = replay::state_at(log, steps.position(month.start() - Span(1)))?;
    let (mut ledger, end) = (
        Ledger::open(&state, month.start(), is_wanted),
        steps.position(month.last_second()),
    );
    replay::scan(log, state.seq + 1, |commit| {
        if end.is_before(commit) {
            return ControlFlow::Break(());
        }
        ledger.has_events = true;
        let name = commit.group.as_ref().filter(|it| is_wanted(it));
        if let Some(before) = name.and_then(|it| state.groups.get(it)) {
            ledger.close(before, commit);
        }
        state.apply(commit);
        if let Some(after) = name.and_then(|it| state.groups.get(it)) {
            ledger.follow(after, commit.at);
        }
        ControlFlow::Continue(())
    })?;
    Ok(ledger)
}
