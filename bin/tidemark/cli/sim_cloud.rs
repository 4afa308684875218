use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use clap::Args;
use tidemark_actors::Clock;
use tidemark_events::Span;
use tidemark_sim::cloud::{
    Calls, Cloud, Effect, Fault, Jobs, Load, NamedFault, Protocol, ReadOnly, SampleLimit, Scenario,
    Site, Targeting, When, serve, serve_ports,
};
use tidemark_sim::rehearsal::SharedCloud;

use super::clock::ClockFlags;
use super::output::table;
use super::trace_file::TraceFlags;
use crate::times::span;

/// Serve a simulated Hetzner Cloud, for rehearsals and other clients
///
/// Its project has the load balancer web-lb, with web-1, web-2 and so on behind it.
/// `POST /sim/load` with {"site":"web","demand":3.5} changes the load, and `GET /sim/record` shows
/// every call and every server. Under /prometheus it answers `sum(waiting_jobs{site="web"})`, which
/// is 40 for each server of load, and `running_jobs`. `POST /sim/faults/NAME?seconds=N` starts a
/// fault, and `POST /sim/servers/NAME/CONTROL` acts on one server: stop-worker, start-worker,
/// job?seconds=N, unhealthy, healthy, cpu?percent=N, memory?percent=N, poweroff or clone.
/// `POST /sim/queues/web?jobs=N&seconds=N` puts jobs on a queue, which `GET /queues/web` counts.
#[derive(Args)]
#[command(
    after_help = "Example: tidemark sim-cloud --servers 4 --load 3.84 --fault no-stock@10m+30m"
)]
pub struct SimCloud {
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7118")]
    listen: SocketAddr,
    /// How many servers are behind the load balancer at the start
    #[arg(
        long,
        value_name = "N",
        default_value = "2",
        value_parser = clap::value_parser!(u16).range(0..=1000),
    )]
    servers: u16,
    /// How many load balancers there are: web-lb, web2-lb and so on, each with that many servers
    #[arg(
        long,
        value_name = "N",
        default_value = "1",
        value_parser = clap::value_parser!(u8).range(1..=20),
    )]
    sites: u8,
    /// The servers' type
    #[arg(long, default_value = "cx23", value_parser = ["cx23", "cx33", "cpx22", "cax11"])]
    server_type: String,
    /// Make the last N of those servers cx33, with four cores
    #[arg(long, value_name = "N", default_value = "0")]
    large_servers: u16,
    /// Answer /ready, /drain, /jobs and /metrics on this port, at each server's loopback addresses
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    server_port: Option<u16>,
    /// How they are targeted
    #[arg(long, default_value = "direct", value_parser = ["direct", "selector", "both"])]
    targeting: String,
    /// How long a selector takes to follow a change of labels
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = span)]
    selector_lag: Span,
    /// Apply the firewall by the label role=web, and not by id
    #[arg(long)]
    firewall_by_label: bool,
    /// How long a firewall takes to follow that label
    #[arg(long, value_name = "DURATION", default_value = "9s", value_parser = span)]
    firewall_lag: Span,
    /// Add N firewalls, extra-1 and so on, which follow the same label
    #[arg(long, value_name = "N", default_value = "0")]
    more_firewalls: u8,
    /// Give the servers no public IPv4 address, and target their private ones
    #[arg(long)]
    ipv6_only: bool,
    /// Have no load balancer: the load goes to servers labelled role=web or tidemark-group=web
    #[arg(long)]
    no_load_balancer: bool,
    /// Give servers jobs of up to this length, which the query `running_jobs` counts
    #[arg(long, value_name = "DURATION", value_parser = span)]
    jobs: Option<Span>,
    /// Have each new server switch itself off after one job
    #[arg(long, requires = "jobs")]
    ephemeral: bool,
    /// Have a worker that is told to stop exit once its job is done, while its server runs on
    #[arg(long)]
    workers_exit: bool,
    /// Have /jobs and `running_jobs` report the state of this long ago
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = span)]
    busy_lag: Span,
    /// Publish each minute's metrics this many minutes late
    #[arg(long, value_name = "MINUTES", default_value = "0")]
    metrics_delay: u16,
    /// The load balancer's target limit
    #[arg(long, value_name = "N", default_value = "25")]
    max_targets: usize,
    /// Give the load balancer only a TCP service
    #[arg(long)]
    tcp: bool,
    /// A steady load, where 1 keeps one server fully busy
    #[arg(
        long,
        value_name = "SERVERS",
        default_value = "0.8",
        value_parser = load,
    )]
    load: f64,
    /// Make each CPU reading wrong by up to this much
    #[arg(
        long,
        value_name = "PERCENT",
        default_value = "0",
        value_parser = clap::value_parser!(u8).range(0..=100),
    )]
    noise: u8,
    /// Play this trace instead of a steady load
    #[arg(long, value_name = "FILE", conflicts_with = "load")]
    trace: Option<PathBuf>,
    /// Put this much of the trace in the past, as history
    #[arg(
        long,
        value_name = "DURATION",
        default_value = "0s",
        value_parser = span,
        requires = "trace",
    )]
    history: Span,
    /// How long a new server takes to run
    #[arg(long, value_name = "DURATION", default_value = "90s", value_parser = span)]
    boot_time: Span,
    /// Accept only this token [default: any]
    #[arg(long)]
    token: Option<String>,
    /// Refuse every write, as for a read-only token
    #[arg(long)]
    read_only: bool,
    /// Count the limit of 500 samples over a whole answer instead of each series
    #[arg(long)]
    samples_per_answer: bool,
    /// Produce a fault, from START after launch and for LENGTH [default: throughout]
    #[arg(long = "fault", value_name = "NAME[@START][+LENGTH]", value_parser = fault)]
    faults: Vec<(NamedFault, Span, Option<Span>)>,
    /// List the faults and exit
    #[arg(long)]
    list_faults: bool,
    #[command(flatten)]
    clock: ClockFlags,
    #[command(flatten)]
    trace_flags: TraceFlags,
}

fn fault(text: &str) -> Result<(NamedFault, Span, Option<Span>), String> {
    let (rest, length) = text
        .split_once('+')
        .map_or((text, None), |(rest, length)| (rest, Some(length)));
    let (name, start) = rest.split_once('@').unwrap_or((rest, "0s"));
    Ok((
        name.parse().map_err(|error| format!("{error}"))?,
        span(start)?,
        length.map(span).transpose()?,
    ))
}

fn delta(span: Span) -> TimeDelta {
    TimeDelta::seconds(span.0.into())
}

impl SimCloud {
    pub(super) fn run(self) -> Result<()> {
        if self.list_faults {
            let rows = NamedFault::ALL
                .iter()
                .map(|fault| [fault.to_string(), fault.description().to_owned()]);
            return Ok(out!(
                "{}",
                table(&["FAULT", "WHAT HAPPENS"], rows).trim_end()
            )?);
        }
        let clock = self.clock.clock();
        let now = clock.instant();
        let mut cloud = Cloud::new(self.scenario(now)?, now);
        for &(fault, start, length) in &self.faults {
            cloud.start_fault(
                fault,
                now + delta(start),
                length.map(|length| now + delta(start) + delta(length)),
            );
        }
        if self.metrics_delay > 0 {
            cloud.inject(Fault {
                calls: Calls::all(),
                when: When::always(),
                effect: Effect::LateMetrics(self.metrics_delay.into()),
            });
        }
        let listener = std::net::TcpListener::bind(self.listen).with_context(|| {
            format!(
                "cannot listen on {}; choose another address with --listen",
                self.listen
            )
        })?;
        out!("http://{}/v1", listener.local_addr()?)?;
        note!(
            "The simulated Hetzner Cloud is at that address; set it as HCLOUD_ENDPOINT. Ctrl-C \
             stops it."
        );
        let (cloud, now) = (SharedCloud::new(cloud).0, Arc::new(move || clock.instant()));
        actix::System::new().block_on(async {
            let api = serve(cloud.clone(), listener, now.clone())?;
            let Some(port) = self.server_port else {
                return Ok(api.await?);
            };
            tokio::select! {
                outcome = api => Ok(outcome?),
                Err(error) = serve_ports(cloud, port, now) => {
                    bail!("{error}; choose another port with --server-port")
                }
            }
        })
    }

    fn scenario(&self, now: DateTime<Utc>) -> Result<Scenario> {
        ensure!(
            self.large_servers <= self.servers,
            "--large-servers {} is more than the {} servers that there are; raise --servers",
            self.large_servers,
            self.servers
        );
        let trace = self
            .trace
            .as_ref()
            .map(|path| self.trace_flags.read(path))
            .transpose()?;
        let played = |trace: tidemark_backtest::trace::Trace| Load::PerMinute {
            start: tidemark_events::Time::from(now - delta(self.history))
                .minute()
                .start()
                .utc(),
            values: trace.demand(self.trace_flags.peak_servers),
        };
        let site = Site {
            own_servers: self.servers.into(),
            large_servers: self.large_servers.into(),
            workers_exit: self.workers_exit,
            busy_lag: Duration::from_secs(self.busy_lag.0.into()),
            server_type: self.server_type.clone(),
            max_targets: self.max_targets,
            load_balancer: !self.no_load_balancer,
            jobs: self.jobs.map(|it| Jobs {
                longest_minutes: it.whole_minutes(),
                are_last: self.ephemeral,
            }),
            firewall_by_label: self.firewall_by_label,
            public_ipv4: !self.ipv6_only,
            private_targets: self.ipv6_only,
            protocol: if self.tcp {
                Protocol::Tcp
            } else {
                Protocol::Http
            },
            targeting: match self.targeting.as_str() {
                "selector" => Targeting::LabelSelector,
                "both" => Targeting::Both,
                _ => Targeting::Direct,
            },
            load: trace.map_or(Load::Constant(self.load), played),
            ..Site::default()
        };
        let others = (2..=self.sites).map(|number| Site {
            name: format!("web{number}"),
            ..site.clone()
        });
        Ok(Scenario {
            token: self.token.clone(),
            read_only: self.read_only.then_some(ReadOnly::Forbidden),
            sample_limit: if self.samples_per_answer {
                SampleLimit::PerAnswer
            } else {
                SampleLimit::PerSeries
            },
            boot_time: Duration::from_secs(self.boot_time.0.into()),
            more_firewalls: self.more_firewalls,
            firewall_lag: Duration::from_secs(self.firewall_lag.0.into()),
            selector_lag: Duration::from_secs(self.selector_lag.0.into()),
            sites: [site.clone()].into_iter().chain(others).collect(),
            cpu_noise: f64::from(self.noise) / 100.0,
            ..Scenario::default()
        })
    }
}

fn load(text: &str) -> Result<f64, String> {
    match text.parse() {
        Ok(0.0) => Ok(0.0),
        _ => super::trace_file::servers(text).map_err(|why| format!("{why}, or 0")),
    }
}
