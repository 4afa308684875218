//! What a user asked for: a change of settings, or an order.

use tidemark_events::{Channel, Order, Requester, SettingsChange};

use super::{above_max, file_conflict, list};

pub(super) fn requester(by: &Requester) -> String {
    match &by.token {
        Some(token) => format!("{} (via {}, token {token})", by.who, by.via),
        None => format!("{} (via {})", by.who, by.via),
    }
}

pub(super) fn settings_changed(change: &SettingsChange) -> String {
    let mut parts = vec![new_settings(change)];
    parts.extend(change.file_conflict.as_ref().map(file_conflict));
    if !change.removes.is_empty() {
        parts.push(above_max(&change.removes));
    }
    parts.join("; ")
}

fn new_settings(change: &SettingsChange) -> String {
    let settings = &change.settings;
    let now = format!(
        "{}, {}, {} to {} servers",
        settings.mode, settings.preset, settings.min, settings.max
    );
    match change.changed.as_slice() {
        _ if change.file_keys.is_none() && change.by.via == Channel::File => {
            "the group was taken out of the configuration file and is paused; its servers stay"
                .into()
        }
        [] => format!("settings from {}: {now}", requester(&change.by)),
        keys => format!(
            "{} changed {}: now {now}",
            requester(&change.by),
            list(keys, "and")
        ),
    }
}

pub(super) fn order(order: &Order) -> String {
    match order {
        Order::Scale { size, until, .. } => {
            format!("scale to {size}, held until {}", until.minute())
        }
        Order::Drill { attach: false, .. } => "a drill".into(),
        Order::Drill { attach: true, .. } => "a drill, on the load balancer".into(),
        Order::EndDrill => "stop the drill".into(),
        Order::EndHold => "end the hold".into(),
        Order::Maintenance { server, on } => format!(
            "maintenance {} for {server}",
            if *on { "on" } else { "off" }
        ),
        Order::Freeze { until } => format!("freeze until {}", until.minute()),
        Order::EndFreeze => "end the freeze".into(),
        Order::Deploy(deploy) => format!("deploy {}", deploy.release),
        Order::Replace {
            servers, surge: 1, ..
        } => format!("replace {}", list(servers, "and")),
        Order::Replace { servers, surge, .. } => {
            format!("replace {}, {surge} at a time", list(servers, "and"))
        }
        Order::EndReplace => "stop the rollout".into(),
        Order::Adopt => "adopt the servers that carry the group's label".into(),
        Order::Retire { keep: false } => "retire the group and delete its managed servers".into(),
        Order::Retire { keep: true } => "retire the group and keep its servers".into(),
    }
}
