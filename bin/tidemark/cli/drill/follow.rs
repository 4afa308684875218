//! Asks, gives the order, and tells of each step until the drill has ended.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tidemark_query::overview::DrillView;

use super::report;
use crate::cli::daemon::RunningGroup;
use crate::cli::shared::question::go_ahead;
use crate::http::Receipt;

const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// For a daemon that restarts.
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Follower {
    pub group: RunningGroup,
    pub attach: bool,
    pub is_confirmed: bool,
    pub only_ends: bool,
    pub interrupt: Arc<Interrupt>,
}

#[derive(Default)]
pub(super) struct Interrupt {
    may_have_bought: AtomicBool,
    is_raised: AtomicBool,
}

impl Interrupt {
    /// Fails where the command is to end at once.
    pub fn raise(&self) -> Result<()> {
        let was_raised = self.is_raised.swap(true, Ordering::SeqCst);
        ensure!(
            self.may_have_bought.load(Ordering::SeqCst),
            "interrupted; this drill bought nothing"
        );
        ensure!(
            !was_raised,
            "interrupted; a running daemon deletes the drill's server, and so does the next `run` or `drill`"
        );
        note!(
            "Stopping the drill, and deleting its server once it has drained. Interrupt again to leave at once."
        );
        Ok(())
    }
}

#[derive(Deserialize)]
struct Status {
    drill: Option<DrillView>,
    servers: Vec<Server>,
    warnings: Vec<Warning>,
}

#[derive(Deserialize)]
struct Server {
    name: String,
    waiting_for: Option<String>,
}

#[derive(Deserialize)]
struct Warning {
    text: String,
}

impl Follower {
    /// `None` if it was only to end a drill.
    pub fn run(self) -> Result<Option<DrillView>> {
        let earlier = self.status()?.drill.filter(|it| it.ended.is_none());
        if self.only_ends {
            note!("{}.", self.order(Method::DELETE, "")?.effect);
        }
        if let Some(earlier) = earlier {
            note!(
                "An earlier drill has not ended. Waiting until {} is gone.",
                earlier.server
            );
            self.await_end(|_| Vec::new())?;
        }
        if self.only_ends {
            return Ok(None);
        }
        if !self.is_confirmed {
            let plan = self.order(Method::POST, "?dry_run=true")?.effect;
            go_ahead(&format!("Nothing is bought yet: {plan}"))?;
        }
        self.interrupt.may_have_bought.store(true, Ordering::SeqCst);
        let receipt = self.order(Method::POST, "")?;
        if self.is_confirmed {
            note!("Now {}.", receipt.effect);
        }
        self.await_end(progress).map(Some)
    }

    fn order(&self, method: Method, query: &str) -> Result<Receipt> {
        self.group.call(
            method,
            &format!("/drill{query}"),
            &json!({ "attach": self.attach }),
        )
    }

    fn status(&self) -> Result<Status> {
        self.group.call(Method::GET, "", &Value::Null)
    }

    fn await_end(&self, progress: fn(&Status) -> Vec<String>) -> Result<DrillView> {
        let (mut last_seen, mut shown, mut is_stopped) = (Instant::now(), Vec::new(), false);
        loop {
            if !is_stopped && self.interrupt.is_raised.load(Ordering::SeqCst) {
                is_stopped = self.order(Method::DELETE, "").is_ok();
            }
            match self.status() {
                Ok(status) => {
                    for line in progress(&status) {
                        show(line, &mut shown);
                    }
                    if let Some(drill) = status.drill.filter(|it| it.ended.is_some()) {
                        return Ok(drill);
                    }
                    last_seen = Instant::now();
                }
                Err(error) if last_seen.elapsed() > PATIENCE => {
                    return Err(error.context("the drill's progress cannot be read; the next `run` or `drill` deletes its server"));
                }
                Err(error) => show(format!("  waiting for the daemon: {error}"), &mut shown),
            }
            std::thread::sleep(BETWEEN_LOOKS);
        }
    }
}

fn show(line: String, shown: &mut Vec<String>) {
    if !shown.contains(&line) {
        note!("{line}");
        shown.push(line);
    }
}

fn progress(status: &Status) -> Vec<String> {
    let Some(drill) = &status.drill else {
        return Vec::new();
    };
    let mut lines: Vec<String> = drill.steps.iter().map(report::progress).collect();
    let server = status.servers.iter().find(|it| it.name == *drill.server);
    let waits = server.and_then(|it| it.waiting_for.as_ref());
    let warnings = status
        .warnings
        .iter()
        .map(|it| &it.text)
        .filter(|it| it.contains(&*drill.server));
    lines.extend(
        waits
            .into_iter()
            .chain(warnings)
            .map(|it| format!("  waiting: {it}")),
    );
    lines
}
