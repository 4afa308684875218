//! A daemon: its read models, and while it leads, a term of actors.

mod leader;
mod scope;
mod standing;
mod term;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tidemark_engine::State;
use tidemark_events::{Problem, ProjectName, Warning, WarningKind};
use tidemark_store::{Epoch, Log, Store};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::hooks::HookRunner;
use crate::timekeeper::Timekeeper;
use crate::{Commands, Environment, Plan, Stopped, Views};
use leader::Leader;
pub use leader::Membership;
use scope::Scope;
pub use standing::{Role, Standing};
use term::{Alarm, Opening, Term};

/// A stop waits no longer than this to be recorded.
const LONGEST_WAIT_TO_STOP: Duration = Duration::from_secs(5);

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

/// A running daemon. Its actors live as long as their actix system, or until it loses the lease.
pub struct Daemon {
    pub views: Arc<Views>,
    pub log: Arc<dyn Log>,
    process: Rc<Process>,
    leader: Option<(Rc<Leader>, JoinHandle<()>)>,
    failure: Alarm,
}

/// The parts of a daemon that outlast a term.
struct Process {
    views: Arc<Views>,
    store: Arc<dyn Store>,
    timekeeper: Arc<Timekeeper>,
    environment: Environment,
    /// This daemon's id, on a shared log.
    id: Option<String>,
    plan: RefCell<Plan>,
    fingerprint: RefCell<String>,
    scope: RefCell<Option<Scope>>,
    term: RefCell<Option<Term>>,
}

impl Daemon {
    /// Starts a daemon on a log of its own. `state` is the store's, with a fresh `log_id` if the
    /// store is empty. The plan has passed [`crate::preflight()`].
    pub async fn start(
        plan: &Plan,
        state: State,
        store: Arc<dyn Store>,
        environment: Environment,
    ) -> Result<Self, StartError> {
        let process = Process::new(plan, state, store, environment, None);
        let opening = Opening {
            epoch: Epoch::default(),
            is_start: true,
            events: Vec::new(),
            objection: None,
        };
        let failure = process.begin_term(opening).await?;
        Ok(Self::of(process, None, failure))
    }

    /// Starts a daemon on a shared log, and returns once it leads or follows.
    pub async fn join(
        plan: &Plan,
        state: State,
        membership: Membership,
        environment: Environment,
    ) -> Result<Self, StartError> {
        let (store, id) = (membership.store.clone(), membership.id.clone());
        let process = Process::new(plan, state, store, environment, Some(id));
        let ((started, outcome), (alarm, failure)) = (oneshot::channel(), oneshot::channel());
        let leader = Rc::new(Leader::new(process.clone(), membership, started));
        let running = leader.clone();
        let task = actix::spawn(async move {
            if let Some(error) = running.run().await {
                let _ = alarm.send(error);
            }
        });
        outcome.await.map_err(|_| Stopped)??;

        Ok(Self::of(process, Some((leader, task)), failure))
    }

    fn of(
        process: Rc<Process>,
        leader: Option<(Rc<Leader>, JoinHandle<()>)>,
        failure: Alarm,
    ) -> Self {
        Self {
            views: process.views.clone(),
            log: process.store.log(),
            process,
            leader,
            failure,
        }
    }

    /// Warns every group of a reload that failed, or with `None` ends that warning.
    pub fn note_reload(&self, failure: Option<String>) {
        if let Some(term) = &*self.process.term.borrow() {
            let warning = failure.map(|message| Warning::ReloadFailed { message });
            term.warn(WarningKind::ReloadFailed, warning);
        }
    }

    /// A plan that fails its checks changes nothing. A follower keeps the plan for when it leads.
    pub async fn reload(&self, plan: &Plan) -> Result<(), StartError> {
        let next = plan.clone();
        if let Some(reload) = self
            .process
            .in_term(async move |term| term.reload(&next).await)
        {
            reload.await??;
        }
        self.process.take_plan(plan);
        Ok(())
    }

    pub fn commands(&self) -> Commands {
        Commands {
            views: self.views.clone(),
            environment: self.process.environment.clone(),
        }
    }

    /// Records the stop, and then resigns.
    pub async fn stop(&self) -> Result<(), Stopped> {
        let mut outcome = Ok(());
        if let Some(noting) = self.process.in_term(async |term| term.note_stop().await) {
            let noted = tokio::time::timeout(LONGEST_WAIT_TO_STOP, noting).await;
            outcome = noted.unwrap_or(Err(Stopped)).flatten();
        }
        self.resign().await;
        outcome
    }

    /// Gives up the lease and kills every running hook, since the next term runs those hooks again.
    pub async fn resign(&self) {
        if let Some((leader, task)) = &self.leader {
            task.abort();
            leader.resign().await;
        }
        self.process.environment.hook_runner.kill_all();
    }

    /// Resolves with the fault of the log that has stopped the daemon for good.
    pub async fn failure(&mut self) -> Option<tidemark_store::Error> {
        (&mut self.failure).await.ok()
    }
}

impl Process {
    fn new(
        plan: &Plan,
        state: State,
        store: Arc<dyn Store>,
        mut environment: Environment,
        id: Option<String>,
    ) -> Rc<Self> {
        let timekeeper = Arc::new(Timekeeper::new(environment.clock.clone()));
        environment.clock = timekeeper.clone();
        let process = Self {
            views: Arc::new(Views::of(state, timekeeper.clone())),
            store,
            timekeeper,
            environment,
            id,
            plan: RefCell::default(),
            fingerprint: RefCell::default(),
            scope: RefCell::default(),
            term: RefCell::default(),
        };
        process.take_plan(plan);
        process.show_projects();
        Rc::new(process)
    }

    fn take_plan(&self, plan: &Plan) {
        self.environment.follow_file(plan, &self.views.state());
        self.views
            .configured
            .is_file_only
            .store(plan.file_only, Ordering::Relaxed);
        self.plan.replace(plan.clone());
        self.fingerprint.replace(plan.fingerprint());
        self.compare_files();
    }

    /// Shows the file's projects that the log has. A term adds the others as it records them.
    fn show_projects(&self) {
        for name in self.plan.borrow().projects.keys() {
            if self.views.projects.contains_key(name) {
                self.views.configured.project_names.insert(name.clone());
            }
        }
    }

    fn compare_files(&self) {
        if self.id.is_some() {
            let is_in_force = self
                .views
                .whole()
                .files
                .is_in_force(&self.fingerprint.borrow());
            self.views.standing().file_differs = !is_in_force;
        }
    }

    async fn begin_term(self: &Rc<Self>, opening: Opening) -> Result<Alarm, StartError> {
        let (scope, process) = (Scope::new(), self.clone());
        let starting = scope.run(async move { Term::start(&process, opening).await });
        self.scope.replace(Some(scope));
        let (term, alarm) = starting.await??;
        self.term.replace(Some(term));
        Ok(alarm)
    }

    async fn end_term(&self) {
        self.term.take();
        if let Some(scope) = self.scope.take() {
            scope.close().await;
        }
        self.views.running.end_term();
    }

    /// Runs `work` in the term, so the actors that it starts end with the term. `None` for a
    /// follower.
    fn in_term<T: 'static, Work>(
        &self,
        work: Work,
    ) -> Option<impl Future<Output = Result<T, Stopped>> + use<T, Work>>
    where
        Work: AsyncFnOnce(Term) -> T + 'static,
    {
        let term = self.term.borrow().clone()?;
        Some(
            self.scope
                .borrow()
                .as_ref()?
                .run(async move { work(term).await }),
        )
    }
}
