use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;
use tidemark_query::overview::{OrderView, Progress};
use tidemark_query::words::{list, servers_by_name};
use tokio::signal::unix::{SignalKind, signal};

use super::OrderFlags;
use crate::Misuse;
use crate::cli::Common;
use crate::cli::daemon::RunningGroup;
use crate::cli::shared::question::go_ahead;
use crate::cli::shared::remote::Unsettled;
use crate::http::Receipt;

/// As a shell reports SIGINT.
const INTERRUPTED: i32 = 130;
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
/// A wait outlasts a restart of the daemon, but not its absence.
const LONGEST_ABSENCE: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
struct GroupStatus {
    orders: Vec<OrderView>,
    hold_backs: Vec<Remark>,
    warnings: Vec<Remark>,
}

#[derive(Deserialize)]
struct Remark {
    text: String,
}

impl OrderFlags {
    pub(super) fn give(
        &self,
        method: Method,
        order: &str,
        body: &Value,
        common: &Common,
    ) -> Result<()> {
        let group = RunningGroup::named(&self.group, common)?;
        // A script must be able to end its own hold or freeze, though servers then go.
        let asks = !self.yes && (takes_a_plan(&method, order) || io::stdin().is_terminal());
        let receipt: Receipt = match asks {
            true => give_as_confirmed(&group, &method, order, body)?,
            false => group.call(method.clone(), &format!("/{order}"), body)?,
        };
        common.print(&receipt, |it| {
            let deleting = if it.deletes.is_empty() {
                String::new()
            } else {
                format!(" Deleting {}.", list(&it.deletes, "and"))
            };
            format!("{}: {}.{deleting}", self.group, it.effect)
        })?;
        if self.wait && receipt.given && method == Method::POST {
            note_interruptions(&self.group)?;
            wait(&group, order, body["release"].as_str())
        } else {
            Ok(())
        }
    }
}

/// If the group changes while the user thinks, it asks again.
fn give_as_confirmed(
    group: &RunningGroup,
    method: &Method,
    order: &str,
    body: &Value,
) -> Result<Receipt> {
    let dry_run = || group.call::<Receipt>(method.clone(), &format!("/{order}?dry_run=true"), body);
    let mut shown = dry_run()?;
    loop {
        confirm(&shown)?;
        let mut body = body.clone();
        if takes_a_plan(method, order) {
            body["plan"] = serde_json::to_value(&shown.plan)?;
        } else if !shown.deletes.is_empty() {
            // Its route cannot hold it to the plan, so that is done here.
            let latest = dry_run()?;
            if latest.plan != shown.plan {
                note!("The group has changed meanwhile.");
                shown = latest;
                continue;
            }
        }
        let error = match group.call(method.clone(), &format!("/{order}"), &body) {
            Ok(receipt) => return Ok(receipt),
            // The order itself may be what has changed the group.
            Err(error) if error.is::<Unsettled>() => return Err(error),
            Err(error) => error,
        };
        let latest = dry_run()?;
        if latest.plan == shown.plan {
            return Err(error);
        }
        note!("The group has changed meanwhile.");
        shown = latest;
    }
}

fn takes_a_plan(method: &Method, order: &str) -> bool {
    method == Method::POST && matches!(order, "scale" | "freeze" | "replace" | "deploy" | "retire")
}

fn confirm(receipt: &Receipt) -> Result<()> {
    if receipt.deletes.is_empty() {
        let cuts_a_rollout = receipt
            .plan
            .as_ref()
            .is_some_and(|it| it.cuts_rollout.is_some());
        return if cuts_a_rollout {
            go_ahead(&format!("A rollout is under way: {}", receipt.effect))
        } else {
            Ok(())
        };
    }
    let warning = format!(
        "This deletes {}: {}",
        servers_by_name(&receipt.deletes),
        receipt.effect
    );
    go_ahead(&warning)
}

/// Ctrl-C ends the wait, and must not look as if it ended the order.
fn note_interruptions(group: &str) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let mut interrupts = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
    let message = format!(
        "No longer watching, but the order goes on. `tidemark status {group}` shows it, and `tidemark replace {group} --end` stops a rollout."
    );
    std::thread::spawn(move || {
        runtime.block_on(interrupts.recv());
        note!("{message}");
        std::process::exit(INTERRUPTED);
    });
    Ok(())
}

fn wait(group: &RunningGroup, order: &str, release: Option<&str>) -> Result<()> {
    let (mut last_seen, mut shown) = (Instant::now(), Vec::new());
    loop {
        match group.call::<GroupStatus>(Method::GET, "", &Value::Null) {
            Err(error) if last_seen.elapsed() > LONGEST_ABSENCE => {
                return Err(error.context("the order stands, but its progress cannot be read"));
            }
            // A retired group that is out of the file is forgotten.
            Err(error) if order == "retire" && error.is::<Misuse>() => return Ok(()),
            Err(_) => {}
            Ok(status) => {
                let mut deploys = status
                    .orders
                    .iter()
                    .filter_map(|view| view.release.as_deref());
                if let Some(other) =
                    deploys.find(|it| Some(*it) != release && matches!(order, "deploy" | "replace"))
                {
                    bail!("the deploy of {other} has superseded this rollout");
                }
                let Some(view) = status.orders.iter().find(|view| view.order == order) else {
                    ensure!(
                        order != "deploy",
                        "another rollout has followed; `tidemark timeline` shows how this one ended"
                    );
                    ensure!(
                        order != "scale",
                        "the hold was ended before the size was reached"
                    );
                    return Ok(());
                };
                ensure!(view.progress != Progress::Failed, "{}", view.text);
                let remarks = status
                    .hold_backs
                    .into_iter()
                    .chain(status.warnings)
                    .map(|remark| remark.text);
                let lines: Vec<String> = [view.text.clone()].into_iter().chain(remarks).collect();
                lines
                    .iter()
                    .filter(|line| !shown.contains(*line))
                    .for_each(|line| note!("{line}"));
                if view.progress == Progress::Done {
                    return Ok(());
                }
                (last_seen, shown) = (Instant::now(), lines);
            }
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
}
