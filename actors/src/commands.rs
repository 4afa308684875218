//! The entry point for operators' orders and changes of settings, from every channel.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tidemark_engine::Group;
use tidemark_engine::orders::{self, Command, Terms};
use tidemark_events::{GroupName, Hook, Problem, Requester, Seq};
use tidemark_query::effect::Effect;
use tidemark_query::words::orders::{Given, Refused, give};
use tidemark_settings::change::{self, Request};

use crate::blueprint::{self, Inputs, Lookup};
use crate::budget::Purpose;
use crate::inspector::unrecorded;
use crate::new_image::give_with;
use crate::shared_reads::SharedReads;
use crate::{Environment, Role, Standing, Stopped, Views};

/// Ends each message about a change that may or may not have been committed.
pub const OUTCOME_UNKNOWN: &str = "so the outcome is unknown: the change may have been made. Before \
    you repeat it, look with `tidemark status` and `tidemark timeline GROUP`";

#[derive(Clone)]
pub struct Commands {
    pub(crate) views: Arc<Views>,
    pub(crate) environment: Environment,
}

#[derive(Debug, thiserror::Error)]
pub enum Declined {
    #[error("{}", tidemark_query::words::no_such_group(.0, .1))]
    NoSuchGroup(GroupName, Vec<GroupName>),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotNow(String),
    #[error("{}", Problem::lines(.0))]
    Settings(Vec<Problem>),
    #[error("the settings have changed since they were read; read them again")]
    Outdated,
    #[error(transparent)]
    Stopped(#[from] Stopped),
    /// The daemon stopped while the change was being written to the log.
    #[error("the daemon is stopping or has lost its database, {OUTCOME_UNKNOWN}")]
    Unsettled,
}

impl From<Refused> for Declined {
    fn from(refused: Refused) -> Self {
        match refused {
            Refused::Invalid(why) => Self::Invalid(why),
            Refused::NotNow(why) => Self::NotNow(why),
        }
    }
}

impl Commands {
    pub fn is_for_a_drill(&self) -> bool {
        self.environment.is_for_a_drill
    }

    pub fn standing(&self) -> Standing {
        let mut standing = self.views.standing().clone();
        // Checks the lease too, because a daemon that was frozen may not yet know that it lost it.
        if standing.role == Role::Leader && !self.environment.lease.is_live() {
            (standing.role, standing.leader) = (Role::Follower, None);
        }
        standing
    }

    pub fn is_file_only(&self) -> bool {
        self.views.configured.is_file_only.load(Ordering::Relaxed)
    }

    pub fn now(&self) -> tidemark_events::Time {
        self.environment.clock.now()
    }

    pub fn look<T>(&self, name: &GroupName, look: impl FnOnce(&Group) -> T) -> Result<T, Declined> {
        self.views
            .group(name, look)
            .ok_or_else(|| Declined::NoSuchGroup(name.clone(), self.views.group_names()))
    }

    /// One step of fetching the group's history, out of this daemon's budget.
    pub async fn history(
        &self,
        name: &GroupName,
        data_dir: &std::path::Path,
        step: crate::Step,
    ) -> Result<crate::Fetched, Declined> {
        let group = self.look(name, Group::clone)?;
        if group.servers.read_in.is_none() {
            return Ok(crate::Fetched::Failed {
                cause: "the group's servers have not been read yet".into(),
                may_pass: true,
            });
        }
        let budget = self
            .views
            .running
            .budget(&group.settings().project)
            .ok_or(Stopped)?;
        Ok(crate::history::advance(&budget, &group, data_dir, step).await)
    }

    /// What the order would do, without giving it.
    pub async fn weigh(
        &self,
        name: &GroupName,
        command: &Command,
        by: Requester,
    ) -> Result<Given, Declined> {
        self.look(name, |_| ())?;
        let is_a_drill = matches!(command, Command::Drill { .. });
        if self.environment.is_for_a_drill && !is_a_drill && !matches!(command, Command::EndDrill) {
            return Err(Declined::NotNow(
                "the daemon is not running, and a drill is using its log".into(),
            ));
        }
        if is_a_drill {
            self.await_first_read(name).await;
        }
        if is_a_drill || matches!(command, Command::Replace { .. } | Command::Deploy { .. }) {
            self.refresh_blueprint(name).await?;
        }
        let image = self.image_of(name, command).await?;
        let (context, _) = self.views.context(name).ok_or(Stopped)?;
        let request = orders::Request {
            command,
            confirmed: None,
            context: &context,
            new_image: None,
            now: self.views.clock.now(),
        };
        let mut given = self.look(name, |group| give_with(image, group, request, by))??;
        if is_a_drill {
            given.effect += &format!(". {}", self.price_of_a_drill(name).await?);
        }
        Ok(given)
    }

    /// Gives the order. With `confirmed` terms, the order does what they say or is declined.
    pub async fn order(
        &self,
        name: &GroupName,
        command: Command,
        confirmed: Option<Terms>,
        by: Requester,
    ) -> Result<Given, Declined> {
        let weighed = self.weigh(name, &command, by.clone()).await?;
        let is_a_drill = matches!(command, Command::Drill { .. });
        if is_a_drill {
            self.ensure_token_writes(name).await?;
        }
        let (context, _) = self.views.context(name).ok_or(Stopped)?;
        let image = self.image_of(name, &command).await?;
        let (reply, answer) = tokio::sync::oneshot::channel();
        let events = move |group: &Group, now| {
            let request = orders::Request {
                command: &command,
                confirmed: confirmed.as_ref(),
                context: &context,
                new_image: None,
                now,
            };
            let given = give_with(image, group, request, by)?;
            let events = given.events.clone();
            let _ = reply.send(given);
            Ok::<_, Declined>(events)
        };
        self.views
            .running
            .handle(name)
            .ok_or(Stopped)?
            .propose(events)
            .await
            .map_err(|Stopped| Declined::Unsettled)??;
        let given = answer.await.map_err(|_| Stopped)?;
        Ok(if is_a_drill {
            Given {
                effect: weighed.effect,
                ..given
            }
        } else {
            given
        })
    }

    /// With `basis`, the change is made only if the settings are still those of that event.
    pub async fn change(
        &self,
        name: &GroupName,
        request: Request,
        by: Requester,
        basis: Option<Seq>,
    ) -> Result<(), Declined> {
        self.look(name, |_| ())?;
        // A reset is allowed, because it only undoes what was set before the file had `file_only`.
        if self.is_file_only() && !matches!(request, Request::Reset) {
            return Err(Declined::NotNow("the file sets file_only, so settings can change only in the file; edit it, and run `tidemark reload`".into()));
        }
        self.check_change(name, &request).await?;
        let events = move |group: &Group, _| match basis {
            Some(basis) if basis != group.settings_seq => Err(Declined::Outdated),
            _ => change::requested(group, &request, by)
                .map(Vec::from_iter)
                .map_err(Declined::Settings),
        };
        self.views
            .running
            .handle(name)
            .ok_or(Stopped)?
            .propose(events)
            .await
            .map_err(|Stopped| Declined::Unsettled)?
            .map(drop)
    }

    /// Runs every check that saving would. Returns the group as the change would leave it.
    pub async fn check_change(
        &self,
        name: &GroupName,
        request: &Request,
    ) -> Result<Group, Declined> {
        let group = self.look(name, Group::clone)?;
        let (settings, keys) = change::propose(&group, request).map_err(Declined::Settings)?;
        let before = self
            .environment
            .file()
            .lacks(name, group.settings(), &group.config().keys);
        let mut undefined = self.environment.file().lacks(name, &settings, &keys);
        undefined.retain(|problem| !before.contains(problem));
        if settings.load_balancer.is_some() && group.setup().hooks.contains(&Hook::Route) {
            undefined.push(Problem::new(
                "load_balancer",
                "cannot be combined with the file's route hook; keep members, or take the hook out",
            ));
        }
        if !undefined.is_empty() {
            return Err(Declined::Settings(undefined));
        }
        let change = change::requested(&group, request, group.config().by.clone())
            .map_err(Declined::Settings)?;
        let mut changed = group.clone();
        changed.apply(&unrecorded(name, group.at, Vec::from_iter(change)));
        self.ask_hetzner(&group, &mut changed, request).await?;
        Ok(changed)
    }

    /// What the change and then the order would do. Neither takes effect.
    pub async fn weigh_after(
        &self,
        name: &GroupName,
        change: &Request,
        command: &Command,
        by: Requester,
    ) -> Result<(Effect, Given), Declined> {
        let before = self.look(name, Group::clone)?;
        let group = self.check_change(name, change).await?;
        let (context, _) = self.views.context(name).ok_or(Stopped)?;
        let request = orders::Request {
            command,
            confirmed: None,
            context: &context,
            new_image: None,
            now: self.views.clock.now(),
        };
        Ok((Effect::between(&before, &group), give(&group, request, by)?))
    }

    /// Looks up the blueprint now, so that a snapshot published a moment ago makes servers
    /// outdated.
    async fn refresh_blueprint(&self, name: &GroupName) -> Result<(), Declined> {
        let inputs = self.look(name, Inputs::of)?;
        let (budget, handle) = self
            .views
            .running
            .budget(&inputs.settings.project)
            .zip(self.views.running.handle(name))
            .ok_or(Stopped)?;
        let lookup = Lookup {
            environment: &self.environment,
            budget: &budget,
            purpose: Purpose::Confirmation,
            shared: &SharedReads::default(),
        };
        let Some(resolved) = lookup.resolve(&inputs).await.transpose() else {
            return Ok(());
        };
        let recorded = blueprint::record(&handle, inputs, resolved).await;
        recorded.map(drop).map_err(|error| {
            Declined::NotNow(format!("the newest image cannot be looked up: {error}"))
        })
    }
}
