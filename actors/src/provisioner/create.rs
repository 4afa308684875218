//! Turning a request into exactly one server, or none.

use tidemark_engine::Group;
use tidemark_engine::rules::placement;
use tidemark_events::{Blueprint, Event, Placement, Refusal, ServerInfo, ServerSpec};
use tidemark_hetzner::wire::{NewFirewall, NewPublicNet, NewServer};
use tidemark_hetzner::{Error, Handling, calls};

use super::job::{Halt, Job};
use crate::blueprint::{self, Inputs, Lookup, UserData};
use crate::budget::Purpose;
use crate::convert;

impl Job {
    /// The name is looked up first every time, since a crash leaves no trace of an earlier call.
    pub(super) async fn create(&self) -> Result<Event, Halt> {
        if let Some(found) = self.look_up().await? {
            return Ok(found);
        }
        let inputs = self.look(|group, _| Some(Inputs::of(group)))?;
        let blueprint = self.latest_blueprint(&inputs).await?;
        let candidates = self
            .look(|group, member| Some(placement::candidates(group, member.managed.as_ref()?)))?;
        let (placement, others) = candidates.split_first().ok_or(Halt::NotNow)?;
        let template = inputs.settings.template.as_ref().ok_or(Halt::NotNow)?;
        let user_data = UserData::read(&self.environment.folder, template)
            .map_err(|problem| self.rejected(problem.to_string()))?;
        let options = &blueprint.options;
        let server = NewServer {
            name: &self.server.name,
            server_type: &placement.server_type,
            location: &placement.location,
            image: placement.image,
            labels: inputs.owner.added_to(&options.labels),
            networks: &options.networks,
            // Hetzner refuses firewalls for a server that has no public interface for them to
            // guard.
            firewalls: options
                .firewalls
                .iter()
                .filter(|_| options.public_ipv4)
                .map(|&firewall| NewFirewall { firewall })
                .collect(),
            ssh_keys: &options.ssh_keys,
            placement_group: options.placement_group,
            user_data: user_data.as_ref().map(|data| data.0.as_str()),
            // A server that is meant to be private gets no public address of either kind.
            public_net: NewPublicNet {
                enable_ipv4: options.public_ipv4,
                enable_ipv6: options.public_ipv4,
            },
        };
        self.ensure_due()?;
        match self.call(calls::create_server(&server)).await {
            Ok(created) => {
                let actions = created
                    .action
                    .iter()
                    .chain(&created.next_actions)
                    .map(|action| action.id)
                    .collect();
                let spec = ServerSpec {
                    placement: placement.clone(),
                    options: options.clone(),
                };
                Ok(self.created(convert::info(&created.server), Some(spec), actions))
            }
            Err(error) => self.refusal(error, placement, &blueprint, !others.is_empty()),
        }
    }

    pub(super) async fn cancel(&self) -> Result<Event, Halt> {
        Ok(self
            .look_up()
            .await?
            .unwrap_or_else(|| self.refused(Refusal::Cancelled, String::new())))
    }

    async fn look_up(&self) -> Result<Option<Event>, Halt> {
        let listed = self
            .budget
            .list(
                Purpose::Act,
                calls::servers().with("name", &self.server.name),
            )
            .await?;
        let Some(info) = listed
            .iter()
            .map(convert::info)
            .find(|info| info.name == self.server.name)
        else {
            return Ok(None);
        };
        self.look(|group, _| {
            if info.owner.as_ref() != Some(&group.owner) {
                return Some(self.refused(
                    Refusal::Rejected,
                    "a server that is not Tidemark's has that name".into(),
                ));
            }
            let spec = spec_of(&info, group);
            Some(self.created(info, spec, Vec::new()))
        })
        .map(Some)
    }

    /// A snapshot that was published a moment ago must be the one that is used.
    async fn latest_blueprint(&self, inputs: &Inputs) -> Result<Blueprint, Halt> {
        if let Ok(blueprint) = self.look(|group, _| group.cloud.blueprint.clone()) {
            let lookup = Lookup {
                environment: &self.environment,
                budget: &self.budget,
                purpose: Purpose::Act,
            };
            blueprint::record(
                &self.handle,
                inputs.clone(),
                lookup.renew(inputs, blueprint).await,
            )
            .await?;
        }
        let cloud = self.look(|group, _| {
            Some((
                group.cloud.blueprint.clone(),
                group.cloud.template_problems.first().cloned(),
            ))
        })?;
        match cloud {
            (Some(blueprint), _) => Ok(blueprint),
            (None, Some(problem)) => Err(self.rejected(problem.to_string())),
            (None, None) if inputs.settings.template.is_none() => {
                Err(self.rejected("the group has no template".into()))
            }
            (None, None) => Err(Halt::Failed {
                message: "the template has not been looked up yet".into(),
                lasting: false,
            }),
        }
    }

    fn refusal(
        &self,
        error: Error,
        placement: &Placement,
        blueprint: &Blueprint,
        has_fallback: bool,
    ) -> Result<Event, Halt> {
        let may_be_full =
            blueprint.options.placement_group.is_some() && error.to_string().contains("placement");
        let message = format!(
            "{error}{}",
            if may_be_full {
                " (a placement group holds at most 10 servers)"
            } else {
                ""
            }
        );
        let refusal = match error.handling() {
            Handling::NoStock => Refusal::NoStock,
            Handling::Quota => Refusal::Quota,
            Handling::Lasting | Handling::NotFound | Handling::AlreadyDone => Refusal::Rejected,
            Handling::Retry | Handling::RateLimited | Handling::NameTaken | Handling::BadToken => {
                return Err(error.into());
            }
        };
        if error.meets_every_create() {
            return Ok(self.refused(refusal, message));
        }
        let (server, placement) = (self.server.clone(), placement.clone());
        if has_fallback {
            return Ok(Event::PlacementRefused {
                server,
                placement,
                message,
                refusal: Some(refusal),
            });
        }
        let message = match refusal {
            Refusal::NoStock => format!("no {placement}: {message}"),
            _ => message,
        };
        Ok(Event::CreateRefused {
            server,
            refusal,
            message,
            placement: Some(placement),
        })
    }

    fn created(&self, info: ServerInfo, spec: Option<ServerSpec>, actions: Vec<u64>) -> Event {
        Event::ServerCreated {
            server: self.server.clone(),
            info: Box::new(info),
            spec: spec.map(Box::new),
            actions,
        }
    }

    fn refused(&self, refusal: Refusal, message: String) -> Event {
        Event::CreateRefused {
            server: self.server.clone(),
            refusal,
            message,
            placement: None,
        }
    }

    fn rejected(&self, message: String) -> Halt {
        Halt::Found(self.refused(Refusal::Rejected, message).into())
    }
}

/// What a server whose create's answer was lost must have been made from.
fn spec_of(info: &ServerInfo, group: &Group) -> Option<ServerSpec> {
    let blueprint = group.cloud.blueprint.as_ref()?;
    let is_its = |it: &Placement| {
        (&it.server_type, &it.location, Some(it.image))
            == (&info.server_type, &info.location, info.image)
    };
    let mut in_force = blueprint
        .placements
        .iter()
        .map(|it| placement::in_force(group, it));
    Some(ServerSpec {
        placement: in_force.find(is_its)?,
        options: blueprint.options.clone(),
    })
}
