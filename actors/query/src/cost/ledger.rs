//! Every hour that a month's managed servers started, with what it cost and why it was bought.

use std::collections::BTreeMap;

use strum::IntoStaticStr;
use tidemark_engine::fleet::cost::{self, MINUTES_A_MONTH};
use tidemark_engine::server::FloorSource;
use tidemark_engine::{Group, Member, State};
use tidemark_events::{
    AddCause, Commit, Event, GroupName, Money, Price, ServerId, ServerInfo, Span, Time,
};

/// Why a server was added, or last taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Cause {
    Floor,
    Load,
    Schedule,
    Order,
    Healing,
    Renewal,
    Exchange,
    Drill,
    Adoption,
}

/// One server, as far as it falls into the month.
pub(super) struct Account {
    pub group: GroupName,
    pub server_type: String,
    pub created: Time,
    pub ended: Option<Time>,
    pub prices: Vec<Price>,
    /// Hetzner gave the price of the server, and of its address.
    pub is_priced: bool,
    causes: Vec<(Time, Cause)>,
    /// The last has no end while it serves.
    served: Vec<(Time, Option<Time>)>,
}

pub(super) struct Hour {
    pub start: Time,
    pub cause: Cause,
    pub cost: Money,
    pub unserved: Span,
}

/// The most managed servers that a group had as capacity.
pub(super) struct Peak {
    /// When the group was first seen in the month.
    pub since: Time,
    /// For each place, the server that first filled it. Its type was in stock when it was needed.
    pub servers: Vec<ServerId>,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub accounts: BTreeMap<(GroupName, ServerId), Account>,
    pub peaks: BTreeMap<GroupName, Peak>,
    pub currencies: BTreeMap<GroupName, String>,
    pub has_events: bool,
}

impl Ledger {
    /// `state` is that at the month's start.
    pub fn open(state: &State, start: Time, is_wanted: impl Fn(&GroupName) -> bool) -> Self {
        let mut ledger = Self::default();
        for group in state.groups.values().filter(|it| is_wanted(it.name())) {
            ledger.follow(group, start);
        }
        ledger
    }

    /// From when on the month has any of the groups.
    pub fn since(&self) -> Option<Time> {
        self.peaks.values().map(|it| it.since).min()
    }

    /// Takes in one of the group's commits. `before` still has the servers that it ends.
    pub fn close(&mut self, before: &Group, commit: &Commit) {
        for event in &commit.events {
            if let Event::ServerDeleted { server, .. } | Event::ServerDisowned { server } = event
                && let Some(info) = before.member(server).and_then(|it| it.info())
                && let Some(account) = self.accounts.get_mut(&(before.name().clone(), info.id))
            {
                account.ended = Some(commit.at);
                account.note_serving(false, commit.at);
            }
        }
    }

    pub fn follow(&mut self, group: &Group, at: Time) {
        let mut capacity = Vec::new();
        for member in group.managed() {
            let Some(info) = member.info() else { continue };
            let fills_a_place = member.is_capacity() && !group.fleet.is_successor(&member.name);
            capacity.extend(fills_a_place.then_some((info.created, info.id)));
            let account = self
                .accounts
                .entry((group.name().clone(), info.id))
                .or_insert_with(|| Account::of(group, info));
            account.follow(group, member, info, at);
        }
        let peak = self.peaks.entry(group.name().clone()).or_insert(Peak {
            since: at,
            servers: Vec::new(),
        });
        capacity.sort_unstable();
        let newest = capacity.iter().skip(peak.servers.len());
        peak.servers.extend(newest.map(|(_, id)| *id));
        if let Some(tariff) = &group.setup().tariff
            && self.currencies.get(group.name()) != Some(&tariff.currency)
        {
            self.currencies
                .insert(group.name().clone(), tariff.currency.clone());
        }
    }
}

fn cause_of(member: &Member) -> Option<Cause> {
    let origin = member.origin()?;
    Some(match (origin.cause, origin.floor_set_by) {
        (AddCause::Floor, FloorSource::Min) => Cause::Floor,
        (AddCause::Floor, FloorSource::Schedule) => Cause::Schedule,
        (AddCause::Floor, FloorSource::Order) => Cause::Order,
        (AddCause::Load | AddCause::Turnover | AddCause::Work, _) => Cause::Load,
        (AddCause::Healing, _) => Cause::Healing,
        (AddCause::Renewal, _) => Cause::Renewal,
        (AddCause::Exchange, _) => Cause::Exchange,
        (AddCause::Drill, _) => Cause::Drill,
        (AddCause::Adoption, _) => Cause::Adoption,
    })
}

impl Account {
    fn of(group: &Group, info: &ServerInfo) -> Self {
        Self {
            group: group.name().clone(),
            server_type: info.server_type.clone(),
            created: info.created,
            ended: None,
            prices: Vec::new(),
            is_priced: false,
            causes: Vec::new(),
            served: Vec::new(),
        }
    }

    /// The latest prices hold for the whole month, as they do for the ceiling.
    fn follow(&mut self, group: &Group, member: &Member, info: &ServerInfo, at: Time) {
        self.prices.clear();
        self.prices.extend(cost::prices_of(group.setup(), info));
        self.is_priced = self.prices.len() == 1 + usize::from(info.public_ipv4.is_some());
        self.ended = None;
        if let Some(cause) = cause_of(member)
            && self.causes.last().is_none_or(|(_, last)| *last != cause)
        {
            self.causes.push((at, cause));
        }
        self.note_serving(member.is_healthy() || member.is_working_on(), at);
    }

    fn note_serving(&mut self, is_serving: bool, at: Time) {
        match self.served.last_mut() {
            Some((_, end @ None)) => *end = (!is_serving).then_some(at),
            _ if is_serving => self.served.push((at, None)),
            _ => {}
        }
    }

    /// Those that start from `from` to `until`. Each costs what it adds to the server's bill.
    pub fn hours(&self, from: Time, until: Time) -> impl Iterator<Item = Hour> {
        let last = self.ended.unwrap_or(until).max(self.created).min(until);
        let earlier = cost::hours_between(self.created, self.created, from - Span(1));
        let bill = |hours| cost::bill(self.prices.iter().copied(), hours, MINUTES_A_MONTH);
        (0..cost::hours_between(self.created, from, last)).map(move |index| {
            let start = Time(self.created.0 + i64::from(earlier + index) * 3600);
            // What is left of a living server's hour may yet be used.
            let end = (start + Span::hours(1)).min(self.ended.map_or(until, |_| Time(i64::MAX)));
            let known = self
                .causes
                .iter()
                .rfind(|(since, _)| *since <= start)
                .or(self.causes.first());
            Hour {
                start,
                cause: known.map_or(Cause::Adoption, |it| it.1),
                cost: bill(index + 1).minus(bill(index)),
                unserved: self.unserved(start, end),
            }
        })
    }

    fn unserved(&self, start: Time, end: Time) -> Span {
        let overlap = |(from, to): &(Time, Option<Time>)| {
            to.unwrap_or(end).min(end).since(start.max(*from)).0
        };
        Span(
            end.since(start)
                .0
                .saturating_sub(self.served.iter().map(overlap).sum()),
        )
    }
}
