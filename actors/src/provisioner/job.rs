//! One step for one server, and what every step needs.

use std::net::IpAddr;
use std::sync::Arc;

use tidemark_engine::server::{firewalls, ownership};
use tidemark_engine::{Group, Member};
use tidemark_events::{Event, GroupName, ServerInfo, ServerRef, Span, Step, Time};
use tidemark_hetzner::wire::{Action, Server};
use tidemark_hetzner::{Call, Error, Handling, calls};

use super::hooks::HookOutputs;
use crate::budget::{Budget, Purpose};
use crate::{Environment, GroupHandle, Stopped, Views, convert};

/// The pause between two checks of something that is under way.
pub(super) const PAUSE: Span = Span(5);
const ACTION_POLLS: u32 = 20;

pub(super) struct Job {
    pub group: GroupName,
    pub server: ServerRef,
    pub step: Step,
    pub handle: GroupHandle,
    pub budget: Budget,
    pub environment: Environment,
    pub views: Arc<Views>,
    pub hook_outputs: HookOutputs,
}

/// Why a step ended before its goal.
pub(super) enum Halt {
    Failed {
        message: String,
        lasting: bool,
    },
    /// Nothing went wrong, but the step is no longer due or cannot go on yet.
    NotNow,
    /// The step found something else, and this event records it.
    Found(Box<Event>),
    /// The step needs no call, and has already recorded its event.
    Recorded,
    Stopped,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        let lasting = matches!(
            error.handling(),
            Handling::Lasting | Handling::Quota | Handling::BadToken
        );
        Self::Failed {
            message: error.to_string(),
            lasting,
        }
    }
}

impl From<Stopped> for Halt {
    fn from(_: Stopped) -> Self {
        Self::Stopped
    }
}

fn is_due(group: &Group, server: &ServerRef, step: Step, now: Time) -> bool {
    let Some(member) = group.member(server) else {
        return false;
    };
    let at = match step {
        Step::RestoreFirewalls => firewalls::restore_at(&group.servers, member),
        _ => group
            .next_step(member, now)
            .filter(|due| due.step == step)
            .map(|due| due.at),
    };
    at.is_some_and(|at| at <= now)
}

impl Job {
    pub async fn run(self) -> Result<(), Stopped> {
        let server = self.server.clone();
        let outcome = match self.step {
            Step::Create => self.create().await,
            Step::Cancel => self.cancel().await,
            Step::FollowActions => self.follow_actions().await,
            Step::AwaitRunning => self.await_running().await,
            Step::Attach => self.attach().await,
            Step::CallDrain => self.call_drain().await,
            Step::AwaitDrain => self.await_drain().await,
            Step::Detach => self.detach().await,
            Step::Release => Ok(Event::ServerReleased {
                server: server.clone(),
            }),
            Step::Shutdown => self.shut_down().await,
            Step::Delete => self.delete().await,
            Step::Claim => self.claim().await,
            Step::Disown => self.disown().await,
            Step::AskBusy => self.ask_busy().await,
            Step::Probe => self.probe().await,
            Step::Measure => self.measure().await,
            Step::Rename => self.rename().await,
            Step::Rebuild => self.rebuild().await,
            Step::ConfirmRebuild => self.confirm_rebuild().await,
            Step::TryRebuild => self.try_rebuild().await,
            Step::List => self.list().await,
            Step::Unlist => self.unlist().await,
            Step::Label => self.label().await,
            Step::Unlabel => self.unlabel().await,
            Step::UnpinFirewalls => Err(Halt::NotNow),
            Step::RestoreFirewalls => self.restore_firewalls().await,
        };
        let event = match outcome {
            Ok(event) => event,
            Err(Halt::Found(event)) => *event,
            Err(Halt::Failed { message, lasting }) => Event::StepFailed {
                server: server.clone(),
                step: self.step,
                message,
                lasting,
            },
            Err(Halt::NotNow) => {
                self.environment.clock.sleep(PAUSE).await;
                return Ok(());
            }
            Err(Halt::Recorded) => return Ok(()),
            Err(Halt::Stopped) => return Err(Stopped),
        };
        // Drops the event if a poll saw the server go first, or already found the requested server.
        let needs_a_request = matches!(self.step, Step::Create | Step::Cancel);
        let unless_overtaken = move |group: &Group| {
            let member = group.member(&server);
            let is_news = member.is_some_and(|it| {
                let was_reused_since = it.is_rebuilding() && it.name != server.name;
                (!needs_a_request || it.request().is_some()) && !was_reused_since
            });
            Vec::from_iter(is_news.then_some(event))
        };
        self.handle.derive(unless_overtaken).await
    }

    pub fn look<T>(&self, look: impl FnOnce(&Group, &Member) -> Option<T>) -> Result<T, Halt> {
        self.views
            .group(&self.group, |group| {
                look(group, group.member(&self.server)?)
            })
            .flatten()
            .ok_or(Halt::NotNow)
    }

    pub fn info(&self) -> Result<ServerInfo, Halt> {
        self.look(|_, member| member.info().cloned())
    }

    pub fn address(&self) -> Result<Option<IpAddr>, Halt> {
        self.look(|group, member| Some(group.setup().address_of(member.info()?)))
    }

    pub fn ensure_due(&self) -> Result<(), Halt> {
        self.look(|group, _| {
            is_due(group, &self.server, self.step, self.views.clock.now()).then_some(())
        })
    }

    /// Makes an intent durable before its call, unless a decision has overtaken the step.
    pub async fn announce(&self, intent: Event) -> Result<(), Halt> {
        let (server, step) = (self.server.clone(), self.step);
        let if_due = move |group: &Group, now| {
            if is_due(group, &server, step, now) {
                Ok(vec![intent])
            } else {
                Err(())
            }
        };
        self.handle
            .propose(if_due)
            .await?
            .map(drop)
            .map_err(|()| Halt::NotNow)
    }

    pub async fn call<T>(&self, call: Call<T>) -> Result<T, Error> {
        self.budget.call(Purpose::Act, call).await
    }

    /// Makes a destructive call at once. With no budget, the step starts again, so that its checks
    /// are fresh when the call is made.
    pub async fn destroy<T>(&self, call: Call<T>) -> Result<Result<T, Error>, Halt> {
        self.budget.act_at_once(call).await.ok_or(Halt::NotNow)
    }

    /// The server as Hetzner has it now. If it is gone, that is the step's outcome.
    pub async fn fetch(&self) -> Result<Server, Halt> {
        match self.call(calls::server(self.info()?.id.0)).await {
            Err(error) if error.handling() == Handling::NotFound => {
                let by_tidemark = self.look(|_, member| Some(member.is_being_deleted()))?;
                Err(Halt::Found(
                    Event::ServerDeleted {
                        server: self.server.clone(),
                        by_tidemark,
                    }
                    .into(),
                ))
            }
            answer => Ok(answer?),
        }
    }

    /// Before any destructive call, both the log and the server's labels must say that it is ours.
    pub async fn verify_ours(&self) -> Result<ServerInfo, Halt> {
        let info = convert::info(&self.fetch().await?);
        // A changed power state is recorded first, since it decides whether `busy` asks the server.
        let is_same_power = self.look(|group, member| {
            Some(group.settings().busy.is_none() || member.power() == Some(info.power))
        })?;
        if !is_same_power
            || !self
                .look(|group, member| Some(ownership::may_destroy(group.setup(), member, &info)))?
        {
            return Err(Halt::Found(
                Event::ServerChanged {
                    info: Box::new(info),
                }
                .into(),
            ));
        }
        self.ensure_due()?;
        Ok(info)
    }

    pub async fn read_actions(&self, ids: &[u64]) -> Result<Vec<Action>, Error> {
        let actions = self
            .budget
            .call(Purpose::Inventory, calls::actions(ids))
            .await?;
        match ids
            .iter()
            .find(|id| actions.iter().all(|action| action.id != **id))
        {
            Some(id) => Err(Error::Malformed(format!("it lacks action {id}"))),
            None => Ok(actions),
        }
    }

    pub async fn await_action(&self, mut action: Action) -> Result<(), Halt> {
        for poll in 0..ACTION_POLLS {
            if action.has_ended() {
                break;
            }
            self.environment.clock.sleep(Span(1 + poll)).await;
            let id = action.id;
            action = self
                .read_actions(&[id])
                .await?
                .into_iter()
                .find(|it| it.id == id)
                .unwrap_or(action);
        }
        let unfinished =
            (!action.has_ended()).then(|| format!("{} has not finished", action.command));
        action.failure().or(unfinished).map_or(Ok(()), |message| {
            Err(Halt::Failed {
                message: convert::plain(&message),
                lasting: false,
            })
        })
    }
}
