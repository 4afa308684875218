//! Turning a request into exactly one server, or none.

use tidemark_engine::fleet::placement;
use tidemark_engine::server::routing::labels;
use tidemark_events::{
    AddCause, Blueprint, Event, Hook, HookOutcome, Labels, Placement, Refusal, ServerSpec, Step,
};
use tidemark_hetzner::wire::{Created, NewFirewall, NewPublicNet, NewServer};
use tidemark_hetzner::{Error, Handling, calls};
use tidemark_query::words::hook_exit;

use super::hooks::HookJob;
use super::job::{Halt, Job};
use crate::blueprint::{self, HookValues, Inputs, Lookup, NewServerFacts, Pool, UserData};
use crate::budget::Purpose;
use crate::convert;
use crate::hooks::Variables;
use crate::shared_reads::SharedReads;

/// The labels and firewalls that a server is created with.
struct FirstLabels {
    labels: Labels,
    by_id: Vec<u64>,
    /// The firewalls that are attached by id because the labels that select them are withheld.
    pinned: Vec<u64>,
    by_label: Vec<u64>,
}

impl Job {
    /// Looks up the name before every create, since a crash leaves no trace of an earlier call.
    pub(super) async fn create(&self) -> Result<Event, Halt> {
        if let Some(found) = self.look_up().await? {
            return Ok(found);
        }
        match self.buy().await {
            Ok(event) => self.unless_an_exchange(event),
            Err(Halt::Found(event)) => self.unless_an_exchange(*event),
            Err(halt) => Err(halt),
        }
    }

    /// Marks an exchange's refusal as such, so that it does not hold back servers that the load
    /// needs.
    fn unless_an_exchange(&self, mut event: Event) -> Result<Event, Halt> {
        if let Event::CreateRefused { refusal, .. } = &mut event
            && self.is_an_exchange()?
        {
            *refusal = Refusal::Exchange;
        }
        Ok(event)
    }

    fn is_an_exchange(&self) -> Result<bool, Halt> {
        self.look(|_, member| Some(member.origin()?.cause == AddCause::Exchange))
    }

    async fn buy(&self) -> Result<Event, Halt> {
        let hook_values = self.run_before_create().await?;
        let inputs = self.look(|group, _| Some(Inputs::of(group)))?;
        let blueprint = self.latest_blueprint(&inputs).await?;
        let candidates = self.look(|group, member| {
            Some(placement::candidates(
                &group.servers,
                &group.fleet,
                member.request()?,
            ))
        })?;
        let Some((placement, others)) = candidates.split_first() else {
            return match self.is_an_exchange()? {
                true => Ok(self.refused(Refusal::Exchange, "the exchange has ended".into())),
                false => Err(Halt::NotNow),
            };
        };
        let has_fallback = !others.is_empty();
        let user_data = self.user_data(&inputs, placement, &hook_values)?;
        let FirstLabels {
            labels,
            by_id,
            pinned,
            by_label,
        } = self.first_labels(&inputs, &blueprint).await?;

        let options = &blueprint.options;
        let mut server = NewServer {
            name: &self.server.name,
            server_type: &placement.server_type,
            location: &placement.location,
            image: placement.image,
            labels,
            networks: &options.networks,
            firewalls: by_id
                .into_iter()
                .map(|firewall| NewFirewall { firewall })
                .collect(),
            ssh_keys: &options.ssh_keys,
            placement_group: None,
            user_data: user_data.as_deref(),
            public_net: NewPublicNet {
                enable_ipv4: options.public_ipv4,
                enable_ipv6: blueprint.has_public_ipv6(),
                ipv4: None,
            },
        };
        let Some(answer) = self.order_with_an_address(&mut server, &blueprint).await? else {
            let pool = options.primary_ips.as_deref().unwrap_or_default();
            let message = format!(
                "the pool {pool:?} has no free address in {}",
                placement.location
            );
            return Ok(self.passed_over(Refusal::PrimaryIps, message, placement, has_fallback));
        };
        match answer {
            Ok(created) => {
                let actions = created.action.iter().chain(&created.next_actions);
                let spec = ServerSpec {
                    placement: placement.clone(),
                    options: options.clone(),
                    pinned_firewalls: pinned,
                    label_firewalls: by_label,
                    outside_placement_groups: options.placement_group.is_some()
                        && server.placement_group.is_none(),
                };
                Ok(Event::ServerCreated {
                    server: self.server.clone(),
                    info: Box::new(convert::info(&created.server)),
                    spec: Some(Box::new(spec)),
                    actions: actions.map(|it| it.id).collect(),
                })
            }
            Err(error) => self.refusal(error, placement, has_fallback),
        }
    }

    /// Tries the create with each free address of the template's pool. `None` if no address is
    /// left.
    async fn order_with_an_address(
        &self,
        server: &mut NewServer<'_>,
        blueprint: &Blueprint,
    ) -> Result<Option<Result<Created, Error>>, Halt> {
        let Some(selector) = &blueprint.options.primary_ips else {
            return self.order(server, blueprint).await.map(Some);
        };
        let addresses = self
            .budget
            .list(Purpose::Act, Pool::listing(selector))
            .await?;
        let mut free = Pool {
            selector,
            addresses,
        }
        .free_in(server.location);
        // Servers that are requested together begin with different addresses.
        let place = self.look(|group, _| {
            group
                .managed()
                .filter(|it| it.request().is_some())
                .position(|it| it.is(&self.server))
        })?;
        let first = place.checked_rem(free.len()).unwrap_or(0);
        free.rotate_left(first);
        for address in free {
            server.public_net.ipv4 = Some(address);
            match self.order(server, blueprint).await? {
                Err(error) if error.is_primary_ip_gone() => {}
                answer => return Ok(Some(answer)),
            }
        }
        Ok(None)
    }

    /// Tries the create in each placement group in turn, and outside them when all are full.
    async fn order(
        &self,
        server: &mut NewServer<'_>,
        blueprint: &Blueprint,
    ) -> Result<Result<Created, Error>, Halt> {
        let mut placement_groups = blueprint.placement_groups();
        loop {
            server.placement_group = placement_groups.next();
            self.ensure_due()?;
            match self.call(calls::create_server(server)).await {
                Err(error)
                    if error.is_placement_group_full() && server.placement_group.is_some() => {}
                answer => return Ok(answer),
            }
        }
    }

    pub(super) async fn run_before_create(&self) -> Result<HookValues, Halt> {
        let (name, hook) = (&self.server.name, Hook::BeforeCreate);
        if let Some(values) = self.hook_outputs.borrow().get(name) {
            return Ok(values.clone());
        }
        if !self.look(|group, _| Some(group.setup().hooks.contains(&hook)))? {
            return Ok(HookValues::new());
        }
        let job = HookJob {
            group: self.group.clone(),
            server: self.server.clone(),
            hook,
            handle: self.handle.clone(),
            environment: self.environment.clone(),
            views: self.views.clone(),
        };
        let result = job.attempt().await?;
        if result.exit.outcome != HookOutcome::Succeeded {
            let message = format!("the {hook} hook {}", hook_exit(result.exit));
            return Err(self.cannot_go_on(Refusal::Hook, message));
        }
        let values: HookValues = serde_json::from_slice(&result.output).unwrap_or_default();
        self.hook_outputs
            .borrow_mut()
            .insert(name.clone(), values.clone());
        Ok(values)
    }

    pub(super) fn user_data(
        &self,
        inputs: &Inputs,
        placement: &Placement,
        hook: &HookValues,
    ) -> Result<Option<String>, Halt> {
        let template = inputs.settings.template.as_ref().ok_or(Halt::NotNow)?;
        let (group, name) = (&self.group, &self.server.name);
        let release = self.look(|_, member| Some(member.release.clone()))?;
        let for_this_server = |data: UserData| {
            data.for_server(&NewServerFacts {
                group,
                name,
                server_type: &placement.server_type,
                location: &placement.location,
                variables: &Variables::new(&self.environment.secret_names, group, name)
                    .with_release(release.as_ref()),
                release: release.as_deref(),
                hook: Some(hook),
            })
        };
        let read = UserData::read(&self.environment, template);
        read.and_then(|data| data.map_or(Ok(None), for_this_server))
            .map_err(|problem| self.unusable_template(problem.to_string()))
    }

    async fn first_labels(
        &self,
        inputs: &Inputs,
        blueprint: &Blueprint,
    ) -> Result<FirstLabels, Halt> {
        let (options, owner) = (&blueprint.options, &inputs.owner);
        let joining = match &inputs.balancer {
            // On an error the step waits: the blueprint's next look-up refuses the template.
            Some(balancer) => {
                labels::joining(&options.labels, owner, balancer).map_err(|_| Halt::NotNow)?
            }
            None => Labels::new(),
        };
        let all = owner.added_to(&options.labels);
        let labels = labels::without(&all, &joining);
        // Hetzner refuses firewalls for a server that has no public interface for them to guard.
        if !blueprint.is_public() {
            return Ok(FirstLabels {
                labels,
                by_id: Vec::new(),
                pinned: Vec::new(),
                by_label: Vec::new(),
            });
        }
        let listed = self.list_firewalls().await?;
        if let Some(problem) = listed.too_many(options, owner) {
            return Err(self.unusable_template(problem.to_string()));
        }
        let (pinned, by_label) = (
            listed.lost_between(&all, &labels),
            listed.brought_by(&labels),
        );
        let wanted = options.firewalls.iter().chain(&pinned).copied();
        let by_id = convert::sorted(wanted.filter(|it| !by_label.contains(it)));
        Ok(FirstLabels {
            labels,
            by_id,
            pinned,
            by_label,
        })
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
        let Some(server) = listed.into_iter().find(|it| *it.name == *self.server.name) else {
            return Ok(None);
        };
        let (_, listed) = convert::listed(server);
        let taken = "a server that is not Tidemark's has that name";
        self.look(|group, member| {
            let found = listed.as_created_for(group, member);
            Some(found.unwrap_or_else(|| self.refused(Refusal::NameTaken, taken.into())))
        })
        .map(Some)
    }

    /// Checks the blueprint again, so that a snapshot that was published a moment ago is used.
    pub(super) async fn latest_blueprint(&self, inputs: &Inputs) -> Result<Blueprint, Halt> {
        if let Ok(blueprint) = self.look(|group, _| group.setup().blueprint.clone()) {
            let lookup = Lookup {
                environment: &self.environment,
                budget: &self.budget,
                purpose: Purpose::Act,
                shared: &SharedReads::default(),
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
                group.setup().blueprint.clone(),
                group.setup().template_problems.first().cloned(),
            ))
        })?;
        match cloud {
            (Some(blueprint), _) => Ok(blueprint),
            (None, Some(problem)) => Err(self.unusable_template(problem.to_string())),
            (None, None) if inputs.settings.template.is_none() => {
                Err(self.unusable_template("the group has no template".into()))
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
        has_fallback: bool,
    ) -> Result<Event, Halt> {
        let message = error.to_string();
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
        Ok(self.passed_over(refusal, message, placement, has_fallback))
    }

    fn passed_over(
        &self,
        refusal: Refusal,
        message: String,
        placement: &Placement,
        has_fallback: bool,
    ) -> Event {
        let (server, placement) = (self.server.clone(), placement.clone());
        if has_fallback {
            return Event::PlacementRefused {
                server,
                placement,
                message,
                refusal: Some(refusal),
            };
        }
        let message = match refusal {
            Refusal::NoStock => format!("no {placement}: {message}"),
            _ => message,
        };
        Event::CreateRefused {
            server,
            refusal,
            message,
            placement: Some(placement),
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

    fn unusable_template(&self, message: String) -> Halt {
        self.cannot_go_on(Refusal::Template, message)
    }

    /// Refuses the request in a create. A server that is being rebuilt exists, so its step is
    /// retried.
    fn cannot_go_on(&self, refusal: Refusal, message: String) -> Halt {
        match self.step {
            Step::Create => Halt::Found(self.refused(refusal, message).into()),
            _ => Halt::Failed {
                message,
                lasting: false,
            },
        }
    }
}
