//! What a drill measured, beside what Tidemark assumes of Hetzner.

use serde::{Deserialize, Serialize};
use tidemark_engine::Group;
use tidemark_engine::fleet::cost::HOURS_TO_THE_MONTHLY_PRICE;
use tidemark_engine::load::source::LONGEST_LAG_MINUTES;
use tidemark_engine::server::Drill;
use tidemark_events::{DrillStep, Measurements, Power, Span};
use utoipa::ToSchema;

use crate::words::counted;

const LARGEST_CLOCK_DIFFERENCE_SECONDS: u64 = 30;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Assumption {
    pub name: String,
    pub measured: String,
    pub assumed: String,
    /// Null where this drill could not tell.
    pub holds: Option<bool>,
    /// What to do, where it does not hold.
    pub next_step: Option<String>,
}

/// What is assumed where Tidemark works with both of Hetzner's possible answers.
const EITHER: &str = "either";
const OBSERVE: &str =
    "let the group observe for some days, and read `tidemark status` before you set it live";

impl Assumption {
    /// Whether its outcome could ask anything of the user.
    pub fn matters(&self) -> bool {
        self.assumed != EITHER
    }

    /// Puts `step` in place of the general advice.
    fn otherwise(mut self, step: &str) -> Self {
        self.next_step = self.next_step.map(|_| step.into());
        self
    }
}

/// What was measured, and whether that is as assumed.
type Finding = Option<(String, bool)>;

fn row(name: &str, assumed: impl Into<String>, finding: Finding) -> Assumption {
    let holds = finding.as_ref().map(|(_, holds)| *holds);
    Assumption {
        name: name.into(),
        holds,
        next_step: (holds == Some(false)).then(|| OBSERVE.into()),
        measured: finding.map_or("not seen".into(), |(measured, _)| measured),
        assumed: assumed.into(),
    }
}

pub(super) fn of(group: &Group, drill: &Drill) -> Vec<Assumption> {
    let mut rows = of_the_server(group, drill);
    if let Some(measured) = &drill.measured {
        rows.extend(of_metrics(measured));
        rows.extend(of_the_api(measured));
    }
    rows
}

fn of_the_server(group: &Group, drill: &Drill) -> Vec<Assumption> {
    let Some(info) = &drill.info else {
        return Vec::new();
    };
    let deadline = group.settings().readiness_deadline;
    let passed = || drill.steps.iter().filter(|it| it.failure.is_none());
    let last_of_its_start =
        passed().rfind(|it| (DrillStep::Boot..=DrillStep::Attach).contains(&it.step));
    let boot = last_of_its_start
        .filter(|_| drill.outcome(DrillStep::Metrics).is_some())
        .map(|it| it.ended.since(drill.began));
    let currency = group.setup().tariff.as_ref().map_or("", |it| &it.currency);
    let price = info.price.map(|it| {
        let hours = it.monthly.to_f64() / it.hourly.to_f64();
        let text = format!(
            "{} {currency} an hour without IPv4, capped at {hours:.0} hours",
            it.hourly.exact()
        );
        (
            text,
            (hours / f64::from(HOURS_TO_THE_MONTHLY_PRICE) - 1.0).abs() < 0.05,
        )
    });
    let has_stopped = drill.has_passed(DrillStep::Shutdown) && info.power == Power::Off;
    let awaited = match drill.has_tested_the_application() || boot.is_none() {
        true => "time until ready",
        false => "time until running",
    };
    let mut rows = vec![
        row(
            awaited,
            format!("under readiness_deadline, {deadline}"),
            boot.map(|time| (time.to_string(), time < deadline)),
        )
        .otherwise("raise readiness_deadline, or make the image start faster"),
        row(
            "price",
            format!("capped at {HOURS_TO_THE_MONTHLY_PRICE} hours a month"),
            price,
        )
        .otherwise("compare `tidemark cost` with your next invoice"),
        row(
            "paid hour",
            format!("from {}; see the invoice", info.created),
            None,
        ),
        row(
            "shutdown signal",
            "switches it off",
            has_stopped.then(|| ("off before the delete".into(), true)),
        ),
    ];
    if drill.attach {
        rows.extend(of_the_balancer(drill));
    }
    rows
}

fn of_the_balancer(drill: &Drill) -> [Assumption; 2] {
    let attached = drill
        .steps
        .windows(2)
        .find(|it| it[1].step == DrillStep::Attach && it[1].failure.is_none());
    let lag = attached.map(|it| it[1].ended.since(it[0].ended));
    let usual = Span::minutes(5);
    [
        row(
            "time to a healthy target",
            format!("under {usual}"),
            lag.map(|lag| (lag.to_string(), lag < usual)),
        )
        .otherwise("shorten the interval of the load balancer's health check"),
        row("open connections", "may be cut at the detach", None),
    ]
}

fn of_metrics(it: &Measurements) -> [Assumption; 6] {
    let either = |is: bool, yes: &str, no: &str| (if is { yes } else { no }.to_owned(), true);
    let delay = (
        counted(it.delay_minutes, "minute"),
        it.delay_minutes <= LONGEST_LAG_MINUTES,
    );
    [
        // An answer with any other step fails the drill.
        row("metrics step", "60 s", Some(("60 s".into(), true))),
        row(
            "metrics delay",
            format!("up to {LONGEST_LAG_MINUTES} minutes"),
            Some(delay),
        )
        .otherwise("scale on a metric of your own, since Hetzner's come too late"),
        row(
            "newest minute",
            "may be revised",
            it.is_revised
                .map(|is| either(is, "revised by the next read", "not revised")),
        ),
        row(
            "limit of 500 points",
            EITHER,
            it.long_read_step_seconds
                .map(|step| either(step == 60, "for each series", "for the whole answer")),
        ),
        row(
            "answer with no points",
            EITHER,
            it.keeps_empty_series
                .map(|is| either(is, "an empty series", "no series")),
        ),
        row(
            "non-numeric points",
            "none",
            Some((it.unusable_points.to_string(), it.unusable_points == 0)),
        ),
    ]
}

fn of_the_api(it: &Measurements) -> [Assumption; 3] {
    let pool =
        |limit: Option<u32>, least| limit.map(|limit| (format!("{limit} an hour"), limit >= least));
    let clock = it.host_ahead_seconds.map(|ahead| {
        let side = if ahead < 0 { "behind" } else { "ahead of" };
        let apart = ahead.unsigned_abs();
        (
            format!("{apart} s {side} Hetzner's"),
            apart <= LARGEST_CLOCK_DIFFERENCE_SECONDS,
        )
    });
    [
        row(
            "general rate limit",
            "3600 an hour",
            pool(it.general_limit, 3600),
        ),
        row(
            "action rate limit",
            "7200 an hour, separate",
            pool(it.action_limit, 7200),
        ),
        row(
            "host clock",
            format!("within {LARGEST_CLOCK_DIFFERENCE_SECONDS} s"),
            clock,
        )
        .otherwise("set this host's clock, and keep it right with NTP"),
    ]
}
