//! The daemon as a process: its data folder, its admin server and its signals.

mod housekeeping;
mod opening;

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener};

use anyhow::{Result, anyhow};
use tidemark_actors::{Daemon, Declined, Environment, StartError};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::Misuse;
use crate::config::Config;
use crate::http::{self, Admin, ReloadReply, Tokens};
use opening::Opened;

/// In the data folder: where the running daemon listens.
pub const ADDRESS_FILE: &str = "address";

pub struct Service {
    pub daemon: Daemon,
    pub address: SocketAddr,
    /// Opens the dashboard signed in.
    pub link: String,
    config: Config,
    tokens: Tokens,
    server: actix_web::dev::ServerHandle,
    signals: [Signal; 3],
    reloads: mpsc::Receiver<ReloadReply>,
    housekeeping: JoinHandle<Result<(), tidemark_store::Error>>,
}

pub fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => {
            anyhow!("{address} is already in use; stop what listens there, or set another `listen`")
        }
        _ => anyhow!("cannot listen on {address}: {error}; set another `listen`"),
    })
}

pub fn explained(error: StartError, config: &Config) -> anyhow::Error {
    match error {
        StartError::Settings(problems) => config.refusal(&problems).into(),
        StartError::Token(cause) => Misuse(cause).into(),
        other => other.into(),
    }
}

impl Service {
    pub async fn start(config: Config, environment: Environment) -> Result<Self> {
        let signals = [
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
            signal(SignalKind::hangup())?,
        ];
        for project in config.plan.projects.values() {
            project.token.read().map_err(Misuse)?;
        }
        let clock = environment.clock.clone();
        let Opened {
            daemon,
            listener,
            tokens,
        } = opening::open(&config, environment).await?;
        let address = listener.local_addr()?;
        let link = format!(
            "http://{address}/sign-in?pass={}",
            tokens.admin_pass().unwrap_or_default()
        );
        let (ask_for_reload, reloads) = mpsc::channel(1);
        let server = http::serve(
            Admin::of(&daemon, tokens.clone(), &config, ask_for_reload),
            listener,
        )?;
        let handle = server.handle();
        actix::spawn(server);
        let housekeeping = actix::spawn(housekeeping::run(
            daemon.log.clone(),
            daemon.views.clone(),
            clock,
            config.store.is_some(),
        ));
        Ok(Self {
            daemon,
            address,
            link,
            config,
            tokens,
            server: handle,
            signals,
            reloads,
            housekeeping,
        })
    }

    /// Runs until it is told to stop, or the log cannot be written. `reread` gives the file anew.
    pub async fn run(mut self, reread: impl Fn(&Config) -> Result<Config>) -> Result<()> {
        let failure = loop {
            let [terminate, interrupt, hang_up] = &mut self.signals;
            tokio::select! {
                _ = terminate.recv() => break None,
                _ = interrupt.recv() => break None,
                failure = self.daemon.failure() => break failure,
                Ok(damage) = &mut self.housekeeping => break damage.err(),
                _ = hang_up.recv() => drop(self.reload(reread(&self.config)).await),
                Some(reply) = self.reloads.recv() => {
                    _ = reply.send(self.reload(reread(&self.config)).await);
                }
            }
        };
        self.server.stop(false).await;
        match failure {
            None => _ = self.daemon.stop().await,
            Some(_) => self.daemon.resign().await,
        }
        failure.map_or(Ok(()), |error| {
            Err(anyhow!(error).context("Tidemark has stopped, since it cannot keep its log"))
        })
    }

    /// For a service that never ran as the daemon. Its port is of no use to a later command.
    pub async fn abandon(self) {
        self.daemon.resign().await;
        let _ = std::fs::remove_file(self.config.data_dir.join(ADDRESS_FILE));
    }

    async fn reload(&self, config: Result<Config>) -> Result<()> {
        let outcome = self.follow(config).await;
        match &outcome {
            Ok(()) => tracing::info!("{} was read again", self.config.path.display()),
            Err(error) if matches!(error.downcast_ref(), Some(Declined::Unsettled)) => {
                tracing::error!("the file was being applied, but {error}");
            }
            Err(error) => {
                tracing::error!("nothing was changed: {error:#}");
                self.daemon.note_reload(Some(format!("{error:#}")));
            }
        }
        outcome
    }

    async fn follow(&self, config: Result<Config>) -> Result<()> {
        let config = config?;
        let named = Tokens::named_in(&config)?;
        self.daemon
            .reload(&config.plan)
            .await
            .map_err(|error| match error {
                StartError::Stopped(_) => Declined::Unsettled.into(),
                error => explained(error, &config),
            })?;
        self.tokens.set_named(named);
        let (new, old) = (&config, &self.config);
        if (&new.data_dir, new.listen, &new.store) != (&old.data_dir, old.listen, &old.store) {
            tracing::warn!("data_dir, listen and [store] change only with a restart");
        }
        Ok(())
    }
}
