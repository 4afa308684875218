//! The day-0 report: what a group's policy would have done with its last 30 days.

use crate::bill::Lifetime;
use crate::constant::{self, ConstantFleet};
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tidemark_engine::Group;
use tidemark_events::PastLoad;
use tidemark_events::ServerInfo;
use tidemark_events::{Amount, GroupName, Metric, Minute};
use tidemark_query::words::{self, counted};

use super::outlook::{LEFT_OUT, Outlook, Range, cents, more_overload};
use super::{Caveats, Figures, Model, Row, Run, Workload};

/// What was fetched from Hetzner for a report.
#[derive(Debug, Serialize, Deserialize)]
pub struct Gathered {
    pub past: PastLoad,
    pub servers: Vec<ServerInfo>,
    pub stock: Vec<Availability>,
}

/// Whether Hetzner's list says that a server type can be ordered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Availability {
    pub server_type: String,
    pub location: String,
    pub can_be_ordered: bool,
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
    /// Held against the cheaper of the two.
    pub constant_fleet: ConstantFleet,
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
    pub cost: f64,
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
    pub cost_change: Range<f64>,
    #[serde(flatten)]
    pub outlook: Outlook,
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
        }: Gathered,
    ) -> Option<Self> {
        let (asked_from, asked_minutes) = (past.from, past.servers.len());
        let past = past.trimmed()?;
        let (model, workload) = (Model::of(group), Workload::of_past(&past, group));
        let as_it_was = AsItWas::of(&past, &workload, group, &model);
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
            currency: model.currency(group),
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
    fn of(past: &PastLoad, workload: &Workload, group: &Group, model: &Model) -> Self {
        let row = |(index, &serving): (usize, &u32)| Row {
            demand: workload.demand[index],
            serving,
            existing: serving,
            hours_started: if index % 60 == 0 { serving } else { 0 },
            is_over_threshold: workload.is_past_a_threshold(group, index, serving),
            ..Row::default()
        };
        let rows: Vec<Row> = past.servers.iter().enumerate().map(row).collect();
        let servers = lifetimes(past);
        let cost = model.cost(&servers, rows.len());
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
            cost: cents(cost),
            minutes_over_threshold,
            saturated_minutes: past.saturated().count(),
            overloaded_minutes: (overloaded_minutes + unseen).min(run.rows.len() as u32),
            servers_short: run.servers_short().max(unseen.min(1)),
            run,
        }
    }
}

/// The past does not say which server went, so it is taken to be the newest.
fn lifetimes(past: &PastLoad) -> Vec<Lifetime> {
    let (mut living, mut all) = (Vec::new(), Vec::new());
    for (minute, servers) in past.servers.iter().map(|it| *it as usize).enumerate() {
        if servers == 0 && !past.was_empty(minute) {
            continue;
        }
        all.extend(
            living
                .drain(servers.min(living.len())..)
                .map(|created| Lifetime {
                    created,
                    deleted: Some(minute),
                }),
        );
        living.resize(servers, minute);
    }
    all.extend(living.into_iter().map(|created| Lifetime {
        created,
        deleted: None,
    }));
    all
}

/// The smallest that is neither overloaded nor past a threshold more often than the policy.
fn constant_fleet(
    group: &Group,
    model: &Model,
    workload: &Workload,
    rival: &Outlook,
) -> ConstantFleet {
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
    let cost = cents(model.cost(&constant::lifetimes(servers), minutes));
    ConstantFleet {
        servers,
        cost,
        is_cheaper: cost < rival.cost.low,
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
            cost_change: outlook.cost.map(|cost| cents(cost - before.cost)),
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
