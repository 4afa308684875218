use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use tidemark_actors::Environment;
use tidemark_actors::descriptors;
use tidemark_hetzner::HttpTransport;

use super::clock::ClockFlags;
use super::{Common, output};
use crate::Misuse;
use crate::config::{Config, is_loopback};
use crate::runtime::{block_on, end_on_panic};
use crate::service::Service;

/// Run the daemon. SIGTERM stops it, and SIGHUP reloads the file
#[derive(Args)]
#[command(
    after_help = "Example: HCLOUD_TOKEN=... tidemark run --config /etc/tidemark/tidemark.toml"
)]
pub struct Run {
    #[command(flatten)]
    clock: ClockFlags,
}

impl Run {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        // Without the settings the daemon only takes more memory.
        let _ = crate::allocator::restart_with_settings();
        let read = || Ok(load(common, &self.clock)?.with_webhooks()?);
        let config = read()?;
        output::log_to_stderr("info");
        block_on(async {
            let transport = Arc::new(HttpTransport::new(descriptors::for_calls())?);
            let environment = Environment::new(
                Arc::new(self.clock.clock()),
                transport,
                config.folder.clone(),
            );
            let service = Service::start(config, environment).await?;
            end_on_panic();
            tracing::info!("listening on http://{}", service.address);
            service.run(|_| read()).await
        })
    }
}

/// The file, with all that the actors need.
pub(super) fn load(common: &Common, clock: &ClockFlags) -> Result<Config> {
    let config = Config::load(&common.config)?
        .with_runnable_hooks()?
        .with_sources()?;
    let remote = config
        .plan
        .projects
        .iter()
        .find(|(_, project)| !is_loopback(&project.endpoint));
    if let Some((name, project)) = remote.filter(|_| clock.are_given()) {
        let endpoint = &project.endpoint;
        let why = format!(
            "--clock-speed needs every endpoint on loopback, but project {name} uses {endpoint}"
        );
        return Err(Misuse(format!("{why}; point it at `tidemark sim-cloud`")).into());
    }
    Ok(config)
}
