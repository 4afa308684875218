//! How the latest `replace` or `deploy` stands.

use tidemark_engine::Group;
use tidemark_engine::fleet::rollout::{Rollout, Stage};
use tidemark_engine::fleet::{Ended, exchange};
use tidemark_events::{AddCause, Span};

use super::orders::{LISTED_FOR, OrderView, Progress};
use crate::words::{counted, failed_deploy, list, reason};

/// A pipeline may have failed at night.
const FAILED_DEPLOY_LISTED_FOR: Span = Span::hours(24);

pub(super) fn view(group: &Group) -> Option<OrderView> {
    let (release, progress, text) = match group.fleet.ordered_rollout() {
        Some(rollout) => {
            let release = rollout.release().map(|it| it.name.clone());
            (release, Progress::UnderWay, under_way(group, rollout))
        }
        None => {
            let ended = group.fleet.last_rollout.as_ref()?;
            let (progress, text) = outcome(group, ended)?;
            (ended.release.clone(), progress, text)
        }
    };
    let order = if release.is_some() {
        "deploy"
    } else {
        "replace"
    };
    Some(OrderView {
        order: order.into(),
        progress,
        until: None,
        release,
        text: text + &dear_successors(group),
    })
}

fn outcome(group: &Group, ended: &Ended) -> Option<(Progress, String)> {
    let (listed_for, progress, text) = match (&ended.release, &ended.failure) {
        (None, None) => (
            LISTED_FOR,
            Progress::Done,
            "the servers were replaced".into(),
        ),
        (None, Some(why)) => (
            LISTED_FOR,
            Progress::Failed,
            format!("replacing servers has stopped: {}", reason(why)),
        ),
        (Some(release), None) => (LISTED_FOR, Progress::Done, format!("{release} is deployed")),
        (Some(release), Some(why)) => (
            FAILED_DEPLOY_LISTED_FOR,
            Progress::Failed,
            failed_deploy(release, why),
        ),
    };
    (group.at < ended.at + listed_for).then_some((progress, text))
}

fn under_way(group: &Group, rollout: &Rollout) -> String {
    let doing = match (&rollout.stage, rollout.release()) {
        (Stage::Back(cause), _) => format!("turning back, since {}", reason(cause)),
        (_, Some(release)) => format!("deploying {}", release.name),
        (_, None) => "replacing".into(),
    };
    let made = || rollout.made(&group.servers);
    let unhealthy = list(
        made().filter(|it| it.is_unhealthy()).map(|it| &it.name),
        "and",
    );
    let getting_it = list(
        made()
            .filter(|it| it.deployment.is_some() && !it.is_yet_to_join())
            .map(|it| &it.name),
        "and",
    );
    let is_watching =
        made().next().is_some() && (rollout.stage == Stage::First || rollout.pending.is_empty());
    let watch_ends = rollout
        .watch_ends(&group.servers)
        .filter(|end| is_watching && group.at < *end);
    let step = match (&*rollout.pending, &*rollout.successors, watch_ends) {
        _ if !unhealthy.is_empty() => format!("waiting for {unhealthy} to be healthy again"),
        _ if !getting_it.is_empty() => format!("the deploy hook runs for {getting_it}"),
        (.., Some(end)) => format!(
            "watching {} until {}",
            list(made().map(|it| &it.name), "and"),
            end.minute().clock()
        ),
        ([], [], _) if rollout.stage == Stage::First => "a first server is to be bought".into(),
        ([], new, _) if rollout.stage == Stage::First => {
            format!("waiting for {} to serve", list(new, "and"))
        }
        ([], ..) if rollout.is_by_hook() => "the last server is being updated".into(),
        ([], ..) => "the last old server is leaving".into(),
        (old, [], _) => format!("{} to go", counted(old.len(), "server")),
        (old, new, _) => format!(
            "{} to go; waiting for {} to serve",
            counted(old.len(), "server"),
            list(new, "and")
        ),
    };
    format!("{doing}: {step}")
}

fn dear_successors(group: &Group) -> String {
    let mut text = String::new();
    for (member, extra) in exchange::dear_fallbacks(&group.servers, &group.fleet) {
        if let (Some(info), Some(origin), Some(tariff)) =
            (member.info(), member.origin(), &group.setup().tariff)
            && origin.cause == AddCause::Renewal
            && group.at < origin.added.since + LISTED_FOR
        {
            text += &format!(
                "; {} is a {}, which costs {extra} {} a month more than the first choice",
                info.name, info.server_type, tariff.currency
            );
        }
    }
    text
}
