//! What every request can reach.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::config::Config;
use crate::reports::preview;
use actix_web::{HttpResponse, web};
use tidemark_actors::{Commands, Daemon, Declined, Stopped, Views};
use tidemark_backtest::outlook::Preview;
use tidemark_engine::Group;
use tidemark_events::{GroupName, Seq, Time};
use tidemark_query::effect::with_settings;
use tidemark_query::overview::Overview;
use tidemark_settings::change::{self, Request};
use tidemark_store::Log;
use tokio::sync::{Mutex, Semaphore, mpsc, oneshot};

use super::scans::Scans;
use super::{Refusal, Tokens};

pub const MOST_STREAMS: usize = 64;
const LONGEST_LAG: Duration = Duration::from_secs(2);

/// A group's answer. It holds until the group or its project has another event, or it has
/// gone too long without a decision.
#[derive(Clone)]
pub struct Rendered {
    pub basis: (Seq, Seq, bool),
    pub settings_seq: Seq,
    pub json: web::Bytes,
}

pub struct Admin {
    pub views: Arc<Views>,
    pub commands: Commands,
    pub log: Arc<dyn Log>,
    pub scans: Scans,
    pub tokens: Tokens,
    pub data_dir: std::path::PathBuf,
    pub config_path: std::path::PathBuf,
    pub reloads: mpsc::Sender<ReloadReply>,
    pub streams: Arc<Semaphore>,
    pub rendered: dashmap::DashMap<GroupName, Rendered>,
    /// Of the dashboard's latest confirmations whose orders were given.
    pub used_tickets: Mutex<VecDeque<String>>,
}

/// Asks the service to read its file again, and takes the outcome.
pub type ReloadReply = oneshot::Sender<anyhow::Result<()>>;
pub type Shared = web::Data<Admin>;
pub type Answer = Result<HttpResponse, Refusal>;

impl Admin {
    pub fn of(
        daemon: &Daemon,
        tokens: Tokens,
        config: &Config,
        reloads: mpsc::Sender<ReloadReply>,
    ) -> Self {
        let streams = Arc::new(Semaphore::new(MOST_STREAMS));
        Self {
            views: daemon.views.clone(),
            commands: daemon.commands(),
            log: daemon.log.clone(),
            scans: Scans::of(daemon.log.clone()),
            tokens,
            data_dir: config.data_dir.clone(),
            config_path: config.path.clone(),
            reloads,
            streams,
            rendered: Default::default(),
            used_tickets: Mutex::default(),
        }
    }

    /// Has the service read its file again.
    pub async fn reload(&self) -> Result<(), Refusal> {
        let (reply, outcome) = oneshot::channel();
        self.reloads
            .send(reply)
            .await
            .map_err(|_| Declined::Stopped(Stopped))?;
        Ok(outcome.await.map_err(|_| Declined::Unsettled)??)
    }

    /// A follower may be a moment behind the daemon that a client has just heard from.
    pub async fn await_event(&self, seq: Seq) {
        if self.commands.standing().address.is_some() {
            let mut head = self.views.subscribe();
            let _ = tokio::time::timeout(LONGEST_LAG, head.wait_for(|head| *head >= seq)).await;
        }
    }

    /// A time in a query, where an unescaped `+` before the zone arrives as a space.
    pub fn time(&self, key: &str, typed: Option<&str>) -> Result<Option<Time>, Refusal> {
        let parse = |text: &str| crate::times::parse(text, self.commands.now());
        let read = |text: &str| {
            parse(text).or_else(|why| Time::from_rfc3339(&text.replace(' ', "+")).ok_or(why))
        };
        typed
            .map(read)
            .transpose()
            .map_err(|why| Refusal::bad_request(format!("{key}: {why}")))
    }

    pub fn overview(&self, name: &GroupName) -> Result<Overview, Declined> {
        self.views
            .overview(name)
            .ok_or_else(|| Declined::NoSuchGroup(name.clone(), self.views.group_names()))
    }
}

pub async fn previewed(
    admin: &Shared,
    name: &GroupName,
    request: &Request,
) -> Result<Preview, Refusal> {
    let group = admin.commands.look(name, Group::clone)?;
    let (settings, keys) = change::propose(&group, request).map_err(Declined::Settings)?;
    let (changed, data_dir) = (
        with_settings(&group, settings, keys),
        admin.data_dir.clone(),
    );
    admin
        .scans
        .run(move |log| preview::of(log, Some(&data_dir), &group, &changed))
        .await
}
