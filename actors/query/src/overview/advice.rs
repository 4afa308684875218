//! Settings that seem not to suit the group. Each piece says which one to look at.

use crate::trouble::lift;
use crate::words;
use tidemark_engine::group::activity::{REMEMBERED_MINUTES, Resize};
use tidemark_engine::size::schedule;
use tidemark_engine::size::slots;
use tidemark_engine::{Group, count};
use tidemark_events::PresetValues;
use tidemark_settings::preset_values;

use super::Notice;

pub(super) fn of(group: &Group) -> Vec<Notice> {
    let all = [
        ("flapping", flapping(group)),
        ("often_at_max", often_at_max(group)),
        ("growth_in_vain", growth_in_vain(group)),
        ("slowed_by_cap", slowed_by_cap(group)),
        ("near_ceiling", near_ceiling(group)),
        ("cost_guard_too_low", cost_guard_too_low(group)),
        ("preset_changed", preset_changed(group)),
    ];
    all.into_iter()
        .filter_map(|(code, text)| Some(Notice { code, text: text? }))
        .collect()
}

fn last_day(group: &Group) -> impl Iterator<Item = &Resize> {
    group
        .activity
        .resizes
        .iter()
        .filter(|it| it.minute + REMEMBERED_MINUTES > group.at.minute())
}

fn flapping(group: &Group) -> Option<String> {
    let directions: Vec<bool> = last_day(group).map(|it| it.grew).collect();
    let (changes, turns) = (
        directions.len(),
        directions
            .windows(2)
            .filter(|pair| pair[0] != pair[1])
            .count(),
    );
    // Following the load hour by hour is what `auto` and zero are for.
    (changes >= 6 && turns >= 3 && group.settings().goes_by_rules() && group.settings().min > 0).then(|| {
        format!(
            "the size changed {changes} times in 24 hours and turned {turns} times; if the load \
             did not, lengthen cooldown"
        )
    })
}

fn often_at_max(group: &Group) -> Option<String> {
    let (times, max) = (
        last_day(group).filter(|it| it.reached_max).count(),
        group.settings().max,
    );
    (times >= 2).then(|| {
        format!(
            "{times} times in 24 hours, the load took the group to its max; consider raising it \
             from {max}"
        )
    })
}

fn growth_in_vain(group: &Group) -> Option<String> {
    let it = group
        .activity
        .in_vain
        .as_ref()
        .filter(|it| it.minute + REMEMBERED_MINUTES > group.at.minute())?;
    let [before, after] = [it.before, it.after].map(|amount| words::figure(&it.metric, amount));
    Some(format!(
        "the servers added at {} did not lower {} ({before} before, {after} after); if more \
         servers cannot help, choose another metric with the target or custom preset, or lower \
         max",
        it.minute.clock(),
        it.metric
    ))
}

fn slowed_by_cap(group: &Group) -> Option<String> {
    let (minute, cap) = group.activity.slowed?;
    (minute + REMEMBERED_MINUTES > group.at.minute()).then(|| {
        format!(
            "at {} a scale-out left the CPU pinned, and {} withheld more; {}",
            minute.clock(),
            words::cap_name(cap),
            lift(cap)
        )
    })
}

fn near_ceiling(group: &Group) -> Option<String> {
    let (spent, ceiling) = (
        group.fleet.spending.this_month(&group.servers, group.at),
        group.settings().monthly_ceiling?,
    );
    (spent.times(5) >= ceiling.times(4)).then(|| {
        format!(
            "managed servers have cost {spent} of {ceiling} this month, and none is created past \
             that; consider raising monthly_ceiling"
        )
    })
}

fn cost_guard_too_low(group: &Group) -> Option<String> {
    let (settings, minute) = (group.settings(), group.at.minute());
    let guard = settings.cost_guard?;
    let floor = group.bounds(minute).floor;
    // A later schedule may find the group at its smallest.
    let smallest = settings
        .min
        .max(group.server_count() - count(group.managed()));
    let now = (floor > settings.min
        && slots::cost_guard_cuts(&group.servers, &group.fleet, &group.sizing, floor, minute))
    .then_some(floor);
    let later = schedule::runs(group.settings(), minute)
        .filter(|it| it.from > minute && it.servers > smallest + guard.servers.of(smallest));
    let servers = now.or(later.map(|run| run.servers).max())?;
    Some(format!(
        "a schedule or an order wants {servers} servers, and cost_guard ({}) would cut that short",
        words::allowance(Some(guard))
    ))
}

fn preset_changed(group: &Group) -> Option<String> {
    let settings = group.settings();
    let (kept, current) = (&settings.preset_values, &preset_values(settings.preset));
    let described = |it: &PresetValues| {
        let limits = [
            ("cooldown", it.cooldown.to_string()),
            ("warm_up", it.warm_up.to_string()),
            ("rate_cap", words::allowance(it.rate_cap)),
            ("cost_guard", words::allowance(it.cost_guard)),
        ];
        let rules = [
            (
                "scale-out",
                format!("above {}% for {}m", it.out_percent, it.out_minutes),
            ),
            (
                "scale-in",
                format!("below {}% for {}m", it.in_percent, it.in_minutes),
            ),
        ];
        rules
            .into_iter()
            .filter(|_| settings.preset.is_ready_made())
            .chain(limits)
    };
    let differing = described(kept)
        .zip(described(current))
        .filter(|(old, new)| old != new);
    let differences = words::list(
        differing.map(|((name, old), (_, new))| format!("{name} {new} instead of {old}")),
        "and",
    );
    (!differences.is_empty()).then(|| {
        format!(
            "the group keeps the {} preset as of {}; this release's has {differences}. `tidemark \
             set {} --refresh-preset` takes it",
            settings.preset,
            kept.date,
            group.name()
        )
    })
}
