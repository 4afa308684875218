//! How the settings in the log follow the file and the user's changes.

use std::sync::Arc;

use tidemark_events::{
    Channel, Event, Keys, Mode, Problem, ProjectName, Requester, Settings, SettingsChange,
};

use super::patch::{difference, merged, without_other_presets};
pub use super::patch::{differing_keys, patched};
use super::{misfits, resolve};
use tidemark_engine::Group;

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
    }
}

/// Takes from the file only what changed in it since it was last read.
pub fn from_file(group: Option<&Group>, file: &Keys, projects: &[ProjectName]) -> Change {
    let last_read =
        group.and_then(|group| Some((&group.config.keys, group.config.file_keys.as_ref()?)));
    let keys = match last_read {
        Some((in_force, last_read)) => {
            without_other_presets(merged(in_force, &difference(&last_read.0, &file.0)), None)
        }
        None => file.clone(),
    };
    let settings = resolve(&keys, projects, group.map(Group::settings)).map_err(|problems| {
        let hint = "(the file is combined with changes made through `tidemark set`. To drop those: undo this edit, \
                    start the daemon, and run `tidemark set GROUP --reset`)";
        let is_combined = keys != *file;
        let explained =
            |it: Problem| if is_combined { Problem::new(it.field, format!("{} {hint}", it.message)) } else { it };
        problems.into_iter().map(explained).collect::<Vec<_>>()
    })?;
    finish(group, settings, keys, Some(file.clone()), by_file())
}

pub fn left_the_file(group: &Group) -> Option<Event> {
    group.config.file_keys.as_ref()?;
    let paused = SettingsChange {
        file_keys: None,
        ..group.config.with_mode(Mode::Paused, by_file())
    };
    Some(Event::SettingsChanged(Arc::new(paused)))
}

pub fn requested(group: &Group, request: &Request, by: Requester) -> Change {
    let (settings, keys) = propose(group, request)?;
    finish(
        Some(group),
        settings,
        keys,
        group.config.file_keys.clone(),
        by,
    )
}

/// The settings that a request would lead to.
pub fn propose(group: &Group, request: &Request) -> Result<(Settings, Keys), Vec<Problem>> {
    let config = &group.config;
    let keys = match request {
        Request::Patch(patch) => patched(&config.keys, patch),
        Request::RefreshPreset => config.keys.clone(),
        Request::Reset => config.file_keys.clone().ok_or_else(|| {
            vec![Problem::new(
                "reset",
                "the group is no longer in the configuration file, so there is nothing to return to",
            )]
        })?,
    };
    let kept = (!matches!(request, Request::RefreshPreset)).then_some(&config.settings);
    Ok((
        resolve(&keys, std::slice::from_ref(&config.settings.project), kept)?,
        keys,
    ))
}

fn finish(
    group: Option<&Group>,
    settings: Settings,
    keys: Keys,
    file_keys: Option<Keys>,
    by: Requester,
) -> Change {
    if let Some(group) = group {
        let config = &group.config;
        if (&config.settings, &config.keys, &config.file_keys) == (&settings, &keys, &file_keys) {
            return Ok(None);
        }
        let problems = conflicts(group, &settings);
        if !problems.is_empty() {
            return Err(problems);
        }
    }
    let changed = group
        .map(|group| differing_keys(&group.config.keys, &keys))
        .unwrap_or_default();
    Ok(Some(Event::SettingsChanged(Arc::new(SettingsChange {
        settings,
        keys,
        file_keys,
        changed,
        by,
    }))))
}

/// What the group's present state forbids.
fn conflicts(group: &Group, new: &Settings) -> Vec<Problem> {
    let old = group.settings();
    let mut problems = Vec::new();
    let moving = group
        .managed()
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
    let Some(balancer) = group
        .cloud
        .balancer
        .as_ref()
        .filter(|_| group.cloud.inventory_error.is_none())
    else {
        return problems;
    };
    if new
        .load_balancer
        .as_ref()
        .is_some_and(|it| *it == balancer.name || it.parse() == Ok(balancer.id))
    {
        // What was wrong before must not stand in the way of an unrelated change.
        let before = misfits(old, &group.owner, balancer);
        problems.extend(
            misfits(new, &group.owner, balancer)
                .into_iter()
                .filter(|problem| !before.contains(problem)),
        );
    } else if group.managed().next().is_some() {
        let message = format!(
            "cannot change while managed servers are behind {}; run `tidemark retire` first",
            balancer.name
        );
        problems.push(Problem::new("load_balancer", message));
    }
    problems
}
