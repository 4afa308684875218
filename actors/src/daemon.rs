//! Starts the actors from the log, and brings them in line with the configuration.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tidemark_engine::rules::drill;

use tidemark_engine::{Group, State};
use tidemark_events::{
    ClockStep, Event, GroupName, Keys, LogId, Problem, ProjectName, Warning, WarningKind,
};
use tidemark_settings::change;
use tidemark_store::{Log, Store};
use tokio::sync::oneshot;

use crate::budget::{Budget, Reports};
use crate::journal::{Entry, Journal};
use crate::notifier::{Notifier, Shared as NotifierShared};
use crate::pollers::Poller;
use crate::timekeeper::{TOLERANCE, Timekeeper};
use crate::{Commands, Environment, GroupHandle, Plan, ProjectPlan, Stopped, Views, preflight};

/// A start waits no longer than this to hear Hetzner's time.
const LONGEST_WAIT_FOR_THE_TIME: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{}", Problem::lines(.0))]
    Settings(Vec<Problem>),
    #[error("{0}")]
    Token(String),
    #[error(
        "cannot check the new groups of project {project}: {error}; check the network and the \
         endpoint"
    )]
    Unreachable {
        project: ProjectName,
        error: tidemark_hetzner::Error,
    },
    #[error(transparent)]
    Store(#[from] tidemark_store::Error),
    #[error(transparent)]
    Stopped(#[from] Stopped),
}

/// The running actors. They live as long as the actix system that they were started in.
pub struct Daemon {
    pub views: Arc<Views>,
    pub log: Arc<dyn Log>,
    log_id: LogId,
    timekeeper: Arc<Timekeeper>,
    environment: Environment,
    journal: Journal,
    notifier: Notifier,
    failure: oneshot::Receiver<tidemark_store::Error>,
}

impl Daemon {
    /// `state` is the store's, with a fresh `log_id` if it is empty. The plan has passed
    /// [`preflight()`].
    pub async fn start(
        plan: &Plan,
        state: State,
        store: Arc<dyn Store>,
        environment: Environment,
    ) -> Result<Self, StartError> {
        environment.secret_names.add(&plan.secret_variables);
        let timekeeper = Arc::new(set_the_time(plan, &state, &environment).await);
        let environment = Environment {
            clock: timekeeper.clone(),
            ..environment
        };
        let clock = environment.clock.clone();
        let views = Arc::new(Views {
            projects: state.projects.clone().into_iter().collect(),
            groups: state.groups.clone().into_iter().collect(),
            started: (clock.clone(), clock.now()).into(),
            ..Views::default()
        });
        views.head.send_replace(state.seq);
        let log = store.log();
        let (journal, failure) = Journal::start(
            store.clone(),
            &state,
            environment.clock.clone(),
            views.clone(),
        );
        let shared = NotifierShared {
            store,
            views: views.clone(),
            journal: journal.clone(),
            environment: environment.clone(),
        };
        let (log_id, notifier) = (state.log_id.clone(), Notifier::start(shared));
        let mut daemon = Self {
            views,
            log,
            log_id,
            timekeeper,
            environment,
            journal,
            notifier,
            failure,
        };
        match daemon.open(plan, state).await {
            Err(StartError::Stopped(_)) => Err(daemon
                .failure()
                .await
                .map_or(Stopped.into(), StartError::Store)),
            outcome => outcome.map(|()| daemon),
        }
    }

    async fn open(&self, plan: &Plan, state: State) -> Result<(), StartError> {
        let now = self.environment.clock.now();
        if state.at > now + TOLERANCE {
            self.journal.note_step(ClockStep {
                from: state.at,
                to: now,
            });
        }
        let created = (state.seq == 0).then(|| Event::LogCreated {
            log_id: state.log_id,
        });
        let started = Event::DaemonStarted {
            version: env!("CARGO_PKG_VERSION").into(),
        };
        let started = Some(started).filter(|_| !self.environment.is_for_a_drill);
        let events: Vec<Event> = created.into_iter().chain(started).collect();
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
            if drill::under_way(&group).is_some_and(|drill| drill.stopped.is_none()) {
                handle.record(Event::DrillInterrupted).await?;
            }
        }
        self.follow(plan).await?;
        let timekeeper = self.timekeeper.clone();
        actix::spawn(timekeeper.watch_host(self.journal.clone(), self.views.clone()));
        Ok(())
    }

    /// Warns every group of a reload that failed, or with `None` ends that warning.
    pub fn note_reload(&self, failure: Option<String>) {
        let warning = failure.map(|message| Warning::ReloadFailed { message });
        for name in self.views.project_names() {
            let warnings = self.views.project(&name).warnings;
            if let Some(event) = warnings.change(WarningKind::ReloadFailed, warning.clone()) {
                self.journal.note(&name, event);
            }
        }
    }

    /// A plan that fails its checks changes nothing.
    pub async fn reload(&self, plan: &Plan) -> Result<(), StartError> {
        let groups = self
            .views
            .groups
            .iter()
            .map(|group| (group.key().clone(), group.clone()))
            .collect();
        preflight::before_reload(
            plan,
            &State {
                log_id: self.log_id.clone(),
                groups,
                ..State::default()
            },
            &self.environment,
        )
        .await?;
        self.follow(plan).await
    }

    pub fn commands(&self) -> Commands {
        Commands {
            views: self.views.clone(),
            environment: self.environment.clone(),
        }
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

    /// No hook outlives a clean stop, since the next start runs it again.
    pub fn kill_hooks(&self) {
        self.environment.hook_runner.kill_all();
    }

    /// Resolves with the write error that has stopped the journal.
    pub async fn failure(&mut self) -> Option<tidemark_store::Error> {
        (&mut self.failure).await.ok()
    }

    /// Groups come first: until its project has a budget, no group can act on outdated settings.
    async fn follow(&self, plan: &Plan) -> Result<(), StartError> {
        if !self.environment.is_for_a_drill {
            self.notifier.follow(plan).await?;
        }
        self.views
            .is_file_only
            .store(plan.file_only, Ordering::Relaxed);
        self.environment.prometheus.follow(&plan.prometheus);
        self.follow_hooks(plan).await?;
        for name in self
            .views
            .group_names()
            .iter()
            .filter(|name| !plan.groups.contains_key(name))
        {
            let handle = self.views.handle(name).ok_or(Stopped)?;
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
        for (name, project) in &plan.projects {
            self.follow_project(name, project).await?;
        }
        self.note_reload(None);
        Ok(())
    }

    async fn follow_hooks(&self, plan: &Plan) -> Result<(), Stopped> {
        for (name, hooks) in &plan.hooks {
            self.views.hooks.insert(name.clone(), hooks.clone());
        }
        self.views
            .hooks
            .retain(|name, _| plan.hooks.contains_key(name));
        for name in self.views.group_names() {
            let change = self
                .views
                .group(&name, |group| plan.hooks_change(&name, Some(group)));
            if let (Some(event), Some(handle)) = (change.flatten(), self.views.handle(&name)) {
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
        if let Some(handle) = self.views.handle(name) {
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
        if let Some(budget) = self.views.budget(name) {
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
        self.views.budgets.insert(name.clone(), budget.clone());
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

/// A gap since the log's last event may be downtime or a wrong clock, and only Hetzner can tell.
async fn set_the_time(plan: &Plan, state: &State, environment: &Environment) -> Timekeeper {
    let timekeeper = Timekeeper::new(environment.clock.clone());
    if environment.clock.now().0.abs_diff(state.at.0) <= TOLERANCE.0.into() {
        return timekeeper;
    }
    let Some((name, project)) = plan.projects.first_key_value() else {
        return timekeeper;
    };
    if let Ok(budget) = Budget::start(name, project, &Default::default(), environment, None)
        && let Ok(Some(date)) =
            tokio::time::timeout(LONGEST_WAIT_FOR_THE_TIME, budget.ask_the_time()).await
    {
        timekeeper.start_from(name, date);
    }
    timekeeper
}
