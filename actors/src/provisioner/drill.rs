//! The two steps that only a drill's server takes.

use tidemark_engine::load::polling::POLL_SECOND;
use tidemark_engine::server::drill::LONGEST_WAIT_FOR_METRICS;
use tidemark_events::{Amount, Event, Measurements, Metric, Minute};
use tidemark_hetzner::Metrics;
use tidemark_hetzner::calls::{self, Measured};

use super::job::{Halt, Job, PAUSE};
use crate::budget::Purpose;
use crate::series::values;

const CPU: &str = "cpu";
/// With `network`, five series of this length have more than 500 points together.
const LONG_READ_MINUTES: u32 = 200;
const A_DAY_IN_MINUTES: u32 = 24 * 60;

impl Job {
    pub(super) async fn probe(&self) -> Result<Event, Halt> {
        self.await_ready().await?;
        Ok(Event::DrillServerReady {
            server: self.server.clone(),
        })
    }

    /// Reads the server's CPU in two minutes in a row, at the second at which the pollers would.
    pub(super) async fn measure(&self) -> Result<Event, Halt> {
        let read_in = self.next_poll().await?;
        let from = read_in - LONGEST_WAIT_FOR_METRICS.whole_minutes();
        let first = self.metrics(&[CPU], from, read_in).await?;
        let (newest, value) = newest_value(&first, from, read_in)?;

        let again_in = self.next_poll().await?;
        let second = self.metrics(&[CPU], newest, again_in).await?;
        let read_again = values(&second, &Metric::Cpu, newest, newest)
            .ok()
            .and_then(|it| *it.first()?);

        let long = self
            .metrics(&[CPU, "network"], again_in - LONG_READ_MINUTES, again_in)
            .await;
        let before_it_was = self
            .metrics(&[CPU], from - A_DAY_IN_MINUTES, read_in - A_DAY_IN_MINUTES)
            .await;
        let (general_limit, action_limit) = self.budget.heard_limits().await;
        let measured = Measurements {
            delay_minutes: read_in.start().since(newest.start()).whole_minutes(),
            // A reading of zero cannot show whether the value was revised.
            is_revised: read_again
                .filter(|again| again.0 > 0)
                .map(|again| again != value),
            long_read_step_seconds: long.ok().map(|it| it.step as u32),
            keeps_empty_series: before_it_was
                .ok()
                .filter(|it| it.points(CPU).next().is_none())
                .map(|it| it.has_series(CPU)),
            unusable_points: (first.unusable_points(CPU) + second.unusable_points(CPU)) as u32,
            general_limit,
            action_limit,
            host_ahead_seconds: self.host_ahead_seconds().await,
        };
        self.ensure_due()?;
        Ok(Event::DrillMeasured {
            server: self.server.clone(),
            measured,
        })
    }

    async fn next_poll(&self) -> Result<Minute, Halt> {
        let clock = &self.environment.clock;
        let began = clock.now().minute();
        while clock.now().minute() == began
            || clock.now() < clock.now().minute().second(POLL_SECOND)
        {
            clock.sleep(PAUSE).await;
            self.ensure_due()?;
        }
        Ok(clock.now().minute())
    }

    async fn metrics(&self, types: &[&str], from: Minute, until: Minute) -> Result<Metrics, Halt> {
        let server = Measured::Server(self.info()?.id.0);
        let call = calls::metrics(server, types, from.start().utc(), until.start().utc());
        // The reserve is for deleting this server, not for measuring it.
        Ok(self.budget.call(Purpose::ServerMetrics, call).await?)
    }

    async fn host_ahead_seconds(&self) -> Option<i64> {
        let (date, clock) = (
            self.budget.ask_the_time().await?.time,
            &self.environment.clock,
        );
        let host = clock.host().unwrap_or(&**clock);
        host.is_comparable(date)
            .then(|| (host.instant() - date).num_seconds())
    }
}

fn newest_value(answer: &Metrics, from: Minute, until: Minute) -> Result<(Minute, Amount), Halt> {
    let values = values(answer, &Metric::Cpu, from, until).map_err(|message| Halt::Failed {
        message,
        lasting: true,
    })?;
    let known = from
        .through(until)
        .zip(values)
        .filter_map(|(minute, value)| Some((minute, value?)));
    known.last().ok_or(Halt::Failed {
        message: "Hetzner has no CPU reading of it yet".into(),
        lasting: false,
    })
}
