//! A group as users see it. It is a projection of the log alone, as of the group's latest event.

mod advice;
mod orders;
mod warnings;

use std::net::IpAddr;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value, json};
use tidemark_events::{
    Decision, Event, GroupName, Health, HoldBack, Metric, Minute, Mode, Money, Problem, ProjectName, Rule, Seq,
    ServerId, ServerName, Span, Stop, Time, Verdict,
};
use utoipa::ToSchema;

pub use orders::{OrderView, Progress};
pub use warnings::Notice;

use crate::group::count;
use crate::paid_hour::paid_until;
use crate::settings::change;
use crate::{Exit, Group, Life, Member, Phase, Project, Spell, words};

#[derive(Debug, Serialize, ToSchema)]
pub struct Overview {
    #[schema(value_type = String)]
    pub name: GroupName,
    #[schema(value_type = String)]
    pub project: ProjectName,
    #[schema(value_type = String)]
    pub mode: Mode,
    #[schema(value_type = String)]
    pub as_of: Time,
    #[schema(value_type = u64)]
    pub seq: Seq,
    /// The event that made the settings what they are.
    pub settings_seq: Seq,
    pub size: u32,
    pub counted: u32,
    pub floor: u32,
    pub active_schedule: Option<Spell>,
    pub next_schedule: Option<Spell>,
    pub orders: Vec<OrderView>,
    pub servers: Vec<ServerView>,
    #[schema(value_type = Object)]
    pub settings: Map<String, Value>,
    /// The keys whose value in force is not the file's.
    pub differs_from_file: Vec<String>,
    pub summary: String,
    pub stale_metrics: Vec<StaleMetric>,
    /// Set while missing figures keep the group from shrinking, whether or not a metric is stale.
    pub scale_in_blocked: Option<String>,
    pub hold_backs: Vec<HoldBackView>,
    pub warnings: Vec<Notice>,
    pub advice: Vec<Notice>,
    #[schema(value_type = String)]
    pub cost_this_month: Money,
    pub currency: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub last_decision: Option<Arc<Decision>>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ServerView {
    #[schema(value_type = String)]
    pub name: ServerName,
    #[schema(value_type = Option<u64>)]
    pub id: Option<ServerId>,
    pub managed: bool,
    #[schema(value_type = String)]
    pub phase: Phase,
    /// Where it is within its phase.
    pub stage: Option<&'static str>,
    #[schema(value_type = String)]
    pub health: Health,
    pub server_type: Option<String>,
    pub location: Option<String>,
    #[schema(value_type = Option<String>)]
    pub public_ipv4: Option<IpAddr>,
    #[schema(value_type = Option<String>)]
    pub public_ipv6: Option<IpAddr>,
    #[schema(value_type = Option<String>)]
    pub private_ip: Option<IpAddr>,
    #[schema(value_type = Option<String>)]
    pub created: Option<Time>,
    #[schema(value_type = Option<String>)]
    pub paid_until: Option<Time>,
    pub outdated: bool,
    pub maintenance: bool,
    pub protected: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct StaleMetric {
    #[schema(value_type = String)]
    pub metric: Metric,
    #[schema(value_type = String)]
    pub since: Minute,
    pub cause: Option<String>,
    pub held_back: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct HoldBackView {
    #[schema(value_type = String)]
    pub since: Minute,
    #[serde(flatten)]
    #[schema(value_type = Object)]
    pub numbers: HoldBack,
    pub text: String,
}

impl Overview {
    pub fn of(group: &Group, project: &Project) -> Self {
        let (settings, config, minute) = (group.settings(), &group.config, group.at.minute());
        let hold_back = |(since, it): &(Minute, HoldBack)| HoldBackView {
            since: *since,
            numbers: it.clone(),
            text: words::hold_back(it),
        };
        let active_schedule = group.scheduled(minute);
        let last_decision = group.memory.last_decision.clone();
        Self {
            name: group.name().clone(),
            project: settings.project.clone(),
            mode: settings.mode,
            as_of: group.at,
            seq: group.seq,
            settings_seq: group.settings_seq,
            size: group.size(),
            counted: count(group.serving(minute)),
            floor: group.floor(active_schedule, minute),
            active_schedule,
            next_schedule: group.next_scheduled(minute),
            orders: orders::of(group),
            servers: group.members.iter().map(|member| ServerView::of(group, member)).collect(),
            settings: settings_in_force(group),
            differs_from_file: config
                .file_keys
                .as_ref()
                .map(|file| change::differing_keys(file, &config.keys))
                .unwrap_or_default(),
            summary: words::summary(group),
            stale_metrics: group
                .episodes
                .stale_since
                .iter()
                .map(|(metric, since)| stale(group, metric, *since))
                .collect(),
            scale_in_blocked: last_decision
                .as_deref()
                .filter(|_| group.memory.skipping.is_none())
                .and_then(|decision| scale_in_blocked(group, decision)),
            hold_backs: group.episodes.hold_backs.iter().map(hold_back).collect(),
            warnings: warnings::of(group, project),
            advice: advice::of(group),
            cost_this_month: group.cost_this_month(group.at),
            currency: group.cloud.tariff.as_ref().map(|tariff| tariff.currency.clone()),
            last_decision,
        }
    }

    /// Whatever is out of the ordinary, each with a label.
    pub fn notices(&self) -> Vec<(&'static str, String)> {
        let stale = |it: &StaleMetric| {
            let cause = it.cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default();
            format!("{} has had no figure since {}{cause}. Held back: {}", it.metric, it.since, it.held_back)
        };
        let differing = words::list(&self.differs_from_file, "and");
        let spell =
            |it: &Spell| format!("{} from {} until {} UTC", words::counted(it.servers, "server"), it.start, it.until);
        let mut notices = Vec::new();
        notices.extend(self.orders.iter().map(|it| ("Order", it.text.clone())));
        notices.extend(self.active_schedule.iter().map(|it| ("Schedule", spell(it))));
        notices.extend(self.next_schedule.iter().map(|it| ("Next", spell(it))));
        notices.extend(self.warnings.iter().map(|it| ("Warning", format!("{} [{}]", it.text, it.code))));
        notices.extend(self.stale_metrics.iter().map(|it| ("Stale", stale(it))));
        notices.extend(self.scale_in_blocked.iter().map(|why| ("Blocked", format!("no scale-in, since {why}"))));
        notices
            .extend(self.hold_backs.iter().map(|it| ("Held back", format!("since {}, {}", it.since.clock(), it.text))));
        notices.extend(self.advice.iter().map(|it| ("Advice", format!("{} [{}]", it.text, it.code))));
        notices.extend((!differing.is_empty()).then(|| ("Changed", format!("the file differs in {differing}"))));
        notices
    }
}

impl ServerView {
    /// The phase, and what else a reader should know, in words.
    pub fn standing(&self) -> String {
        let flags = [(self.outdated, "outdated"), (self.maintenance, "in maintenance"), (self.protected, "protected")];
        let flags = flags.into_iter().filter_map(|(is, word)| is.then_some(word));
        let phase = self.phase.to_string().replace('_', " ");
        [&*phase].into_iter().chain(self.stage).chain(flags).collect::<Vec<_>>().join(", ")
    }

    pub fn of(group: &Group, member: &Member) -> Self {
        let facts = member.facts.as_ref();
        Self {
            name: member.name.clone(),
            id: member.id(),
            managed: member.managed.is_some(),
            phase: group.phase(member, group.at.minute()),
            stage: stage(member),
            health: member.health,
            server_type: facts.map(|it| it.server_type.clone()),
            location: facts.map(|it| it.location.clone()),
            public_ipv4: facts.and_then(|it| it.public_ipv4),
            public_ipv6: facts.and_then(|it| it.public_ipv6),
            private_ip: facts.and_then(|it| it.private_ip),
            created: facts.map(|it| it.created),
            paid_until: facts.filter(|_| member.managed.is_some()).map(|it| paid_until(it.created, group.at)),
            outdated: group.is_outdated(member),
            maintenance: member.maintenance,
            protected: facts.is_some_and(|it| it.protected),
        }
    }
}

fn stage(member: &Member) -> Option<&'static str> {
    Some(match member.life {
        Life::OnItsWay { .. } if member.facts.is_none() => "requested",
        Life::OnItsWay { .. } if !member.is_running() => "booting",
        Life::OnItsWay { .. } => "not yet healthy",
        Life::Leaving { exit: Exit::Released, .. } => "released",
        Life::Leaving { exit: Exit::Stopping { .. }, .. } => "being deleted",
        Life::Leaving { .. } => "draining",
        _ => return None,
    })
}

fn stale(group: &Group, metric: &Metric, since: Minute) -> StaleMetric {
    let others: Vec<_> = group
        .memory
        .watched_since
        .keys()
        .filter(|it| group.reads(it) && !group.episodes.stale_since.contains_key(it))
        .collect();
    let held_back = if group.memory.skipping.is_some() {
        "everything, since the group decides nothing".to_owned()
    } else if others.is_empty() {
        "scale-in and scale-out; healing, the floor and orders go on".to_owned()
    } else {
        format!("scale-in, and scale-out on {metric}; {} can still add servers", words::list(others, "and"))
    };
    StaleMetric {
        metric: metric.clone(),
        since,
        cause: group.cloud.misses.get(metric).map(|miss| miss.cause.clone()),
        held_back,
    }
}

fn scale_in_blocked(group: &Group, decision: &Decision) -> Option<String> {
    let index = decision.in_stopped_by.iter().position(|stop| *stop == Stop::Unmeasured)?;
    let tests = decision
        .headroom
        .iter()
        .map(|it| (&it.metric, it.verdict))
        .chain(decision.scale_in.iter().map(|it| (&it.metric, it.verdict)));
    let unmeasured: std::collections::BTreeSet<_> =
        tests.filter(|it| it.1 == Verdict::Unmeasured).map(|it| it.0).collect();
    let causes = unmeasured.into_iter().filter_map(|metric| group.cloud.misses.get(metric)).map(|miss| {
        let named = group.members.iter().filter(|member| member.id().is_some_and(|id| miss.servers.contains(&id)));
        let from = words::list(named.map(|member| &member.name), "and");
        format!("; {}{}{from}: {}", miss.metric, if from.is_empty() { "" } else { " of " }, miss.cause)
    });
    Some(format!("{}{}", words::stops(decision, false).get(index)?, causes.collect::<String>()))
}

/// The user's keys in the file's shape, with the defaults and the preset's numbers filled in.
pub fn settings_in_force(group: &Group) -> Map<String, Value> {
    let settings = group.settings();
    let or_off = |value: Value| if value.is_null() { "off".into() } else { value };
    let rules = |rules: &mut dyn Iterator<Item = &Rule>, side: &str| -> Value {
        rules
            .map(|rule| json!({ "metric": rule.metric, side: rule.threshold, "window": Span::minutes(rule.minutes) }))
            .collect()
    };
    let resolved = [
        ("project", json!(settings.project)),
        ("mode", json!(settings.mode)),
        ("min", json!(settings.min)),
        ("max", json!(settings.max)),
        ("preset", json!(settings.preset)),
        ("preset_date", json!(settings.preset_values.date)),
        ("requests_per_server", json!(settings.requests_per_server)),
        ("scale_out", rules(&mut group.scale_out_rules(), "above")),
        ("scale_in", rules(&mut group.scale_in_rules(), "below")),
        ("cooldown", json!(settings.cooldown)),
        ("warm_up", json!(settings.warm_up)),
        ("rate_cap", or_off(json!(settings.rate_cap))),
        ("cost_guard", or_off(json!(settings.cost_guard))),
        ("drain_window", json!(settings.drain_window)),
        ("readiness_deadline", json!(settings.readiness_deadline)),
        ("heal_after", json!(settings.heal_after)),
    ];
    let mut keys = group.config.keys.0.clone();
    keys.extend(resolved.map(|(key, value)| (key.to_owned(), value)));
    if let Some(auto) = settings.auto {
        keys.retain(|key, _| key != "scale_out" && key != "scale_in");
        keys.insert("auto".into(), json!(auto));
    }
    keys.entry("monthly_ceiling").or_insert("off".into());
    keys
}

/// What would be in force after the request.
pub fn proposed_in_force(group: &Group, request: &change::Request) -> Result<Map<String, Value>, Vec<Problem>> {
    let config = match change::requested(group, request, group.config.by.clone())? {
        Some(Event::SettingsChanged(config)) => config,
        _ => group.config.clone(),
    };
    Ok(settings_in_force(&Group { config, ..group.clone() }))
}
