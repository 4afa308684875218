//! A month's bill for the managed servers, by group, day, type or cause.

mod ledger;
mod month;
mod same_days;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use tidemark_engine::fleet::cost::{self, MINUTES_A_MONTH};
use tidemark_events::{GroupName, Money, ServerId, Span, Time};
use tidemark_store::Log;
use utoipa::ToSchema;

use crate::audit::{self, Unanswered};
use crate::clock::ClockSteps;
use crate::replay;
use crate::words::{counted, list, no_such_group};
use ledger::{Account, Hour, Ledger};
pub use month::Month;
use same_days::Overlap;
pub use same_days::SameDays;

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
    /// The month's start, or that of the group's log.
    #[schema(value_type = String)]
    pub since: Time,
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
    /// Null where the log has none of the days that it would be compared on.
    pub month_before: Option<f64>,
    /// Set where only a part of this month can be compared. `month_before` is then of those days.
    pub same_days: Option<SameDays>,
    /// Why the months are compared only in part, or not at all.
    pub comparison_note: Option<String>,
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
    /// The part of `cost` that `month_before` stands against. Null where that is all of it.
    pub same_days: Option<f64>,
}

/// As many managed servers as each group had at its peak, throughout. Each is of the type that the
/// group got when it first grew that far.
#[derive(Debug, Serialize, ToSchema)]
pub struct ConstantFleet {
    pub servers: u32,
    /// How many of each.
    pub types: BTreeMap<String, u32>,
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

/// The hours that began in a stretch of a month.
#[derive(Default)]
struct Bill {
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
    let until = month.last_second().min(audit::end(log)?);
    let ledger = match month.start() <= until {
        true => read(log, question.group.as_ref(), month)?,
        false => Ledger::default(),
    };
    let bill = Bill::of(&ledger, month.start(), until, by);
    if !ledger.has_events && bill.total.hours == 0 {
        let first = log.read(1)?.first().map(|it| it.at).unwrap_or_default();
        return Err(Unanswered::NotInLog(format!(
            "the log has no events in {month}; it runs from {} to {}",
            Month::of(first),
            Month::of(now.at)
        )));
    }
    let earlier = read(log, question.group.as_ref(), month.before())?;
    let overlap = Overlap::of(month, until, earlier.since());
    let before = overlap
        .before
        .map(|(from, to)| Bill::of(&earlier, from, to, by));
    let part = overlap
        .part
        .map(|(from, to)| Bill::of(&ledger, from, to, by));
    let has_rows_before = by != By::Day;
    Ok(Cost {
        month,
        since: ledger.since().unwrap_or(month.start()),
        until,
        by,
        currency: currency(&ledger)?,
        total: bill.total.cost(),
        known_total: bill.total.known.to_f64(),
        hours: bill.total.hours,
        unserved_hours: bill.total.unserved_hours(),
        free_hours: bill.total.free_hours,
        is_running: until < month.last_second(),
        month_before: before.as_ref().and_then(|it| it.total.cost()),
        same_days: overlap.part.map(|(from, until)| SameDays {
            from,
            until,
            cost: part.as_ref().and_then(|it| it.total.cost()),
        }),
        comparison_note: overlap.note,
        rows: bill.rows(
            before.as_ref().filter(|_| has_rows_before),
            part.as_ref().filter(|_| has_rows_before),
        ),
        constant_fleet: ConstantFleet::of(&ledger, until),
    })
}

impl Cost {
    /// What the figures of the month before are of.
    pub fn compared_with(&self) -> String {
        match &self.same_days {
            Some(days) => days.in_month(self.month.before()),
            None if self.is_running => format!("{}, same days", self.month.before()),
            None => self.month.before().to_string(),
        }
    }

    /// The stretch that its own figures are of, such as "until 2026-11-20 08:15 UTC".
    pub fn period(&self) -> String {
        let until = format!("until {} UTC", self.until.minute());
        match self.since > self.month.start() {
            true => format!(
                "from {}, when the log's figures begin, {until}",
                self.since.minute()
            ),
            false => until,
        }
    }
}

impl Bill {
    fn of(ledger: &Ledger, from: Time, until: Time, by: By) -> Self {
        let mut bill = Self::default();
        for account in ledger.accounts.values() {
            for hour in account.hours(from, until) {
                let name = match by {
                    By::Group => account.group.to_string(),
                    By::Day => hour.start.utc().date_naive().to_string(),
                    By::Type => account.server_type.clone(),
                    By::Cause => <&str>::from(hour.cause).into(),
                };
                bill.total.add(account, &hour);
                bill.rows.entry(name).or_default().add(account, &hour);
            }
        }
        bill
    }

    /// What only the month before had is a row too, since it explains a difference.
    fn rows(&self, before: Option<&Bill>, part: Option<&Bill>) -> Vec<Row> {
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
                same_days: part.and_then(|it| sum_in(it).cost()),
            }
        };
        names.into_iter().map(row).collect()
    }
}

impl ConstantFleet {
    fn of(ledger: &Ledger, until: Time) -> Self {
        let (mut types, mut sum) = (BTreeMap::<String, u32>::new(), Sum::default());
        for (group, peak) in &ledger.peaks {
            let hours = cost::hours_between(peak.since, peak.since, until);
            let account = |id: &ServerId| ledger.accounts.get(&(group.clone(), *id));
            for account in peak.servers.iter().filter_map(account) {
                let bill = cost::bill(account.prices.iter().copied(), hours, MINUTES_A_MONTH);
                sum.known = sum.known.plus(bill);
                sum.lacks_a_price |= !account.is_priced;
                *types.entry(account.server_type.clone()).or_default() += 1;
            }
        }
        Self {
            servers: types.values().sum(),
            types,
            cost: sum.cost(),
        }
    }

    /// Such as "3 managed servers (1 cpx22 and 2 cx23)".
    pub fn in_words(&self) -> String {
        let servers = counted(self.servers, "managed server");
        let each = self
            .types
            .iter()
            .map(|(name, count)| format!("{count} {name}"));
        match self.types.len() {
            0 => servers,
            _ => format!("{servers} ({})", list(each, "and")),
        }
    }
}

fn currency(ledger: &Ledger) -> Result<Option<String>, Unanswered> {
    let all: BTreeSet<&String> = ledger.currencies.values().collect();
    if all.len() > 1 {
        return Err(Unanswered::NotInLog(format!(
            "the groups are billed in {}, which do not add up; name one group",
            list(all, "and")
        )));
    }
    Ok(all.first().map(|it| (*it).clone()))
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
