//! Compares one read of a project's servers and load balancers with what the log knows of a group.

use std::collections::{BTreeMap, BTreeSet};

use tidemark_events::{
    Balancer, Event, Health, Placement, Seed, ServerId, ServerInfo, ServerSpec, Span, Stranger,
    Target, Time,
};

use super::state::Group;
use crate::fleet::placement;
use crate::server::routing::selector::Selector;
use crate::server::routing::{ListedTarget, Route};
use crate::server::{Member, NotReady, note_waiting};

/// A change to a server may take this long to show in the list.
pub const LIST_LAG: Span = Span::minutes(2);

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// When the first of its calls was made.
    pub began: Time,
    pub servers: BTreeMap<ServerId, Listed>,
    /// Servers for which Hetzner answered `not_found`. Nothing else proves one gone.
    pub gone: BTreeSet<ServerId>,
    pub balancers: Vec<ListedBalancer>,
}

#[derive(Clone, Debug)]
pub struct Listed {
    pub info: ServerInfo,
    pub networks: Vec<u64>,
    pub is_in_a_placement_group: bool,
}

impl Listed {
    /// The event that records this server as created for a request whose answer was lost. `None`
    /// unless the server has the request's name and this log's labels.
    pub fn as_created_for(&self, group: &Group, request: &Member) -> Option<Event> {
        let is_its = self.info.name == request.name && group.setup().owns(&self.info);
        is_its.then(|| Event::ServerCreated {
            server: request.server(),
            info: Box::new(self.info.clone()),
            spec: self.spec(group, request).map(Box::new),
            actions: Vec::new(),
        })
    }

    /// The spec that the server must have been created from. `None` if the template has changed.
    fn spec(&self, group: &Group, request: &Member) -> Option<ServerSpec> {
        let (blueprint, info) = (group.setup().blueprint.as_ref()?, &self.info);
        let is_its = |it: &Placement| {
            (&it.server_type, &it.location, Some(it.image))
                == (&info.server_type, &info.location, info.image)
        };
        let placements = blueprint.placements.iter();
        let mut in_force = placements.map(|it| placement::in_force(&group.fleet.placements, it));
        let options = &blueprint.options;
        // Pin every firewall, since any of them may stand in for a withheld label.
        let mut pinned = BTreeSet::new();
        if info.is_public() && matches!(Route::of(group.setup(), request), Route::Labels(_)) {
            pinned.extend(
                options
                    .firewalls
                    .iter()
                    .chain(info.firewalls.iter().flatten()),
            );
        }
        Some(ServerSpec {
            placement: in_force.find(is_its)?,
            options: options.clone(),
            pinned_firewalls: pinned.into_iter().collect(),
            label_firewalls: Vec::new(),
            outside_placement_groups: options.placement_group.is_some()
                && !self.is_in_a_placement_group,
        })
    }
}

#[derive(Clone, Debug)]
pub struct ListedBalancer {
    pub balancer: Balancer,
    pub targets: BTreeMap<ServerId, ListedTarget>,
}

#[derive(Debug)]
pub struct UnknownBalancer {
    pub wanted: String,
    pub known: Vec<String>,
}

impl Inventory {
    /// The group's load balancer, even if renamed, since the servers are still behind it.
    pub fn balancer_of(&self, group: &Group) -> Result<Option<&ListedBalancer>, UnknownBalancer> {
        let Some(name) = &group.settings().load_balancer else {
            return Ok(None);
        };
        let known = group.setup().balancer.as_ref().map(|it| it.id);
        let renamed = self
            .balancers
            .iter()
            .find(|it| Some(it.balancer.id) == known);
        self.balancer(name)
            .or_else(|unknown| renamed.ok_or(unknown))
            .map(Some)
    }

    pub fn server(&self, name_or_id: &str) -> Option<&Listed> {
        let mut servers = self.servers.values();
        servers.find(|it| *it.info.name == *name_or_id || name_or_id.parse() == Ok(it.info.id.0))
    }

    pub fn balancer(&self, name_or_id: &str) -> Result<&ListedBalancer, UnknownBalancer> {
        let by_name = self
            .balancers
            .iter()
            .find(|it| it.balancer.name == name_or_id);
        let by_id = self
            .balancers
            .iter()
            .find(|it| name_or_id.parse() == Ok(it.balancer.id));
        by_name.or(by_id).ok_or_else(|| UnknownBalancer {
            wanted: name_or_id.into(),
            known: self
                .balancers
                .iter()
                .map(|it| it.balancer.name.clone())
                .collect(),
        })
    }
}

/// The events that bring the log up to date. `not_ready` are the servers that failed their probe.
pub fn reconcile(
    group: &Group,
    inventory: &Inventory,
    not_ready: &BTreeMap<ServerId, NotReady>,
) -> Result<Vec<Event>, UnknownBalancer> {
    let settings = group.settings();
    let balancer = inventory.balancer_of(group)?;
    let selector = settings.members.as_deref().and_then(Selector::parse);
    let survey = Survey {
        group,
        inventory,
        balancer,
        selector,
        not_ready,
    };
    let mut events = Vec::new();
    if let Some(listed) =
        balancer.filter(|listed| group.setup().balancer.as_ref() != Some(&listed.balancer))
    {
        events.push(Event::BalancerSeen {
            balancer: listed.balancer.clone(),
        });
    }
    for member in group.members() {
        survey.compare(member, &mut events);
    }
    survey.find_newcomers(&mut events);
    events.extend(survey.seed_change());
    events.push(Event::InventoryRead {
        minute: inventory.began.minute(),
    });
    Ok(events)
}

struct Survey<'a> {
    group: &'a Group,
    inventory: &'a Inventory,
    balancer: Option<&'a ListedBalancer>,
    selector: Option<Selector>,
    not_ready: &'a BTreeMap<ServerId, NotReady>,
}

impl Survey<'_> {
    fn compare(&self, member: &Member, events: &mut Vec<Event>) {
        let Some(id) = member.id() else {
            let mut listed = self.inventory.servers.values();
            return events.extend(listed.find_map(|it| it.as_created_for(self.group, member)));
        };
        if member
            .managed()
            .is_some_and(|managed| managed.acted_at >= self.inventory.began)
        {
            // A step ran after this read began, so the read is stale for this server. Reset the
            // health of a server that was taken back, since that dates from before it left.
            if member.is_on_its_way() && member.health() == Health::Healthy {
                events.push(Event::HealthChanged {
                    server: member.server(),
                    health: Health::Unknown,
                    target: member.target(),
                });
            }
            return;
        }
        let (is_own, listed) = (member.is_own(), self.inventory.servers.get(&id));
        let is_gone = self.inventory.gone.contains(&id);
        let has_left = match (listed, self.balancer) {
            (Some(listed), _) => !self.belongs(listed),
            // The load balancer lists even a server that can be neither listed nor fetched.
            (None, Some(balancer)) => !balancer.targets.contains_key(&id),
            // With no load balancer, the server has left once two reads in a row missed it.
            (None, None) => member.health() == Health::Unknown,
        };
        if is_own && (is_gone || has_left) {
            return events.push(Event::ServerLeft {
                server: member.server(),
            });
        }
        if is_gone {
            let by_tidemark = member.is_being_deleted();
            return events.push(Event::ServerDeleted {
                server: member.server(),
                by_tidemark,
            });
        }
        if let Some(listed) = listed.filter(|listed| member.info() != Some(&listed.info)) {
            events.push(Event::ServerChanged {
                info: Box::new(listed.info.clone()),
            });
        }
        let (health, target) = listed.map_or((Health::Unknown, member.target()), |listed| {
            self.standing(&listed.info)
        });
        let target = Route::target(self.group.setup(), member.target(), target);
        if (health, target) != (member.health(), member.target()) {
            events.push(Event::HealthChanged {
                server: member.server(),
                health,
                target,
            });
        }
        if health != Health::Healthy
            && let Some(not_ready) = self.why_not_ready(id)
        {
            events.extend(note_waiting(member, &not_ready));
        }
    }

    fn why_not_ready(&self, id: ServerId) -> Option<NotReady> {
        let Some(balancer) = self.balancer else {
            return self.not_ready.get(&id).cloned();
        };
        let answer = balancer.targets.get(&id)?.detail.clone()?;
        Some(NotReady {
            answer,
            lasting: false,
        })
    }

    fn find_newcomers(&self, events: &mut Vec<Event>) {
        let group = self.group;
        let known: BTreeMap<ServerId, &Member> = group
            .members()
            .iter()
            .filter_map(|it| Some((it.id()?, it)))
            .collect();
        let mut strangers = Vec::new();
        for listed @ Listed { info, .. } in self.inventory.servers.values() {
            let member = known.get(&info.id);
            if member.is_some_and(|member| !member.is_own()) {
                continue;
            }
            let is_ours = group.setup().owns(info);
            let is_labelled = info
                .owner
                .as_ref()
                .is_some_and(|owner| owner.group == *group.name());
            if !(is_labelled || self.belongs(listed)) || group.fleet.deleted.contains(&info.id) {
                continue;
            }
            // Skip a server that is being created, or was handed over since this read began.
            let is_requested = group
                .managed()
                .any(|it| it.info().is_none() && it.name == info.name);
            let went_since = |(id, at): &(ServerId, Time)| {
                *id == info.id && *at >= self.inventory.began - LIST_LAG
            };
            if (is_ours && is_requested) || group.fleet.disowned.iter().any(went_since) {
                continue;
            }
            if is_ours && group.fleet.names.is_abandoned(&info.name) {
                events.push(Event::ServerAdopted {
                    info: Box::new(info.clone()),
                });
                continue;
            }
            if is_labelled {
                strangers.push(Stranger {
                    info: info.clone(),
                    same_log: is_ours,
                });
            }
            if member.is_none() && self.belongs(listed) {
                let (health, target) = self.standing(info);
                events.push(Event::ServerJoined {
                    info: Box::new(info.clone()),
                    health,
                    target,
                });
            }
        }
        let unconfirmed =
            |id| !self.inventory.servers.contains_key(id) && !self.inventory.gone.contains(id);
        strangers.extend(
            group
                .fleet
                .strangers
                .iter()
                .filter(|it| unconfirmed(&it.info.id))
                .cloned(),
        );
        if strangers != group.fleet.strangers {
            events.push(Event::StrangersSeen { strangers });
        }
    }

    fn belongs(&self, listed: &Listed) -> bool {
        match self.balancer {
            Some(balancer) => balancer.targets.contains_key(&listed.info.id),
            None => self
                .selector
                .as_ref()
                .is_some_and(|selector| selector.matches(&listed.info.labels)),
        }
    }

    fn standing(&self, info: &ServerInfo) -> (Health, Target) {
        let targeted = self
            .balancer
            .and_then(|balancer| balancer.targets.get(&info.id));
        let fails_ready = self.not_ready.contains_key(&info.id);
        let health = Route::health(self.group.setup(), info, targeted, fails_ready);
        (
            health,
            targeted.map_or(Target::None, |targeted| targeted.target),
        )
    }

    /// With no `seed` set, the oldest own server becomes the seed, and stays so while it exists.
    fn seed_change(&self) -> Option<Event> {
        let setup = self.group.setup();
        let servers = self.inventory.servers.values();
        let found = match &self.group.settings().seed {
            Some(wanted) => self.inventory.server(wanted),
            None => {
                let is_current = |it: &Listed| {
                    setup
                        .seed
                        .as_ref()
                        .is_some_and(|seed| seed.name == *it.info.name)
                };
                // A managed server that has lost its labels is still not an own server.
                let is_managed = |it: &Listed| {
                    self.group
                        .managed()
                        .any(|member| member.id() == Some(it.info.id))
                };
                let own = servers
                    .filter(|it| it.info.owner.is_none() && self.belongs(it) && !is_managed(it));
                own.min_by_key(|it| (!is_current(it), it.info.created, it.info.id))
            }
        };
        let Some(listed) = found else {
            let is_missed = setup.seed.is_some() || self.group.settings().seed.is_some();
            return (is_missed && !setup.seed_lost).then_some(Event::SeedLost);
        };
        let targeted = self
            .balancer
            .and_then(|balancer| balancer.targets.get(&listed.info.id));
        let was_private = setup.seed.as_ref().map(|seed| seed.private_target);
        let seed = Seed {
            name: listed.info.name.to_string(),
            server_type: listed.info.server_type.clone(),
            location: listed.info.location.clone(),
            networks: listed.networks.clone(),
            firewalls: listed.info.firewalls.clone().unwrap_or_default(),
            public_ipv6: Some(listed.info.public_ipv6.is_some()),
            public_ipv4: listed.info.public_ipv4.is_some(),
            private_target: targeted
                .map(|it| it.private)
                .or(was_private)
                .unwrap_or(listed.info.public_ipv4.is_none()),
        };
        (setup.seed_lost || setup.seed.as_ref() != Some(&seed)).then_some(Event::SeedSeen { seed })
    }
}
