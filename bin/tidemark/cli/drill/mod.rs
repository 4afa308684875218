//! `drill` gives the order to the daemon. Where none runs, it starts the actors for the drill alone.

mod follow;
mod report;

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;
use tidemark_actors::Environment;
use tidemark_actors::descriptors;
use tidemark_hetzner::HttpTransport;
use tidemark_query::overview::DrillView;
use tokio::signal::unix::{SignalKind, signal};

use super::clock::ClockFlags;
use super::daemon::RunningGroup;
use super::place::Place;
use super::source::Source;
use super::{Common, output, run};
use crate::runtime::{block_on, end_on_panic};
use crate::service::Service;
use follow::{Follower, Interrupt};

/// Prove a group for one server hour: create a server, take it through its life, and delete it
#[derive(Args)]
#[command(after_help = "Example: tidemark drill web --attach")]
pub struct Drill {
    group: String,
    /// Put the server on the load balancer too, where it takes real traffic
    #[arg(long)]
    attach: bool,
    /// Do not ask before buying the server
    #[arg(long, short)]
    yes: bool,
    /// Stop a drill that is under way, and delete its server
    #[arg(long, conflicts_with = "attach")]
    end: bool,
    #[command(flatten)]
    clock: ClockFlags,
}

impl Drill {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let follower = Follower {
            group: RunningGroup::named(&self.group, common)?,
            attach: self.attach,
            is_confirmed: self.yes,
            only_ends: self.end,
            interrupt: Arc::default(),
        };
        let has_daemon = match Place::of(common)?.config() {
            Some(config) => Source::running(config)?.is_some(),
            None => true,
        };
        let outcome = block_on(async {
            let mut service = match has_daemon {
                true => None,
                false => Some(self.start_actors(common).await?),
            };
            let outcome = follow(follower, service.as_mut()).await;
            if let Some(service) = service {
                service.abandon().await;
            }
            outcome
        });
        let Some(drill) = outcome? else {
            return Ok(());
        };
        common.print(&drill, |it| report::text(&self.group, it))?;
        ensure!(drill.ok, "the drill {}", drill.text);
        Ok(())
    }

    async fn start_actors(&self, common: &Common) -> Result<Service> {
        let mut config = run::load(common, &self.clock)?;
        // Other commands find the port in the data folder.
        config.listen = (Ipv4Addr::LOCALHOST, 0).into();
        if let Some(store) = &mut config.store {
            store.advertise = None;
        }
        output::log_to_stderr("error");
        let transport = Arc::new(HttpTransport::new(descriptors::for_calls())?);
        let environment = Environment::new(
            Arc::new(self.clock.clock()),
            transport,
            config.folder.clone(),
        )
        .for_a_drill();
        let service = Service::start(config, environment).await?;
        end_on_panic();
        Ok(service)
    }
}

/// The first signal stops the drill and waits until its server is gone. The second does not wait.
async fn follow(follower: Follower, service: Option<&mut Service>) -> Result<Option<DrillView>> {
    let (mut interrupted, mut terminated) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    let interrupt: Arc<Interrupt> = follower.interrupt.clone();
    let mut following = tokio::task::spawn_blocking(move || follower.run());
    let mut failure = std::pin::pin!(async {
        match service {
            Some(service) => service.daemon.failure().await,
            None => std::future::pending().await,
        }
    });
    loop {
        tokio::select! {
            outcome = &mut following => return outcome?,
            error = &mut failure => return Err(error.map_or(tidemark_actors::Stopped.into(), Into::into)),
            _ = interrupted.recv() => interrupt.raise()?,
            _ = terminated.recv() => interrupt.raise()?,
        }
    }
}
