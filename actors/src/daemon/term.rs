//! A term: the actors that run while a daemon leads. They start from the log, and are then brought
//! in line with the file.

use std::sync::Arc;
use std::time::Duration;

use tidemark_engine::server::drill;
use tidemark_engine::{Group, State};
use tidemark_events::{
    ClockStep, Event, GroupName, Keys, Problem, ProjectName, Warning, WarningKind,
};
use tidemark_settings::change;
use tidemark_store::Epoch;
use tokio::sync::oneshot;

use super::{Process, StartError};
use crate::budget::{Budget, Reports};
use crate::journal::{Entry, Journal};
use crate::notifier::{Notifier, Shared as NotifierShared};
use crate::pollers::Poller;
use crate::timekeeper::{TOLERANCE, Timekeeper};
use crate::{Clock, Environment, GroupHandle, Plan, ProjectPlan, Stopped, Views, preflight};

/// A start waits no longer than this for Hetzner's time.
const LONGEST_WAIT_FOR_THE_TIME: Duration = Duration::from_secs(2);

/// Receives the write error that stops the journal.
pub(super) type Alarm = oneshot::Receiver<tidemark_store::Error>;

/// How a term begins.
pub(super) struct Opening {
    pub epoch: Epoch,
    /// The term begins as the process starts, and is not a later takeover.
    pub is_start: bool,
    pub events: Vec<Event>,
    /// If set, the file is not applied, and this warning says why.
    pub objection: Option<Warning>,
}

#[derive(Clone)]
pub(super) struct Term {
    views: Arc<Views>,
    timekeeper: Arc<Timekeeper>,
    environment: Environment,
    journal: Journal,
    notifier: Notifier,
    /// On a shared log, this daemon's id.
    id: Option<String>,
}

impl Term {
    pub async fn start(process: &Process, opening: Opening) -> Result<(Self, Alarm), StartError> {
        let (plan, state) = (process.plan.borrow().clone(), process.views.state());
        let (views, environment) = (process.views.clone(), process.environment.clone());
        set_the_time(&process.timekeeper, &plan, &state, &environment).await;
        if opening.is_start {
            views.clock.note_start();
        }
        let store = process.store.clone();
        let (journal, alarm) = Journal::start(
            store.clone(),
            opening.epoch,
            &state,
            &environment,
            views.clone(),
        );
        let notifier = Notifier::start(NotifierShared {
            store,
            views: views.clone(),
            journal: journal.clone(),
            environment: environment.clone(),
        });
        let (timekeeper, id) = (process.timekeeper.clone(), process.id.clone());
        let term = Self {
            views,
            timekeeper,
            environment,
            journal,
            notifier,
            id,
        };
        match term.open(&plan, state, opening).await {
            Ok(()) => Ok((term, alarm)),
            Err(StartError::Stopped(_)) => {
                Err(alarm.await.map_or(Stopped.into(), StartError::Store))
            }
            Err(error) => Err(error),
        }
    }

    async fn open(&self, plan: &Plan, state: State, opening: Opening) -> Result<(), StartError> {
        let now = self.environment.clock.now();
        if state.at > now + TOLERANCE {
            self.journal.note_step(ClockStep {
                from: state.at,
                to: now,
            });
        }
        let mut events = Vec::new();
        if state.seq == 0 {
            events.push(Event::LogCreated {
                log_id: state.log_id,
            });
        }
        if opening.is_start && !self.environment.is_for_a_drill {
            events.push(Event::DaemonStarted {
                version: env!("CARGO_PKG_VERSION").into(),
            });
        }
        events.extend(opening.events);
        if !events.is_empty() {
            self.journal
                .append(Entry {
                    events,
                    ..Entry::default()
                })
                .await?;
        }
        for (name, group) in state.groups {
            let handle = GroupHandle::start(name, &self.environment, &self.journal, &self.views);
            if drill::under_way(&group.servers).is_some_and(|drill| drill.stopped.is_none()) {
                handle.record(Event::DrillInterrupted).await?;
            }
        }
        match opening.objection {
            None => self.follow(plan).await?,
            Some(warning) => self.keep_settings(plan, warning).await?,
        }
        let timekeeper = self.timekeeper.clone();
        actix::spawn(timekeeper.watch_host(self.journal.clone(), self.views.clone()));
        Ok(())
    }

    pub fn warn(&self, kind: WarningKind, warning: Option<Warning>) {
        self.journal
            .warn_every_project(&self.views, kind, |_| warning.clone());
    }

    /// A plan that fails its checks changes nothing.
    pub async fn reload(&self, plan: &Plan) -> Result<(), StartError> {
        preflight::before_reload(plan, &self.views.state(), &self.environment).await?;
        self.follow(plan).await
    }

    pub async fn note_stop(&self) -> Result<(), Stopped> {
        let entry = Entry {
            events: vec![Event::DaemonStopped],
            ..Entry::default()
        };
        if let Some(commit) = self.journal.append(entry).await? {
            self.notifier.await_deliveries(commit.last()).await;
        }
        Ok(())
    }

    /// Applies the file. Groups come before projects: a group cannot act until its project has a
    /// budget, so it never acts on outdated settings.
    async fn follow(&self, plan: &Plan) -> Result<(), StartError> {
        self.use_own_parts(plan).await?;
        if !self.environment.is_for_a_drill {
            self.notifier.forget_others(plan).await?;
        }
        self.follow_hooks(plan).await?;
        for name in self
            .views
            .group_names()
            .iter()
            .filter(|name| !plan.groups.contains_key(name))
        {
            let handle = self.views.running.handle(name).ok_or(Stopped)?;
            handle
                .derive(|group| change::left_the_file(group).into_iter().collect())
                .await?;
        }
        for (name, keys) in &plan.groups {
            let outcome = self.follow_group(name, keys.clone(), plan).await?;
            outcome.map_err(|all| {
                StartError::Settings(all.into_iter().map(|it| it.in_group(name)).collect())
            })?;
        }
        // Reads the file's parts again, to drop what only the earlier file named.
        self.environment.follow_file(plan, &self.views.state());
        for (name, project) in &plan.projects {
            self.follow_project(name, project).await?;
        }
        self.note_applied(plan).await?;
        self.warn(WarningKind::ReloadFailed, None);
        self.warn(WarningKind::FileDiffers, None);
        Ok(())
    }

    /// Runs on the settings in the log instead of the file's, and raises `warning`.
    async fn keep_settings(&self, plan: &Plan, warning: Warning) -> Result<(), StartError> {
        self.use_own_parts(plan).await?;
        for (name, project) in &plan.projects {
            let (known, mut project) = (self.views.project(name), project.clone());
            if known.seq > 0 {
                (project.reserve, project.max_servers) = (known.reserve, known.max_servers);
            }
            self.follow_project(name, &project).await?;
        }
        self.warn(warning.kind(), Some(warning));
        Ok(())
    }

    /// Takes webhooks, sources and hooks from the file, since the log holds no secret or command.
    async fn use_own_parts(&self, plan: &Plan) -> Result<(), StartError> {
        if !self.environment.is_for_a_drill {
            self.notifier.follow(plan).await?;
        }
        self.environment.follow_file(plan, &self.views.state());
        for (name, hooks) in &plan.hooks {
            self.views
                .configured
                .hooks
                .insert(name.clone(), hooks.clone());
        }
        self.views
            .configured
            .hooks
            .retain(|name, _| plan.hooks.contains_key(name));
        Ok(())
    }

    async fn note_applied(&self, plan: &Plan) -> Result<(), Stopped> {
        let Some(daemon) = self.id.clone() else {
            return Ok(());
        };
        let fingerprint = plan.fingerprint();
        if !self.views.whole().files.is_in_force(&fingerprint) {
            let events = vec![Event::FileApplied {
                fingerprint,
                daemon,
            }];
            self.journal
                .append(Entry {
                    events,
                    ..Entry::default()
                })
                .await?;
        }
        Ok(())
    }

    async fn follow_hooks(&self, plan: &Plan) -> Result<(), Stopped> {
        for name in self.views.group_names() {
            let change = self
                .views
                .group(&name, |group| plan.hooks_change(&name, Some(group)));
            if let (Some(event), Some(handle)) =
                (change.flatten(), self.views.running.handle(&name))
            {
                handle.record(event).await?;
            }
        }
        Ok(())
    }

    async fn follow_group(
        &self,
        name: &GroupName,
        keys: Keys,
        plan: &Plan,
    ) -> Result<Result<(), Vec<Problem>>, Stopped> {
        let projects = plan.project_names();
        if let Some(handle) = self.views.running.handle(name) {
            let change = move |group: &Group, _| {
                change::from_file(Some(group), &keys, &projects).map(Vec::from_iter)
            };
            return Ok(handle.propose(change).await?.map(drop));
        }
        let first = match change::from_file(None, &keys, &projects) {
            Ok(Some(Event::SettingsChanged(first))) => first,
            other => return Ok(other.map(drop)),
        };
        let project = Some(first.settings.project.clone());
        let mut events = vec![Event::SettingsChanged(first)];
        events.extend(plan.hooks_change(name, None));
        let entry = Entry {
            project,
            group: Some(name.clone()),
            events,
            basis: None,
        };
        self.journal.append(entry).await?;
        GroupHandle::start(name.clone(), &self.environment, &self.journal, &self.views);
        Ok(Ok(()))
    }

    async fn follow_project(
        &self,
        name: &ProjectName,
        plan: &ProjectPlan,
    ) -> Result<(), StartError> {
        let known = self.views.project(name);
        if known.seq == 0 || (known.reserve, known.max_servers) != (plan.reserve, plan.max_servers)
        {
            let events = vec![Event::ProjectConfigured {
                reserve: plan.reserve,
                max_servers: plan.max_servers,
            }];
            self.journal
                .append(Entry {
                    project: Some(name.clone()),
                    events,
                    ..Entry::default()
                })
                .await?;
        }
        self.views.configured.project_names.insert(name.clone());
        if let Some(budget) = self.views.running.budget(name) {
            budget.reconfigure(plan.clone()).await;
            return Ok(());
        }
        let reports = Some(Reports {
            journal: self.journal.clone(),
            views: self.views.clone(),
            timekeeper: self.timekeeper.clone(),
        });
        let budget = Budget::start(name, plan, &known, &self.environment, reports)
            .map_err(StartError::Token)?;
        self.views
            .running
            .budgets
            .insert(name.clone(), budget.clone());
        Poller::spawn(
            name.clone(),
            self.environment.clone(),
            budget,
            self.journal.clone(),
            self.views.clone(),
        );
        Ok(())
    }
}

/// Asks Hetzner for the time if the clock is far from the log's last event. The gap may be downtime
/// or a wrong clock, and only Hetzner can tell which.
async fn set_the_time(
    timekeeper: &Timekeeper,
    plan: &Plan,
    state: &State,
    environment: &Environment,
) {
    timekeeper.restart();
    if timekeeper.now().0.abs_diff(state.at.0) <= TOLERANCE.0.into() {
        return;
    }
    if let Some((name, project)) = plan.projects.first_key_value()
        && let Ok(budget) = Budget::start(name, project, &Default::default(), environment, None)
        && let Ok(Some(date)) =
            tokio::time::timeout(LONGEST_WAIT_FOR_THE_TIME, budget.ask_the_time()).await
    {
        timekeeper.start_from(name, date);
    }
}
