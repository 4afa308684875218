//! A group as users see it. It is a projection of the log alone, as of the group's latest event.

mod advice;
mod assumptions;
mod drill;
mod in_force;
mod missing_data;
mod notes;
mod orders;
mod rollout;
mod server;

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};
use tidemark_engine::size::off_hours::{self, OffHours};
use tidemark_engine::size::schedule;
use tidemark_engine::size::schedule::ScheduleRun;
use tidemark_engine::{Group, Project, State, count};
use tidemark_events::{
    Decision, GroupName, HoldBack, Hook, Minute, Mode, Money, ProjectName, Seq, ServerName, Time,
};
use tidemark_settings::change;
use utoipa::ToSchema;

use crate::trouble::{self, Kind, Trouble};
use crate::words;

pub use assumptions::Assumption;
pub use drill::{DrillView, StepView};
pub use in_force::{settings_in_force, settings_without};
pub use missing_data::StaleMetric;
pub use notes::Delay;
pub use orders::{OrderView, Progress};
pub use server::ServerView;

use missing_data::scale_in_blocked;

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
    /// The setting, or lower in off hours.
    pub max: u32,
    pub off_hours: Option<OffHoursView>,
    pub next_off_hours: Option<OffHoursView>,
    /// For an empty group: what will wake it.
    pub wakes: Option<String>,
    pub active_schedule: Option<ScheduleView>,
    pub next_schedule: Option<ScheduleView>,
    /// The release that new servers get.
    pub release: Option<String>,
    pub orders: Vec<OrderView>,
    /// The latest.
    pub drill: Option<DrillView>,
    pub servers: Vec<ServerView>,
    #[schema(value_type = Object)]
    pub settings: Map<String, Value>,
    /// The keys whose value in force is not the file's.
    pub differs_from_file: Vec<String>,
    /// The hooks that the file has for it.
    #[schema(value_type = Vec<String>)]
    pub hooks: Vec<Hook>,
    pub summary: String,
    pub stale_metrics: Vec<StaleMetric>,
    /// Set while missing figures keep the group from shrinking, whether or not a metric is stale.
    pub scale_in_blocked: Option<String>,
    pub hold_backs: Vec<HoldBackView>,
    /// Everything that keeps the group from doing what its load asks, or needs a person. Worst
    /// first.
    pub troubles: Vec<Trouble>,
    /// Those of them that are not stale metrics or hold-backs.
    pub warnings: Vec<Trouble>,
    /// The sources whose windows end earlier.
    pub delays: Vec<Delay>,
    /// What else shapes the figures.
    pub notes: Vec<Notice>,
    /// The servers that go, one a minute, because the size is above `max`.
    #[schema(value_type = Vec<String>)]
    pub above_max: Vec<ServerName>,
    pub advice: Vec<Notice>,
    #[schema(value_type = String)]
    pub cost_this_month: Money,
    /// What the servers that were bought as fallbacks cost more a month than the first choice.
    #[schema(value_type = String)]
    pub fallbacks_cost_more: Money,
    pub currency: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub last_decision: Option<Arc<Decision>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Notice {
    pub code: &'static str,
    pub text: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct HoldBackView {
    #[schema(value_type = String)]
    pub since: Minute,
    #[serde(flatten, serialize_with = "crate::json::serialize_hold_back")]
    #[schema(value_type = Object)]
    pub numbers: HoldBack,
    pub text: String,
    pub next_step: &'static str,
}

/// One run of a schedule.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct ScheduleView {
    pub servers: u32,
    /// The floor rises here, a lead before the start.
    #[schema(value_type = String)]
    pub from: Minute,
    #[schema(value_type = String)]
    pub start: Minute,
    #[schema(value_type = String)]
    pub until: Minute,
}

/// One run of a schedule that lowers the ceiling.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct OffHoursView {
    pub max: u32,
    #[schema(value_type = String)]
    pub start: Minute,
    /// The ceiling rises here, a lead before the end.
    #[schema(value_type = String)]
    pub until: Minute,
}

impl From<OffHours> for OffHoursView {
    fn from(
        OffHours {
            max, start, until, ..
        }: OffHours,
    ) -> Self {
        Self { max, start, until }
    }
}

impl From<ScheduleRun> for ScheduleView {
    fn from(
        ScheduleRun {
            servers,
            from,
            start,
            until,
        }: ScheduleRun,
    ) -> Self {
        Self {
            servers,
            from,
            start,
            until,
        }
    }
}

impl Overview {
    pub fn in_state(state: &State, group: &Group) -> Self {
        Self::of(group, &state.context(group).project, false)
    }

    pub fn all(state: &State) -> Vec<Self> {
        state
            .groups
            .values()
            .map(|group| Self::in_state(state, group))
            .collect()
    }

    pub fn of(group: &Group, project: &Project, is_undecided: bool) -> Self {
        let troubles = Trouble::all(group, project, is_undecided);
        let (settings, config, minute) = (group.settings(), &group.config(), group.at.minute());
        let hold_back = |(since, it): &(Minute, HoldBack)| HoldBackView {
            since: *since,
            numbers: it.clone(),
            text: words::hold_back(it),
            next_step: trouble::lift(it.cap),
        };
        let active_schedule = schedule::in_force(group.settings(), minute);
        let bounds = group.bounds(minute);
        let last_decision = group.decisions.last.clone();
        Self {
            name: group.name().clone(),
            project: settings.project.clone(),
            mode: settings.mode,
            as_of: group.at,
            seq: group.seq,
            settings_seq: group.settings_seq,
            size: group.size(),
            counted: count(group.servers.serving(minute)),
            floor: bounds.floor.min(bounds.max),
            max: bounds.max,
            off_hours: off_hours::in_force(group.settings(), minute).map(Into::into),
            next_off_hours: off_hours::next(group.settings(), minute).map(Into::into),
            wakes: notes::wakes(group),
            active_schedule: active_schedule.map(Into::into),
            next_schedule: schedule::next_run(group.settings(), minute).map(Into::into),
            release: group.setup().release.clone(),
            orders: orders::of(group),
            drill: DrillView::of(group),
            servers: group
                .members()
                .iter()
                .map(|member| ServerView::of(group, member))
                .collect(),
            settings: settings_in_force(group),
            hooks: group.setup().hooks.clone(),
            differs_from_file: config
                .file_keys
                .as_ref()
                .map(|file| change::differing_keys(file, &config.keys))
                .unwrap_or_default(),
            summary: words::summary(group),
            stale_metrics: group
                .load
                .stale_since
                .iter()
                .map(|(metric, since)| StaleMetric::of(group, metric, *since))
                .collect(),
            scale_in_blocked: last_decision
                .as_deref()
                .filter(|_| group.decisions.skipping.is_none())
                .and_then(|decision| scale_in_blocked(group, decision)),
            hold_backs: trouble::hold_backs(group).map(hold_back).collect(),
            warnings: troubles
                .iter()
                .filter(|it| it.kind.is_warning())
                .cloned()
                .collect(),
            troubles,
            delays: notes::delays(group),
            notes: notes::of(group),
            above_max: notes::above_max(group),
            advice: advice::of(group),
            fallbacks_cost_more: notes::fallbacks_cost_more(group),
            cost_this_month: group.fleet.spending.this_month(&group.servers, group.at),
            currency: group
                .setup()
                .tariff
                .as_ref()
                .map(|tariff| tariff.currency.clone()),
            last_decision,
        }
    }

    /// Whatever is out of the ordinary, each with a label.
    pub fn notices(&self) -> Vec<(&'static str, String)> {
        let of_trouble = |trouble: &Trouble| {
            let label = match trouble.kind {
                Kind::BackingOff(_) | Kind::HeldBack(_) | Kind::Paused => "Held back",
                Kind::Stale(_) => "Stale",
                _ => "Warning",
            };
            (label, trouble.sentence())
        };
        self.troubles
            .iter()
            .map(of_trouble)
            .chain(self.other_notices())
            .collect()
    }

    /// Those that are no trouble.
    pub fn other_notices(&self) -> Vec<(&'static str, String)> {
        let differing = words::list(&self.differs_from_file, "and");
        let run = |it: &ScheduleView| {
            format!(
                "{} from {} until {} UTC",
                words::counted(it.servers, "server"),
                it.start,
                it.until
            )
        };
        let mut notices = Vec::new();
        notices.extend(self.release.iter().map(|it| ("Release", it.clone())));
        notices.extend(self.orders.iter().map(|it| ("Order", it.text.clone())));
        notices.extend(self.drill.iter().map(|it| ("Drill", it.text.clone())));
        if let Some(why) = &self.scale_in_blocked {
            notices.push(("Blocked", format!("no scale-in, since {why}")));
        }
        if !self.above_max.is_empty() {
            notices.push(("Above max", words::above_max(&self.above_max)));
        }
        notices.extend(self.delays.iter().map(|it| ("Late", it.text.clone())));
        notices.extend(self.notes.iter().map(|it| ("Note", it.text.clone())));
        notices.extend(self.wakes.iter().map(|it| ("Empty", it.clone())));
        match (self.off_hours, self.next_off_hours) {
            (Some(it), _) => notices.push(("Schedule", words::off_hours(it.max, it.until))),
            (None, Some(it)) => notices.push((
                "Next",
                format!(
                    "from {}, {} UTC",
                    it.start,
                    words::off_hours(it.max, it.until)
                ),
            )),
            (None, None) => {}
        }
        if !self.hooks.is_empty() {
            notices.push(("Hooks", words::list(&self.hooks, "and")));
        }
        notices.extend(self.active_schedule.iter().map(|it| ("Schedule", run(it))));
        notices.extend(self.next_schedule.iter().map(|it| ("Next", run(it))));
        notices.extend(
            self.advice
                .iter()
                .map(|it| ("Advice", format!("{} [{}]", it.text, it.code))),
        );
        notices.extend(
            (!differing.is_empty())
                .then(|| ("Changed", format!("the file differs in {differing}"))),
        );
        notices
    }
}
