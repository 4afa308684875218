//! Gives a finished server a new name and a clean disk. The rebuild call is made once. If its
//! outcome cannot be known, the server is given up, since a used disk must never be started.

use tidemark_engine::fleet::reuse;
use tidemark_events::{Event, Power, ServerInfo, ServerSpec, Span};
use tidemark_hetzner::calls;
use tidemark_hetzner::wire::Action;

use super::job::{Halt, Job};
use crate::blueprint::Inputs;
use crate::convert;

const BETWEEN_LOOKS: Span = Span(3);
const MOST_LOOKS: u32 = 100;
/// No server boots, does a job and switches itself off in this time.
const SURELY_UNUSED_FOR: Span = Span(20);
/// Switches a drill's server off after its rebuild, so that it takes no job. `bootcmd` runs before
/// the image's own services start.
const IDLE_USER_DATA: &str = "#cloud-config\nbootcmd: [poweroff --force]\n";

impl Job {
    pub(super) async fn rename(&self) -> Result<Event, Halt> {
        let id = self.verify_ours_and_off().await?.id;
        let server = self
            .destroy(calls::rename(id.0, &self.server.name))
            .await??;
        let info = Box::new(convert::info(&server));
        if info.name != self.server.name {
            return Err(failed("Hetzner did not store the new name"));
        }
        Ok(Event::ServerChanged { info })
    }

    /// Any failure from the rebuild call onward is settled by `confirm_rebuild`.
    pub(super) async fn rebuild(&self) -> Result<Event, Halt> {
        let hook_values = self.run_before_create().await?;
        let inputs = self.look(|group, _| Some(Inputs::of(group)))?;
        self.latest_blueprint(&inputs).await?;
        let spec = self.look(|group, member| {
            Some(reuse::spec_after_rebuild(
                &group.servers,
                &group.fleet,
                member,
            ))
        })?;
        let Some(spec) = spec else {
            return Ok(self
                .given_up("the template has changed in a way that a rebuild cannot apply".into()));
        };
        let user_data = self.user_data(&inputs, &spec.placement, &hook_values)?;
        self.verify_ours_and_off().await?;

        let action = self
            .call_rebuild(spec, &user_data.unwrap_or_default())
            .await?;
        self.follow_rebuild(action).await
    }

    /// A running server was rebuilt: it was off, and only the rebuild can have started it. A server
    /// that is off may have done a job, so it is given up.
    pub(super) async fn confirm_rebuild(&self) -> Result<Event, Halt> {
        let mut info = self.info()?;
        if info.power != Power::Running {
            info = convert::info(&self.fetch().await?);
        }
        let failure =
            self.look(|_, member| Some(member.step_failure().map(|it| it.message.clone())))?;
        match info.power {
            Power::Running | Power::Starting => Ok(self.rebuilt(info)),
            Power::Off => Ok(self.given_up(
                failure.unwrap_or("it is off, and the rebuild call's outcome is unknown".into()),
            )),
            Power::Unknown => Err(failed("Hetzner does not say whether it runs")),
        }
    }

    pub(super) async fn try_rebuild(&self) -> Result<Event, Halt> {
        self.verify_ours().await?;
        let spec = self.look(|_, member| Some(member.spec().cloned()))?;
        let spec = spec.ok_or_else(|| failed("the image that it was made from is not known"))?;
        let action = self.call_rebuild(spec, IDLE_USER_DATA).await?;
        self.await_action(action).await?;
        Ok(self.rebuilt(convert::info(&self.fetch().await?)))
    }

    async fn verify_ours_and_off(&self) -> Result<ServerInfo, Halt> {
        let info = self.verify_ours().await?;
        if info.power != Power::Off {
            return Err(failed("someone has switched it on"));
        }
        Ok(info)
    }

    async fn call_rebuild(&self, spec: ServerSpec, user_data: &str) -> Result<Action, Halt> {
        let call = calls::rebuild(self.info()?.id.0, spec.placement.image, user_data);
        let (server, spec) = (self.server.clone(), Box::new(spec));
        self.announce(Event::RebuildRequested { server, spec })
            .await?;
        let answer = self.budget.act_at_once(call).await;
        Ok(answer.ok_or_else(|| failed("the API budget has no call left"))??)
    }

    async fn follow_rebuild(&self, mut action: Action) -> Result<Event, Halt> {
        let clock = &self.environment.clock;
        let mut under_way_at = clock.now();
        for _ in 0..MOST_LOOKS {
            if action.has_ended() {
                break;
            }
            clock.sleep(BETWEEN_LOOKS).await;
            let asked_at = clock.now();
            action = self
                .read_actions(&[action.id])
                .await?
                .pop()
                .unwrap_or(action);
            if !action.has_ended() {
                under_way_at = asked_at;
            }
        }
        if let Some(message) = action.failure() {
            return Ok(self.given_up(convert::plain(&message)));
        }
        if !action.has_ended() {
            return Err(Halt::NotNow);
        }
        let mut info = convert::info(&self.fetch().await?);
        // Starts the server if it is off and surely unused. Hetzner does not promise that a rebuild
        // starts it.
        if info.power == Power::Off && clock.now() <= under_way_at + SURELY_UNUSED_FOR {
            let start = self.destroy(calls::power_on(info.id.0)).await??;
            self.await_action(start).await?;
            info = convert::info(&self.fetch().await?);
        }
        Ok(self.rebuilt(info))
    }

    fn rebuilt(&self, info: ServerInfo) -> Event {
        Event::ServerRebuilt {
            server: self.server.clone(),
            info: Box::new(info),
        }
    }

    fn given_up(&self, why: String) -> Event {
        Event::StartFailed {
            server: self.server.clone(),
            message: format!("it could not be rebuilt: {why}"),
        }
    }
}

fn failed(message: &str) -> Halt {
    Halt::Failed {
        message: message.into(),
        lasting: false,
    }
}
