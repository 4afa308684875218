//! The views as Prometheus metrics, built anew for each scrape so that no series outlives its
//! subject.

use std::sync::atomic::AtomicU64;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde::Serialize;
use tidemark_actors::{PoolLevel, Views};
use tidemark_engine::Phase;
use tidemark_events::{Decision, RuleTest};
use tidemark_query::overview::{Delay, Overview};
use tidemark_query::trouble::Trouble;

use crate::http::auth::Reader;
use crate::http::project_view::ProjectView;
use crate::http::{Answer, Refusal, Shared};

type Labels = Vec<(&'static str, String)>;
/// Samples of one subject, each with a further label or none.
type Samples = Vec<(Option<(&'static str, String)>, f64)>;
type Definition<T> = (&'static str, &'static str, fn(&T) -> Samples);

const PHASES: [Phase; 6] = [
    Phase::OnItsWay,
    Phase::Warming,
    Phase::Serving,
    Phase::Unhealthy,
    Phase::Failed,
    Phase::Leaving,
];

const OF_GROUPS: [Definition<Overview>; 18] = [
    (
        "needed",
        "The servers that the latest decision needed",
        |it| {
            it.last_decision
                .as_ref()
                .map(|it| one(it.needed))
                .unwrap_or_default()
        },
    ),
    (
        "load",
        "For one server, over each scale-out rule's window; under auto, in servers' worth",
        load,
    ),
    ("scale_out_threshold", "For one server", |it| {
        thresholds(it, |decision| &decision.scale_out)
    }),
    ("scale_in_threshold", "For one server", |it| {
        thresholds(it, |decision| &decision.scale_in)
    }),
    ("size", "Servers that count toward the size", |it| {
        one(it.size)
    }),
    ("counted", "Servers whose metrics count", |it| {
        one(it.counted)
    }),
    ("floor", "The highest of min, a schedule and a hold", |it| {
        one(it.floor)
    }),
    ("max", "The setting max", |it| {
        it.settings
            .get("max")
            .and_then(|max| max.as_f64())
            .map(one)
            .unwrap_or_default()
    }),
    ("mode", "1 for the group's mode", |it| {
        flags("mode", [it.mode])
    }),
    ("servers", "Servers by phase", |it| {
        let count = |phase| {
            it.servers
                .iter()
                .filter(|server| server.phase == phase)
                .count() as f64
        };
        PHASES
            .map(|phase| (Some(("phase", word(phase))), count(phase)))
            .to_vec()
    }),
    (
        "held_back",
        "1 for each cap that withholds capacity",
        |it| flags("cap", it.hold_backs.iter().map(|it| it.numbers.cap)),
    ),
    ("stale", "1 for each stale metric", |it| {
        flags("metric", it.stale_metrics.iter().map(|it| &it.metric))
    }),
    ("warning", "1 for each warning", |it| {
        flags("code", it.warnings.iter().map(|it| it.code))
    }),
    (
        "trouble_since_timestamp_seconds",
        "The earliest start of each kind of warning",
        |it| {
            let mut latest_first: Vec<_> = it.troubles.iter().collect();
            latest_first.sort_by_key(|trouble| std::cmp::Reverse(trouble.since));
            let sample =
                |trouble: &Trouble| (Some(("code", trouble.code.into())), trouble.since.0 as f64);
            latest_first.into_iter().map(sample).collect()
        },
    ),
    (
        "metrics_delay_seconds",
        "How much earlier a late source's windows end",
        |it| {
            let sample = |delay: &Delay| {
                (
                    Some(("source", word(delay.source))),
                    f64::from(delay.minutes * 60),
                )
            };
            it.delays.iter().map(sample).collect()
        },
    ),
    ("advice", "1 for each piece of advice", |it| {
        flags("code", it.advice.iter().map(|it| it.code))
    }),
    (
        "month_cost",
        "This month's cost of managed servers, in the account's currency",
        |it| one(it.cost_this_month.to_f64()),
    ),
    (
        "last_decision_timestamp_seconds",
        "The minute of the latest decision",
        |it| {
            one(it
                .last_decision
                .as_ref()
                .map_or(0, |decision| decision.minute.start().0) as f64)
        },
    ),
];

const OF_PROJECTS: [Definition<ProjectView>; 5] = [
    ("budget_limit", "API calls an hour", |it| {
        pools(it, |level| level.limit)
    }),
    ("budget_remaining", "API calls left", |it| {
        pools(it, |level| level.remaining)
    }),
    (
        "budget_reserve",
        "API calls kept for creating and deleting",
        |it| one(it.reserve),
    ),
    ("paused", "1 while the rate limit pauses decisions", |it| {
        one(it.paused)
    }),
    (
        "polling_interval_seconds",
        "Between two reads of server metrics",
        |it| one(it.polling.interval_minutes * 60),
    ),
];

const OF_THE_DAEMON: [Definition<Shared>; 6] = [
    ("role", "1 for leader or follower", |it| {
        flags("role", [it.commands.standing().role])
    }),
    ("store_up", "0 while the database cannot be used", |it| {
        one(it.commands.standing().store_trouble.is_none())
    }),
    (
        "log_head",
        "The sequence number of the newest event",
        |it| one(it.log.head() as f64),
    ),
    ("build_info", "1 for this version", |_| {
        flags("version", [env!("CARGO_PKG_VERSION")])
    }),
    ("start_timestamp_seconds", "When the daemon started", |it| {
        one(it.views.clock.started_at().0 as f64)
    }),
    (
        "webhook_backlog",
        "Events that a webhook has yet to look at",
        |it| {
            let (head, cursors) = (
                it.log.head(),
                it.views.running.webhook_cursors().into_iter(),
            );
            cursors
                .map(|(name, cursor)| (Some(("webhook", name)), head.saturating_sub(cursor) as f64))
                .collect()
        },
    ),
];

/// The types of event that are counted.
const COUNTED: [&str; 11] = [
    "decided",
    "queue_decided",
    "decision_skipped",
    "server_created",
    "server_taken_back",
    "server_rebuilt",
    "server_deleted",
    "server_failed",
    "create_refused",
    "step_failed",
    "hold_back_started",
];

fn load(group: &Overview) -> Samples {
    let Some(decision) = &group.last_decision else {
        return Vec::new();
    };
    let of_rule =
        |test: &RuleTest| Some((Some(("metric", word(&test.metric))), test.mean?.to_f64()));
    let of_queue = decision
        .queue
        .as_ref()
        .and_then(|it| Some((Some(("metric", word(&it.metric))), it.total?.to_f64())));
    let of_auto = decision
        .forecast
        .as_ref()
        .map(|it| (Some(("metric", "auto".into())), it.load.to_f64()));
    decision
        .scale_out
        .iter()
        .filter_map(of_rule)
        .chain(of_auto)
        .chain(of_queue)
        .collect()
}

fn thresholds(group: &Overview, tests: fn(&Decision) -> &Vec<RuleTest>) -> Samples {
    let all = group
        .last_decision
        .iter()
        .flat_map(|decision| tests(decision));
    all.map(|test| {
        (
            Some(("metric", word(&test.metric))),
            test.threshold.to_f64(),
        )
    })
    .collect()
}

fn one(value: impl Into<f64>) -> Samples {
    vec![(None, value.into())]
}

fn flags(label: &'static str, values: impl IntoIterator<Item = impl Serialize>) -> Samples {
    values
        .into_iter()
        .map(|value| (Some((label, word(value))), 1.0))
        .collect()
}

fn pools(project: &ProjectView, of: fn(PoolLevel) -> u32) -> Samples {
    let pools = [("general", project.general), ("action", project.action)].into_iter();
    pools
        .filter_map(|(pool, level)| Some((Some(("pool", pool.into())), of(level?).into())))
        .collect()
}

/// JSON's escapes are those of a label value.
fn word(value: impl Serialize) -> String {
    serde_json::to_string(&value)
        .unwrap_or_default()
        .trim_matches('"')
        .into()
}

fn register<T>(
    registry: &mut Registry,
    definitions: &[Definition<T>],
    subjects: &[T],
    labels: fn(&T) -> Labels,
) {
    for (name, help, samples) in definitions {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for subject in subjects {
            for (label, value) in samples(subject) {
                family
                    .get_or_create(&labels(subject).into_iter().chain(label).collect())
                    .set(value);
            }
        }
        registry.register(*name, *help, family);
    }
}

fn register_counts(registry: &mut Registry, views: &Views, groups: &[Overview]) {
    let family = Family::<Labels, Counter>::default();
    for group in groups {
        for kind in COUNTED {
            let labels = [group_labels(group), vec![("type", kind.into())]].concat();
            family
                .get_or_create(&labels)
                .inc_by(views.count_of(&group.name, kind));
        }
    }
    registry.register(
        "group_events",
        "Events since the daemon's start, by type",
        family,
    );
}

fn group_labels(group: &Overview) -> Labels {
    vec![
        ("group", word(&group.name)),
        ("project", word(&group.project)),
    ]
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String)))]
pub async fn metrics(_: Reader, admin: Shared) -> Answer {
    let mut registry = Registry::with_prefix("tidemark");
    let groups = admin.views.overviews();
    register(
        &mut registry,
        &OF_THE_DAEMON,
        std::slice::from_ref(&admin),
        |_| Vec::new(),
    );
    register(
        registry.sub_registry_with_prefix("group"),
        &OF_GROUPS,
        &groups,
        group_labels,
    );
    register_counts(&mut registry, &admin.views, &groups);
    register(
        registry.sub_registry_with_prefix("project"),
        &OF_PROJECTS,
        &ProjectView::all(&admin.views),
        |it| vec![("project", word(&it.name))],
    );
    let mut text = String::new();
    encode(&mut text, &registry)
        .map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    // The encoder writes OpenMetrics. In the older format, a counter's heading has the suffix too.
    let text = text.replace(" tidemark_group_events ", " tidemark_group_events_total ");
    Ok(HttpResponse::Ok()
        .content_type("text/plain; version=0.0.4; charset=utf-8")
        .body(text))
}
