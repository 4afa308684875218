//! How the settings in the log follow the file and the user's changes.

use std::sync::Arc;

use tidemark_events::{
    Channel, Event, FileConflict, Keys, Mode, Problem, ProjectName, Requester, Settings,
    SettingsChange,
};

use super::patch::{difference, merged, without_other_presets};
pub use super::patch::{differing_keys, patched};
use super::{misfits, newly_passed, nothing_left_to_wake, resolve};
use tidemark_engine::Group;
use tidemark_engine::server::Purpose;

/// The event to record, or `None` where nothing would change.
pub type Change = Result<Option<Event>, Vec<Problem>>;

/// What the user asks of a group's settings.
#[derive(Clone, Debug)]
pub enum Request {
    /// A JSON merge patch of the file's keys.
    Patch(Keys),
    Reset,
    RefreshPreset,
}

fn by_file() -> Requester {
    Requester {
        who: "configuration".into(),
        via: Channel::File,
        token: None,
    }
}

/// Takes from the file only what changed in it since it was last applied.
pub fn from_file(group: Option<&Group>, file: &Keys, projects: &[ProjectName]) -> Change {
    let earlier = group.map(Group::settings);
    let applied = group.and_then(|group| Some((group, applied_file_keys(group.config())?)));
    let Some((group, applied)) = applied else {
        let settings = resolve(file, projects, earlier)?;
        return finish(
            group,
            draft(settings, file.clone(), Some(file.clone()), by_file()),
        );
    };
    let config = &group.config();
    let keys = without_other_presets(merged(&config.keys, &difference(&applied.0, &file.0)), None);
    let change = match resolve(&keys, projects, earlier) {
        Ok(settings) => draft(settings, keys, Some(file.clone()), by_file()),
        Err(problems) => {
            // The file alone must be usable, and the group must be able to stay where it is.
            let alone = resolve(file, projects, earlier)?;
            if alone.project != config.settings.project {
                return Err([problems, stays_in_place(group, &alone)].concat());
            }
            let conflict = FileConflict {
                applied_keys: applied.clone(),
                problems,
            };
            SettingsChange {
                file_conflict: Some(conflict),
                ..draft(
                    config.settings.clone(),
                    config.keys.clone(),
                    Some(file.clone()),
                    by_file(),
                )
            }
        }
    };
    finish(Some(group), change)
}

/// The file's keys as they were when they were last put in force.
pub fn applied_file_keys(config: &SettingsChange) -> Option<&Keys> {
    match &config.file_conflict {
        Some(conflict) => Some(&conflict.applied_keys),
        None => config.file_keys.as_ref(),
    }
}

fn draft(settings: Settings, keys: Keys, file_keys: Option<Keys>, by: Requester) -> SettingsChange {
    SettingsChange {
        settings,
        keys,
        file_keys,
        by,
        changed: Vec::new(),
        removes: Vec::new(),
        file_conflict: None,
    }
}

pub fn left_the_file(group: &Group) -> Option<Event> {
    if group.managed().next().is_none() {
        return Some(Event::GroupForgotten);
    }
    group.config().file_keys.as_ref()?;
    let paused = SettingsChange {
        file_keys: None,
        file_conflict: None,
        ..group.config().with_mode(Mode::Paused, by_file())
    };
    Some(Event::SettingsChanged(Arc::new(paused)))
}

pub fn requested(group: &Group, request: &Request, by: Requester) -> Change {
    let (settings, keys) = propose(group, request)?;
    let problems = too_late(group, request, &settings);
    if !problems.is_empty() {
        return Err(problems);
    }
    let mut change = draft(settings, keys, group.config().file_keys.clone(), by);
    if !matches!(request, Request::Reset) {
        change.file_conflict = group.config().file_conflict.clone();
    }
    finish(Some(group), change)
}

/// What the date has overtaken. What was wrong before must not stand in the way of another change.
fn too_late(group: &Group, request: &Request, new: &Settings) -> Vec<Problem> {
    let (old, minute) = (group.settings(), group.at.minute());
    let [was_stuck, is_stuck] =
        [old, new].map(|it| nothing_left_to_wake(it, group.setup().counts_requests(), minute));
    let mut problems = Vec::from_iter(is_stuck.filter(|_| was_stuck.is_none()));
    // The file may keep a schedule that has passed.
    if !matches!(request, Request::Reset) {
        problems.extend(newly_passed(old, new, minute));
    }
    problems
}

/// The settings that a request would lead to.
pub fn propose(group: &Group, request: &Request) -> Result<(Settings, Keys), Vec<Problem>> {
    let config = &group.config();
    let keys = match request {
        Request::Patch(patch) => patched(&config.keys, patch),
        Request::RefreshPreset => config.keys.clone(),
        Request::Reset => config.file_keys.clone().ok_or_else(|| {
            vec![Problem::new(
                "reset",
                "the group is no longer in the configuration file, so there is nothing to return \
                 to",
            )]
        })?,
    };
    let kept = (!matches!(request, Request::RefreshPreset)).then_some(&config.settings);
    Ok((
        resolve(&keys, std::slice::from_ref(&config.settings.project), kept)?,
        keys,
    ))
}

fn finish(group: Option<&Group>, mut change: SettingsChange) -> Change {
    if let Some(group) = group {
        let config = &group.config();
        if (
            &config.settings,
            &config.keys,
            &config.file_keys,
            &config.file_conflict,
        ) == (
            &change.settings,
            &change.keys,
            &change.file_keys,
            &change.file_conflict,
        ) {
            return Ok(None);
        }
        let problems = conflicts(group, &change.settings);
        if !problems.is_empty() {
            return Err(problems);
        }
        change.changed = differing_keys(&config.keys, &change.keys);
        let going = group.above_ceiling(&change.settings, group.at);
        change.removes = going.iter().map(|member| member.server()).collect();
    }
    Ok(Some(Event::SettingsChanged(Arc::new(change))))
}

/// What the group's present state forbids.
fn conflicts(group: &Group, new: &Settings) -> Vec<Problem> {
    let old = group.settings();
    let mut problems = Vec::new();
    let moving = group
        .managed()
        .filter(|member| member.purpose() == Purpose::Serving)
        .find(|member| member.is_on_its_way() || member.is_leaving());
    if let Some(member) = moving.filter(|_| new.mode == Mode::Observe && old.mode != Mode::Observe)
    {
        let doing = if member.is_leaving() {
            "leaving"
        } else {
            "on its way"
        };
        let message = format!(
            "cannot be observe while {} is {doing}; use paused, which finishes what is under way",
            member.name
        );
        problems.push(Problem::new("mode", message));
    }
    problems.extend(stays_in_place(group, new));
    if let (Some(balancer), Some(name)) = (&group.setup().balancer, &new.load_balancer)
        && balancer.is(name)
        && group.episodes.inventory_error.is_none()
    {
        // What was wrong before must not stand in the way of an unrelated change.
        let before = misfits(old, group.owner(), balancer);
        let after = misfits(new, group.owner(), balancer);
        problems.extend(
            after
                .into_iter()
                .filter(|problem| !before.contains(problem)),
        );
    }
    problems
}

/// A group with managed servers stays where they are. This reads the log alone, so a failed read
/// does not lift it.
fn stays_in_place(group: &Group, new: &Settings) -> Vec<Problem> {
    let (old, balancer) = (group.settings(), group.setup().balancer.as_ref());
    let Some(server) = group.managed().next() else {
        return Vec::new();
    };
    let refusal = |field: &str, was: &str, hint: &str| {
        let (server, name) = (&server.name, group.name());
        let message = format!(
            "cannot change from {was:?} while the group has managed servers, such as {server}; \
             change it back{hint}, or first delete them with `tidemark retire {name}`"
        );
        Problem::new(field, message)
    };
    let mut problems = Vec::new();
    if new.project != old.project {
        problems.push(refusal("project", &old.project, ""));
    }
    let is_same_balancer = new.load_balancer == old.load_balancer
        || balancer
            .zip(new.load_balancer.as_ref())
            .is_some_and(|(it, name)| it.is(name));
    if let Some(was) = old.load_balancer.as_ref().filter(|_| !is_same_balancer) {
        let by_id = balancer.map(|it| format!(" or to its id, {}", it.id));
        problems.push(refusal("load_balancer", was, &by_id.unwrap_or_default()));
    }
    if let Some(was) = old.members.as_ref().filter(|_| new.members != old.members) {
        problems.push(refusal("members", was, ""));
    }
    problems
}
