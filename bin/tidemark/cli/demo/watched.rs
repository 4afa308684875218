//! A demo to watch: the daemon with its admin API, on a fast clock.

use std::sync::Arc;

use crate::terminal::Style;
use anyhow::Result;
use chrono::{DateTime, Utc};
use tidemark_actors::{Clock, Environment, Views};
use tidemark_events::Event;
use tidemark_query::words::{is_noteworthy, sentence};
use tidemark_sim::cloud::Cloud;
use tidemark_sim::rehearsal::{SharedCloud, Wire};
use tidemark_store::{Log, commits};

use super::{commands_to_try, simulated};
use crate::cli::output;
use crate::config::{Config, DEFAULT_LISTEN};
use crate::service::{self, Service};

struct DemoClock {
    origin: DateTime<Utc>,
    started: std::time::Instant,
    speed: f64,
}

impl Clock for DemoClock {
    fn instant(&self) -> DateTime<Utc> {
        self.origin + self.started.elapsed().mul_f64(self.speed)
    }

    fn speed(&self) -> f64 {
        self.speed
    }
}

pub fn run(cloud: Cloud, mut config: Config, speed: f64) -> Result<()> {
    output::log_to_stderr("error");
    if service::bind(DEFAULT_LISTEN).is_ok() {
        config.listen = DEFAULT_LISTEN;
    }
    let clock = Arc::new(DemoClock {
        origin: cloud.now(),
        started: std::time::Instant::now(),
        speed,
    });
    let wire = Wire {
        cloud: SharedCloud::new(cloud),
        neighbour: None,
        clock: clock.clone(),
        crash_switch: Arc::default(),
    };
    let environment = Environment::new(clock, Arc::new(wire), config.folder.clone());
    let commands = commands_to_try(
        &config.path,
        &["status", "tail", "explain web", "replay --verify"],
    );
    actix::System::new().block_on(async {
        let service = Service::start(config, environment).await?;
        crate::runtime::end_on_panic();
        note!(
            "Tidemark is scaling a simulated shop, {speed} times as fast as real time. Ctrl-C \
             stops it."
        );
        note!("Its dashboard, signed in:\n\n  {}\n", service.link);
        note!("In a second terminal, try:\n\n{commands}");
        let timeline = print_timeline(service.daemon.views.clone(), service.daemon.log.clone());
        tokio::select! {
            outcome = service.run(|config| simulated(&config.path)) => outcome,
            outcome = timeline => outcome,
        }
    })
}

async fn print_timeline(views: Arc<Views>, log: Arc<dyn Log>) -> Result<()> {
    let (mut head, mut next) = (views.subscribe(), 1);
    loop {
        for commit in commits(&*log, next) {
            let commit = commit?;
            for event in commit.events.iter().filter(|event| {
                commit.group.is_some() && (is_noteworthy(event) || is_hourly(event))
            }) {
                out!("{}  {}", Style::Dim.of(commit.at.minute()), sentence(event))?;
            }
            next = commit.next();
        }
        head.changed().await?;
    }
}

/// A quiet afternoon must not look like a hang.
fn is_hourly(event: &Event) -> bool {
    matches!(event, Event::Decided(decision) if decision.minute.0 % 60 == 0)
}
