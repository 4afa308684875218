//! Checks the names in a change of settings against Hetzner, before the change is saved.

use tidemark_engine::fleet::placement::choices;
use tidemark_engine::{Group, Inventory};
use tidemark_events::{Blueprint, Event, Fallback, Mode, Problem, Template};
use tidemark_hetzner::Error;
use tidemark_query::words::{suggestion, unknown_balancer};
use tidemark_settings::change::Request;
use tidemark_settings::{nothing_left_to_wake, shared_balancer, unreadable_metrics};

use crate::blueprint::{Inputs, Lookup, Unresolved};
use crate::budget::{Budget, Purpose};
use crate::inspector::{survey, unrecorded};
use crate::pollers::inventory::{list_balancers, list_servers};
use crate::shared_reads::SharedReads;
use crate::{Commands, Declined};

impl Commands {
    /// Updates `changed` with what its new settings name at Hetzner, or says what does not exist.
    pub(crate) async fn ask_hetzner(
        &self,
        before: &Group,
        changed: &mut Group,
        request: &Request,
    ) -> Result<(), Declined> {
        let Some(budget) = self.views.running.budget(&changed.settings().project) else {
            return Ok(());
        };
        // Only a patch is checked strictly. A return to the file must work even if the file names a
        // seed or a fallback that is gone.
        let is_typed = matches!(request, Request::Patch(_));
        let (old, new) = (before.settings(), changed.settings());
        let has_new_seed = old.seed != new.seed;
        let has_new_balancer = old.load_balancer != new.load_balancer
            && new.load_balancer.is_some()
            && changed.setup().balancer.is_none();

        let mut problems = Vec::new();
        if has_new_seed || has_new_balancer {
            let inventory = self.inventory(&budget, changed).await.map_err(|error| {
                let key = if has_new_seed {
                    "seed"
                } else {
                    "load_balancer"
                };
                Declined::NotNow(format!("{key} cannot be looked up: {error}; try again"))
            })?;
            survey(changed, &inventory);
            if has_new_balancer {
                problems.extend(self.balancer_problems(changed, &inventory));
            }
            if has_new_seed && is_typed {
                problems.extend(unknown_seed(changed, &inventory));
            }
        }
        let mut inputs = Inputs::of(changed);
        if !problems.is_empty() && inputs.seed.is_none() {
            // Uses the earlier seed, so that the template's problems are reported in the same
            // answer.
            inputs.seed.clone_from(&before.setup().seed);
        }
        if is_worth_testing(before, &inputs, is_typed) {
            let lookup = Lookup {
                environment: &self.environment,
                budget: &budget,
                purpose: Purpose::Confirmation,
                shared: &SharedReads::default(),
            };
            match lookup.resolve(&inputs).await {
                Ok(Some(blueprint)) => {
                    if let Some(template) = inputs.settings.template.filter(|_| is_typed) {
                        problems.extend(wasted_choices(&old.template, &template, &blueprint));
                    }
                    let events = vec![Event::BlueprintResolved { blueprint }];
                    changed.apply(&unrecorded(before.name(), changed.at, events));
                }
                Err(Unresolved::Refused(found)) => {
                    let is_live = inputs.settings.mode == Mode::Live;
                    // A missing seed or first snapshot is no mistake until the group is live.
                    let is_a_mistake = |it: &&Problem| {
                        !matches!(&*it.field, "seed" | "template.image_selector")
                            && !before.setup().template_problems.contains(it)
                    };
                    let refused = found.iter().filter(|it| is_live || is_a_mistake(it));
                    problems.extend(refused.cloned());
                    let events = vec![Event::BlueprintRefused { problems: found }];
                    changed.apply(&unrecorded(before.name(), changed.at, events));
                }
                // The change goes ahead, and the template is checked before its first use.
                Ok(None) | Err(Unresolved::Unasked(_)) => {}
            }
        }
        if problems.is_empty() {
            Ok(())
        } else {
            Err(Declined::Settings(problems))
        }
    }

    async fn inventory(&self, budget: &Budget, group: &Group) -> Result<Inventory, Error> {
        let mut inventory = Inventory {
            began: self.views.clock.now(),
            servers: list_servers(budget, Purpose::Confirmation).await?,
            ..Inventory::default()
        };
        if group.settings().load_balancer.is_some() {
            inventory.balancers = list_balancers(budget, Purpose::Confirmation).await?;
        }
        Ok(inventory)
    }

    fn balancer_problems(&self, group: &Group, inventory: &Inventory) -> Vec<Problem> {
        let balancer = match inventory.balancer_of(group) {
            Ok(Some(listed)) => &listed.balancer,
            Ok(None) => return Vec::new(),
            Err(unknown) => return vec![Problem::new("load_balancer", unknown_balancer(&unknown))],
        };
        let settings = group.settings();
        let neighbours = self.views.groups_of(&settings.project);
        let neighbours: Vec<Group> = neighbours
            .iter()
            .filter_map(|name| self.views.group(name, Group::clone))
            .collect();
        let mut problems = unreadable_metrics(settings, balancer);
        let minute = group.at.minute();
        problems.extend(nothing_left_to_wake(
            settings,
            balancer.counts_requests,
            minute,
        ));
        problems.extend(shared_balancer(group, &neighbours));
        problems
    }
}

fn unknown_seed(group: &Group, inventory: &Inventory) -> Option<Problem> {
    let seed = group.settings().seed.as_ref();
    let seed = seed.filter(|it| inventory.server(it).is_none())?;
    let hint = suggestion(seed, inventory.servers.values().map(|it| &*it.info.name));
    let message = format!("the project has no server {seed:?}{hint}");
    Some(Problem::new("seed", message))
}

/// A template is tested when a patch changes it, and when a live group begins to depend on it.
fn is_worth_testing(before: &Group, inputs: &Inputs, is_typed: bool) -> bool {
    let (old, new) = (before.settings(), &inputs.settings);
    let is_edited = old.template != new.template || (is_typed && old.seed != new.seed);
    let is_news = match new.mode {
        Mode::Live => is_edited || old.mode != Mode::Live,
        Mode::Observe | Mode::Paused => is_edited && is_typed,
    };
    let needs_no_seed =
        before.servers.read_in.is_some() && !choices(new.template.as_ref(), None).is_empty();
    is_news && (inputs.seed.is_some() || new.min == 0 || needs_no_seed)
}

/// A problem for each choice that the change adds and that could never be used.
fn wasted_choices(old: &Option<Template>, new: &Template, blueprint: &Blueprint) -> Vec<Problem> {
    let first_choice = |it: &Template| Fallback {
        server_type: it.server_type.clone(),
        location: it.location.clone(),
    };
    let mut problems = Vec::new();
    if old.as_ref().map(first_choice) != Some(first_choice(new)) {
        problems.extend(why_wasted("template", &first_choice(new), blueprint));
    }
    for (index, fallback) in new.fallback.iter().enumerate() {
        if !old
            .as_ref()
            .is_some_and(|it| it.fallback.contains(fallback))
        {
            let key = format!("template.fallback[{index}]");
            problems.extend(why_wasted(&key, fallback, blueprint));
        }
    }
    problems
}

fn why_wasted(key: &str, choice: &Fallback, blueprint: &Blueprint) -> Option<Problem> {
    let server_type = choice.server_type.as_ref();
    if let Some(name) = server_type.filter(|it| blueprint.unlisted_types.contains(it)) {
        let message = format!("Hetzner offers no type {name:?}: it is misspelt or retired");
        return Some(Problem::new(format!("{key}.server_type"), message));
    }
    let is_its = |of_type: &String, location: &String| {
        server_type.is_none_or(|it| it == of_type)
            && choice.location.as_ref().is_none_or(|it| it == location)
    };
    let mut usable = blueprint.placements.iter();
    if usable.any(|it| is_its(&it.server_type, &it.location)) {
        return None;
    }
    let mut unusable = blueprint.unusable.iter();
    let problem = &unusable
        .find(|it| is_its(&it.server_type, &it.location))?
        .problem;
    let column = match server_type.is_none() || problem.field == "template.location" {
        true => "location",
        false => "server_type",
    };
    Some(Problem::new(format!("{key}.{column}"), &problem.message))
}
