//! The day-0 report: what a group's policy would have done with its last 30 days.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tidemark_engine::Group;
use tidemark_events::{Amount, GroupName, Metric, Minute, PastLoad, ServerId, ServerInfo, Time};
use tidemark_query::words::{self, counted};

use super::outlook::{LEFT_OUT, Outlook, Range, cents, currency, more_overload};
use super::{Caveats, Figures, Model, Row, Run, Workload, prices};
use crate::bill::{self, Lifetime};
use crate::constant::{self, ConstantFleet};

const LIST_PRICES: &str = "Costs are at today's list prices. A server that you have had for long \
    may be billed for less, and a scarce type may be out of stock once you delete its server.";

/// What was fetched from Hetzner for a report.
#[derive(Debug, Serialize, Deserialize)]
pub struct Gathered {
    pub past: PastLoad,
    pub servers: Vec<ServerInfo>,
    pub stock: Vec<Availability>,
    /// The servers that the log has of those days, and when each was last seen.
    #[serde(skip)]
    pub logged: Vec<(ServerInfo, Time)>,
}

/// Whether Hetzner's list says that a server type can be ordered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Availability {
    pub server_type: String,
    pub location: String,
    pub can_be_ordered: bool,
    /// It may be out of stock, but is neither retired nor foreign to that location.
    #[serde(default)]
    pub is_offered: bool,
    pub text: String,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub group: GroupName,
    pub policy: String,
    pub from: Minute,
    pub until: Minute,
    pub minutes: usize,
    pub missing_minutes: usize,
    pub currency: Option<String>,
    pub as_it_was: AsItWas,
    /// Own servers stay, as they do in a live group.
    pub with_tidemark: Scenario,
    /// With only `min` servers of the user's own. `None` if there are no more than that anyway.
    pub handed_over: Option<Scenario>,
    /// Held against the cheaper of the two. Null where a price is not known.
    pub constant_fleet: Option<ConstantFleet>,
    /// `with_tidemark`, had only the dearest fallback been in stock. Null where none is dearer.
    pub at_the_dearest: Option<AtTheDearest>,
    /// UTC dates.
    pub saturated_days: Vec<String>,
    pub stock: Vec<Availability>,
    pub requests_per_server: Option<PerServer>,
    pub connections_per_server: Option<PerServer>,
    /// What speaks against the policy, or voids the figures.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct AsItWas {
    pub peak_size: u32,
    pub usual_size: u32,
    pub server_hours: u32,
    pub cost: Option<f64>,
    pub minutes_over_threshold: u32,
    pub saturated_minutes: usize,
    /// A saturated minute whose load nothing else shows counts too.
    pub overloaded_minutes: u32,
    /// In the worst minute.
    pub servers_short: u32,
    #[serde(skip)]
    pub run: Run,
}

#[derive(Debug, Serialize)]
pub struct Scenario {
    pub own_servers: u32,
    /// How many servers more than it had the group would have used at its peak.
    pub capacity_shortfall: Range<u32>,
    pub cost_change: Option<Range<f64>>,
    #[serde(flatten)]
    pub outlook: Outlook,
}

#[derive(Debug, Serialize)]
pub struct AtTheDearest {
    pub server_type: String,
    pub cost: Range<f64>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct PerServer {
    /// The median.
    pub usual: Amount,
    pub highest: Amount,
}

impl Report {
    /// `None` if no minute has a CPU reading.
    pub fn of(
        group: &Group,
        Gathered {
            past,
            servers,
            stock,
            logged,
        }: Gathered,
    ) -> Option<Self> {
        let (asked_from, asked_minutes) = (past.from, past.servers.len());
        let past = past.trimmed(group.settings())?;
        let (model, workload) = (Model::of(group), Workload::of_past(&past, group));
        let as_it_was = AsItWas::of(
            &past,
            &workload,
            group,
            &lifetimes(&past, &servers, &logged),
        );
        let scenario = |own| {
            Scenario::of(
                Model {
                    own,
                    ..model.clone()
                },
                &workload,
                &as_it_was,
            )
        };

        let (minutes, mut caveats) = (past.servers.len(), Caveats::of(&[&model], &past, &workload));
        caveats.notes.insert(0, LEFT_OUT.into());
        caveats.note(LIST_PRICES.into());
        if minutes + 60 < asked_minutes {
            caveats.note(format!(
                "There are CPU readings for only {:.1} of the last 30 days.",
                minutes as f64 / 1440.0
            ));
        }
        let young = servers
            .iter()
            .filter(|info| info.created > asked_from.start());
        let young = words::list(
            young.map(|it| format!("{} (created {})", it.name, it.created.minute())),
            "and",
        );
        if !young.is_empty() {
            caveats.note(format!(
                "Younger than 30 days: {young}. Hetzner keeps no readings of deleted servers, so \
                 earlier load may be missing."
            ));
        }
        let settings = &model.settings;
        let with_tidemark = scenario(model.own);
        if with_tidemark.outlook.peak_size.high >= settings.max {
            caveats.warn(format!(
                "The group reached its max of {}, so it may need more than is shown.",
                counted(settings.max, "server")
            ));
        }
        let handed_over = (model.own > settings.min).then(|| scenario(settings.min));
        let cheaper = handed_over.as_ref().unwrap_or(&with_tidemark);
        let worse = more_overload(
            as_it_was.overloaded_minutes,
            cheaper.outlook.overloaded_minutes.high,
        );
        let who = if handed_over.is_some() {
            "With fewer of your own servers: "
        } else {
            ""
        };
        caveats
            .warnings
            .extend(worse.map(|it| format!("{who}{it}")));
        let constant_fleet = constant_fleet(group, &model, &workload, &cheaper.outlook);
        let dates = past.saturated().map(|index| {
            (past.from + index as u32)
                .start()
                .utc()
                .date_naive()
                .to_string()
        });
        Some(Self {
            group: group.name().clone(),
            policy: words::summary(group),
            from: past.from,
            until: past.from + minutes as u32 - 1,
            minutes,
            missing_minutes: workload.missing_minutes(),
            currency: currency(group),
            at_the_dearest: AtTheDearest::of(group, &model, &workload),
            with_tidemark,
            handed_over,
            constant_fleet,
            saturated_days: dates.collect::<BTreeSet<_>>().into_iter().collect(),
            stock,
            requests_per_server: PerServer::of(&past, &Metric::Requests),
            connections_per_server: PerServer::of(&past, &Metric::Connections),
            as_it_was,
            warnings: caveats.warnings,
            notes: caveats.notes,
        })
    }
}

impl AsItWas {
    fn of(
        past: &PastLoad,
        workload: &Workload,
        group: &Group,
        had: &[(&ServerInfo, Lifetime)],
    ) -> Self {
        let row = |(index, &serving): (usize, &u32)| Row {
            demand: workload.demand[index],
            serving,
            is_over_threshold: workload.is_past_a_threshold(group, index, serving),
            ..Row::default()
        };
        let mut rows: Vec<Row> = past.servers.iter().enumerate().map(row).collect();
        let (servers, minutes): (Vec<Lifetime>, _) =
            (had.iter().map(|it| it.1).collect(), rows.len());
        for server in &servers {
            let life = rows
                .iter_mut()
                .take(server.deleted.unwrap_or(minutes))
                .skip(server.created);
            for (age, row) in life.enumerate() {
                row.existing += 1;
                row.hours_started += u32::from(age % 60 == 0);
            }
        }
        let bill = |(info, lifetime): &(&ServerInfo, Lifetime)| {
            let prices = prices::of_server(group.setup(), info)?;
            Some(bill::of(&[*lifetime], &prices, 0..minutes))
        };
        let cost: Option<f64> = had.iter().map(bill).sum();
        let Figures {
            peak_size,
            usual_size,
            billed_hours,
            minutes_over_threshold,
            overloaded_minutes,
            ..
        } = Figures::of(&rows);
        let run = Run {
            start: past.from,
            rows,
            servers,
            cost,
        };
        let unseen = workload.understated_minutes as u32;
        Self {
            peak_size,
            usual_size,
            server_hours: billed_hours,
            cost: cost.map(cents),
            minutes_over_threshold,
            saturated_minutes: past.saturated().count(),
            overloaded_minutes: (overloaded_minutes + unseen).min(run.rows.len() as u32),
            servers_short: run.servers_short().max(unseen.min(1)),
            run,
        }
    }
}

/// The servers that bore the past load: today's, and those that only the log still knows.
fn lifetimes<'a>(
    past: &PastLoad,
    living: &'a [ServerInfo],
    logged: &'a [(ServerInfo, Time)],
) -> Vec<(&'a ServerInfo, Lifetime)> {
    let index = |time: Time| time.since(past.from.start()).whole_minutes() as usize;
    let ids: BTreeSet<ServerId> = living.iter().map(|it| it.id).collect();
    let gone = logged
        .iter()
        .filter(|(info, last_seen)| !ids.contains(&info.id) && *last_seen >= past.from.start())
        .map(|(info, last_seen)| (info, Some(index(*last_seen) + 1)));
    let all = living.iter().map(|info| (info, None)).chain(gone);
    all.map(|(info, deleted)| {
        let created = index(info.created);
        (info, Lifetime { created, deleted })
    })
    .collect()
}

/// The smallest that is neither overloaded nor past a threshold more often than the policy.
fn constant_fleet(
    group: &Group,
    model: &Model,
    workload: &Workload,
    rival: &Outlook,
) -> Option<ConstantFleet> {
    let (minutes, demand) = (
        workload.demand.len(),
        workload.demand.iter().flatten().copied(),
    );
    let mut servers = constant::smallest(
        demand,
        rival.overloaded_minutes.low as usize,
        model.settings.min.max(1),
    );
    let over_threshold = |servers| {
        (0..minutes)
            .filter(|it| workload.is_past_a_threshold(group, *it, servers))
            .count()
    };
    while servers < rival.peak_size.high
        && over_threshold(servers) > rival.minutes_over_threshold.high as usize
    {
        servers += 1;
    }
    let cost = cents(model.cost(&constant::lifetimes(servers), 0..minutes)?);
    Some(ConstantFleet {
        servers,
        cost,
        is_cheaper: cost < rival.cost?.low,
    })
}

impl AtTheDearest {
    fn of(group: &Group, model: &Model, workload: &Workload) -> Option<Self> {
        let (server_type, prices) = model.prices.at_the_dearest(group)?;
        let cost = Outlook::of(
            &Model {
                prices,
                ..model.clone()
            },
            workload,
        )
        .cost?;
        Some(Self { server_type, cost })
    }
}

impl Scenario {
    fn of(model: Model, workload: &Workload, before: &AsItWas) -> Self {
        let outlook = Outlook::of(&model, workload);
        Self {
            own_servers: model.own,
            capacity_shortfall: outlook
                .peak_size
                .map(|size| size.saturating_sub(before.peak_size)),
            cost_change: outlook
                .cost
                .zip(before.cost)
                .map(|(costs, before)| costs.map(|cost| cents(cost - before))),
            outlook,
        }
    }
}

impl PerServer {
    fn of(past: &PastLoad, metric: &Metric) -> Option<Self> {
        let each = (0..past.servers.len())
            .filter_map(|index| Amount::from_f64(past.per_server(metric, index)?));
        let mut figures: Vec<Amount> = each.collect();
        figures.sort_unstable();
        Some(Self {
            usual: *figures.get(figures.len() / 2)?,
            highest: *figures.last()?,
        })
    }
}
