//! Why a group did, or did not, scale in one minute: the recorded decision, the state that it saw,
//! and what became of the servers that it named.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};
use tidemark_engine::load::window::{Direction, figure};
use tidemark_engine::{Group, State};
use tidemark_events::{
    Amount, Commit, Decision, Event, GroupName, Health, Metric, Minute, RuleTest, Seq, ServerName,
    Time,
};
use utoipa::ToSchema;

use crate::need::Need;
use crate::overview::{ServerView, settings_in_force};
use crate::verify::{Finding, recompute};
use crate::words;

const LAST_REVISION_OF_PLAIN_MEANS: u32 = 7;

#[derive(Debug, Serialize, ToSchema)]
pub struct Explanation {
    #[schema(value_type = String)]
    pub group: GroupName,
    #[schema(value_type = String)]
    pub minute: Minute,
    /// The decision's event, or the one that says why there is none.
    pub seq: Option<u64>,
    /// The answer in one sentence.
    pub outcome: String,
    pub policy: String,
    #[schema(value_type = Object)]
    pub settings: Map<String, Value>,
    /// As they were before the decision.
    pub servers: Vec<ServerView>,
    #[schema(value_type = Vec<String>)]
    pub counted: Vec<ServerName>,
    /// How many servers the group needs, for the load, the floor or as replacements. Null if unknown.
    pub needs: Option<u32>,
    /// How many servers the load alone needs, whatever the floor. Null without figures.
    pub load_needs: Option<u32>,
    /// Under `auto`: the load, the forecast, the headroom, and where each came from.
    pub forecast: Vec<String>,
    pub scale_out: Side,
    pub scale_in: Side,
    /// Under `queue`: each decision of the minute that did not wait for the next, and what it rests on.
    pub between_minutes: Vec<String>,
    /// Each server that was removed, and why it was chosen.
    pub chosen: Vec<String>,
    /// Each server that an earlier minute removed, and that still existed.
    pub leaving: Vec<String>,
    /// What became of the servers that were added or removed, and what else happened in the minute.
    pub aftermath: Vec<Consequence>,
    /// Another revision of the engine made the decision, and today's rules do not reach it.
    pub unchecked: bool,
    #[schema(value_type = Option<Object>)]
    pub decision: Option<Arc<Decision>>,
    /// The group as the decision found it.
    #[serde(skip)]
    pub before: Box<Group>,
    #[serde(skip)]
    followed: Vec<Followed>,
}

/// The tests of one direction.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Side {
    pub rules: Vec<RuleView>,
    pub guards: Vec<String>,
    pub stopped_by: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct RuleView {
    pub text: String,
    #[schema(value_type = String)]
    pub metric: Metric,
    pub figures: Vec<Figure>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Figure {
    #[schema(value_type = String)]
    pub minute: Minute,
    /// Null where the minute has no figure.
    #[schema(value_type = Option<f64>)]
    pub value: Option<Amount>,
    pub counted: usize,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Consequence {
    pub seq: u64,
    #[schema(value_type = String)]
    pub at: Time,
    pub text: String,
}

#[derive(Debug)]
struct Followed {
    server: ServerName,
    is_joining: bool,
}

impl Explanation {
    /// `None` unless `commit` is the group's decision for `minute`, or its record of having none.
    pub fn of(before: &State, name: &GroupName, minute: Minute, commit: &Commit) -> Option<Self> {
        let group = before
            .groups
            .get(name)
            .filter(|_| commit.group.as_ref() == Some(name))?;
        let (first, rest) = commit.events.split_first()?;
        // The verdicts on health are recorded after the decision, but it was made with them.
        let assessed = || {
            let mut group = group.clone();
            for event in rest {
                group.apply_verdict(event, commit.at);
            }
            group
        };
        let mut explanation = match first {
            Event::Decided(decision) if decision.minute == minute => Self {
                unchecked: matches!(
                    recompute(before, name, decision, &commit.events),
                    Finding::Unchecked
                ),
                ..Self::decided(&assessed(), decision)
            },
            Event::DecisionSkipped {
                minute: skipped, ..
            } if *skipped == minute => Self::undecided(&assessed(), minute),
            _ => return None,
        };
        (explanation.seq, explanation.outcome) = (Some(commit.first), words::sentence(first));
        for (event, seq) in rest.iter().zip(commit.first + 1..) {
            explanation.followed.extend(Followed::named_by(event));
            if words::is_noteworthy(event) || matches!(event, Event::ExchangeTried { .. }) {
                explanation.note(seq, commit.at, event);
            }
        }
        Some(explanation)
    }

    /// A minute of which the log holds neither a decision nor a reason for having none.
    pub fn undecided(group: &Group, minute: Minute) -> Self {
        let last = group
            .decisions
            .last_minute
            .map(|last| format!("; the previous decision was at {last}"))
            .unwrap_or_default();
        Self {
            group: group.name().clone(),
            minute,
            seq: None,
            outcome: format!(
                "no decision: Tidemark was stopped, starting, or had not reached it yet{last}"
            ),
            policy: words::summary(group),
            settings: settings_in_force(group),
            servers: group
                .members()
                .iter()
                .map(|member| ServerView::of(group, member))
                .collect(),
            counted: group
                .servers
                .serving(minute)
                .map(|member| member.name.clone())
                .collect(),
            needs: None,
            load_needs: None,
            forecast: Vec::new(),
            scale_out: Side::default(),
            scale_in: Side::default(),
            between_minutes: Vec::new(),
            chosen: Vec::new(),
            leaving: Vec::new(),
            aftermath: Vec::new(),
            unchecked: false,
            decision: None,
            before: group.clone().into(),
            followed: Vec::new(),
        }
    }

    fn decided(group: &Group, decision: &Arc<Decision>) -> Self {
        // An audit shows the figures that the decision saw.
        let mut group = Cow::Borrowed(group);
        if decision.revision <= LAST_REVISION_OF_PLAIN_MEANS {
            group.to_mut().load.history.keep_to_plain_means();
        }
        let group = group.as_ref();
        let need = Need::of(group, decision);
        let views = |tests: &[RuleTest], direction| {
            tests
                .iter()
                .map(|it| rule_view(group, it, direction, need))
                .collect()
        };
        let growth = words::without_observed_pace(decision);
        let serving = group.servers.serving(decision.minute);
        let work = serving
            .filter_map(|it| words::work_of(group, it, decision.minute))
            .collect();
        Self {
            scale_out: Side {
                rules: views(&decision.scale_out, Direction::Out),
                guards: [
                    words::shares(group, decision),
                    words::growth_guards(&growth, need),
                ]
                .concat(),
                stopped_by: words::stops(&growth, true),
            },
            scale_in: Side {
                rules: views(&decision.scale_in, Direction::In),
                guards: [
                    words::shrink_guards(decision, group.settings().cooldown),
                    work,
                ]
                .concat(),
                stopped_by: words::stops(decision, false),
            },
            needs: need.servers,
            load_needs: need.of_the_load,
            chosen: decision
                .removed
                .iter()
                .map(|it| words::removal(it, group.settings().busy.is_some()))
                .collect(),
            forecast: decision
                .forecast
                .as_ref()
                .zip(group.settings().auto)
                .map(|(it, auto)| words::forecast(it, group.settings(), auto, need))
                .unwrap_or_default(),

            decision: Some(decision.clone()),
            ..Self::undecided(group, decision.minute)
        }
    }

    /// Takes in a later commit.
    pub fn follow(&mut self, commit: &Commit) {
        if commit.group.as_ref() != Some(&self.group) {
            return;
        }
        if let Some(first @ Event::QueueDecided(decision)) = commit.events.first()
            && decision.decided_at.minute() == self.minute
        {
            // The minute's own decision often finds the work done, and would answer "no change".
            if self.between_minutes.is_empty()
                && !self.decision.as_ref().is_some_and(|it| it.acts())
            {
                self.outcome = words::sentence(first);
            }
            self.between_minutes.push(format!(
                "{}: {}",
                decision.decided_at,
                words::sentence(first)
            ));
            self.between_minutes.extend(
                words::queue::grounds(decision)
                    .iter()
                    .map(|it| format!("  {it}")),
            );
            self.followed
                .extend(commit.events.iter().filter_map(Followed::named_by));
        }
        for record in commit.records() {
            let event = record.event;
            let index = self
                .followed
                .iter()
                .position(|it| event.server().is_some_and(|named| named.name == it.server));
            let ends = index.filter(|index| self.followed[*index].ends_with(event));
            let is_news = words::is_noteworthy(event)
                && !matches!(event, Event::Decided(_) | Event::QueueDecided(_));
            if ends.is_some() || (is_news && (index.is_some() || record.at.minute() == self.minute))
            {
                self.note(record.seq, record.at, event);
            }
            ends.map(|index| self.followed.remove(index));
        }
    }

    /// Adds the minute's commits from before the decision, and says when its leaving servers were
    /// chosen.
    pub fn look_back(&mut self, at_the_start: Option<&Group>, earlier: &[Commit]) {
        let followed = std::mem::take(&mut self.followed);
        earlier.iter().for_each(|commit| self.follow(commit));
        self.followed = followed;
        self.aftermath.sort_by_key(|it| it.seq);
        self.leaving.extend(
            at_the_start
                .iter()
                .flat_map(|group| group.managed())
                .filter_map(|member| {
                    let minute = member.leaving()?.chosen_in;
                    Some(format!(
                        "{} was removed at {minute}; explain that minute to see why",
                        member.name
                    ))
                }),
        );
    }

    /// Whether each server that the decision named has arrived or gone.
    pub fn is_complete(&self) -> bool {
        self.followed.is_empty()
    }

    fn note(&mut self, seq: Seq, at: Time, event: &Event) {
        self.aftermath.push(Consequence {
            seq,
            at,
            text: words::sentence(event),
        });
    }
}

impl Followed {
    fn named_by(event: &Event) -> Option<Self> {
        Some(Self {
            server: event.added_or_removed()?.clone(),
            is_joining: event.addition().is_some(),
        })
    }

    fn ends_with(&self, event: &Event) -> bool {
        match event {
            Event::HealthChanged {
                health: Health::Healthy,
                ..
            }
            | Event::RemovalStarted { .. } => self.is_joining,
            Event::ServerTakenBack { .. }
            | Event::ServerReused { .. }
            | Event::ServerDeleted { .. }
            | Event::CreateRefused { .. } => true,
            _ => false,
        }
    }
}

impl RuleView {
    /// The figures in order, with a dash for each that is missing.
    pub fn figures_in_words(&self) -> String {
        let each = self.figures.iter().map(|it| {
            it.value
                .map_or("-".into(), |it| words::rounded(it).to_string())
        });
        let span = self.figures.first().zip(self.figures.last());
        let span = span
            .map(|(first, last)| format!("{} to {}", first.minute.clock(), last.minute.clock()));
        format!(
            "{}: {}",
            span.unwrap_or_default(),
            each.collect::<Vec<_>>().join("  ")
        )
    }
}

fn rule_view(group: &Group, test: &RuleTest, direction: Direction, need: Need) -> RuleView {
    let rule = group
        .settings()
        .scale_out
        .iter()
        .find(|rule| rule.metric == test.metric);
    let each = |minute| Figure {
        minute,
        value: rule
            .and_then(|rule| figure(&group.load.history, rule, direction, minute))
            .map(|it| it.value.amount()),
        counted: group
            .load
            .history
            .counted(minute)
            .map_or(0, |counted| counted.servers.len()),
    };
    RuleView {
        text: words::rule_test(test, direction == Direction::Out, need),
        metric: test.metric.clone(),
        figures: (test.until + 1 - test.minutes)
            .through(test.until)
            .map(each)
            .collect(),
    }
}
