//! The last minutes' readings, and the figure that each minute's counted servers make of them.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidemark_events::{Amount, Metric, Minute, ServerId, Source};

/// A window that ended longer ago than this, after its source's delay, is not acted on.
pub const OLDEST_END_MINUTES: u32 = 7;

/// An amount in units so small that dividing by any usual count of vCPUs or servers is exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fine(pub u128);

const FINE_PER_THOUSANDTH: u128 = 1_441_440;

impl From<Amount> for Fine {
    fn from(amount: Amount) -> Self {
        Self(u128::from(amount.0) * FINE_PER_THOUSANDTH)
    }
}

impl Fine {
    /// Hetzner gives 100 for each busy vCPU, and sometimes a little more.
    pub fn of_reading(metric: &Metric, value: Amount, cores: u32) -> Option<Self> {
        match metric {
            Metric::Cpu if cores == 0 => None,
            Metric::Cpu => Some(
                Self::from(value)
                    .divided(cores)
                    .min(Amount::whole(100).into()),
            ),
            _ => Some(value.into()),
        }
    }

    pub fn divided(self, by: u32) -> Self {
        Self(self.0 / u128::from(by.max(1)))
    }

    pub fn amount(self) -> Amount {
        Amount(
            u64::try_from((self.0 + FINE_PER_THOUSANDTH / 2) / FINE_PER_THOUSANDTH)
                .unwrap_or(u64::MAX),
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    /// Per server.
    pub value: Fine,
    /// For the whole group.
    pub load: Fine,
    /// Every counted server is behind it, so it may justify a removal.
    pub complete: bool,
}

/// Whom a reading speaks for.
#[derive(Clone, Copy)]
pub enum Subject {
    Server(ServerId),
    WholeGroup,
    EachServer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Readings {
    Total(Fine),
    Each(Fine),
    /// Sorted by id.
    PerServer(Vec<(ServerId, Fine)>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Cell {
    metric: Metric,
    readings: Readings,
    figure: Option<Figure>,
}

/// The servers whose metrics count in one minute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counted {
    /// Sorted.
    pub servers: Arc<[ServerId]>,
    /// With none serving, running servers stand in, but only for scale-out.
    pub standing_in: bool,
    /// They take a share of the load, but do not count yet.
    pub warming: Vec<ServerId>,
    /// Targets from outside the group, which take a share of the load balancer's totals.
    pub other_targets: u32,
    /// With no server, a total is measured all the same.
    pub may_be_none: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    counted: Counted,
    cells: Vec<Cell>,
    changed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    first: Minute,
    rows: VecDeque<Row>,
    /// Each metric's newest figure among the rows that were dropped.
    last_forgotten: Vec<(Metric, Minute)>,
}

impl History {
    pub fn start(&self) -> Minute {
        self.first
    }

    /// The minute after the newest row.
    pub fn end(&self) -> Minute {
        Minute(self.first.0 + self.rows.len() as i64)
    }

    /// Drops the rows before `oldest`.
    pub fn forget_before(&mut self, oldest: Minute) {
        let stale = usize::try_from(oldest.0 - self.first.0).unwrap_or(0);
        let dropped = self.rows.drain(..stale.min(self.rows.len()));
        for (row, minute) in dropped.zip(self.first.through(oldest)) {
            for cell in row.cells.into_iter().filter(|cell| cell.figure.is_some()) {
                match self
                    .last_forgotten
                    .iter_mut()
                    .find(|it| it.0 == cell.metric)
                {
                    Some(known) => known.1 = minute,
                    None => self.last_forgotten.push((cell.metric, minute)),
                }
            }
        }
        self.first = self.first.max(oldest);
    }

    /// Sets who counts in `minute`, which has a row already or is the one after the newest.
    pub fn count(&mut self, minute: Minute, counted: Counted) {
        if minute == self.end() {
            self.rows.push_back(Row {
                counted,
                cells: Vec::new(),
                changed: false,
            });
        } else if let Some(row) = self.row_mut(minute).filter(|row| row.counted != counted) {
            (row.counted, row.changed) = (counted, true);
        }
    }

    /// A `provisional` reading that arrives late must not replace the final one.
    pub fn record(
        &mut self,
        metric: &Metric,
        subject: Subject,
        minute: Minute,
        value: Fine,
        provisional: bool,
    ) {
        let is_newest = minute + 1 >= self.end();
        let Some(row) = self.row_mut(minute) else {
            return;
        };
        let replace = !provisional || is_newest;
        row.changed = true;
        let servers = row.counted.servers.len();
        let first_reading = || match subject {
            Subject::WholeGroup => Readings::Total(value),
            Subject::EachServer => Readings::Each(value),
            Subject::Server(id) => {
                let mut readings = Vec::with_capacity(servers + 1);
                readings.push((id, value));
                Readings::PerServer(readings)
            }
        };
        let Some(cell) = row.cells.iter_mut().find(|cell| cell.metric == *metric) else {
            return row.cells.push(Cell {
                metric: metric.clone(),
                readings: first_reading(),
                figure: None,
            });
        };
        match (&mut cell.readings, subject) {
            (Readings::PerServer(readings), Subject::Server(id)) => {
                match readings.binary_search_by_key(&id, |it| it.0) {
                    Ok(index) if replace => readings[index].1 = value,
                    Ok(_) => {}
                    Err(index) => readings.insert(index, (id, value)),
                }
            }
            (readings, _) if replace => *readings = first_reading(),
            _ => {}
        }
    }

    /// Brings the figures up to date with `count` and `record`.
    pub fn settle(&mut self) {
        for row in self.rows.iter_mut().filter(|row| row.changed) {
            row.changed = false;
            for cell in &mut row.cells {
                cell.figure = figure(cell, &row.counted);
            }
        }
    }

    pub fn forget_metric(&mut self, metric: &Metric) {
        for row in &mut self.rows {
            row.cells.retain(|cell| cell.metric != *metric);
        }
    }

    #[inline]
    pub fn figure(&self, metric: &Metric, minute: Minute) -> Option<Figure> {
        self.cell(metric, minute)?.figure
    }

    /// The minute's load, with the share of warming servers. None adds more than a counted one
    /// bears.
    pub fn with_warming(&self, metric: &Metric, minute: Minute) -> Option<Fine> {
        let cell = self.cell(metric, minute)?;
        let figure = cell.figure?;
        let share = |id: &ServerId| match &cell.readings {
            Readings::Total(_) => 0,
            Readings::Each(value) => value.0,
            Readings::PerServer(all) => {
                all.iter()
                    .find(|it| it.0 == *id)
                    .map_or(figure.value, |it| it.1.min(figure.value))
                    .0
            }
        };
        Some(Fine(
            figure.load.0
                + self
                    .counted(minute)?
                    .warming
                    .iter()
                    .map(share)
                    .sum::<u128>(),
        ))
    }

    pub fn counted(&self, minute: Minute) -> Option<&Counted> {
        self.row(minute).map(|row| &row.counted)
    }

    pub fn newest_figure(&self, metric: &Metric) -> Option<Minute> {
        let kept = self
            .minutes()
            .rfind(|minute| self.figure(metric, *minute).is_some());
        kept.or_else(|| Some(self.last_forgotten.iter().find(|it| it.0 == *metric)?.1))
    }

    /// That of one server, or with `None`, any reading of the minute.
    pub fn reading(
        &self,
        metric: &Metric,
        server: Option<ServerId>,
        minute: Minute,
    ) -> Option<Fine> {
        match (&self.cell(metric, minute)?.readings, server) {
            (Readings::PerServer(readings), Some(id)) => {
                let index = readings.binary_search_by_key(&id, |it| it.0).ok()?;
                Some(readings[index].1)
            }
            (Readings::PerServer(readings), None) => Some(readings.first()?.1),
            (Readings::Total(value) | Readings::Each(value), _) => Some(*value),
        }
    }

    pub fn was_counted(&self, server: ServerId, minute: Minute) -> bool {
        self.counted(minute)
            .is_some_and(|counted| counted.servers.binary_search(&server).is_ok())
    }

    /// The newest minute for which this source has been read, and its reading.
    pub fn newest_reading(
        &self,
        metric: &Metric,
        server: Option<ServerId>,
    ) -> Option<(Minute, Fine)> {
        let mut newest_first = self.minutes().rev();
        newest_first.find_map(|minute| Some((minute, self.reading(metric, server, minute)?)))
    }

    fn minutes(&self) -> impl DoubleEndedIterator<Item = Minute> {
        self.first.through(self.end() - 1)
    }

    #[inline]
    fn cell(&self, metric: &Metric, minute: Minute) -> Option<&Cell> {
        self.row(minute)?
            .cells
            .iter()
            .find(|cell| cell.metric == *metric)
    }

    fn row(&self, minute: Minute) -> Option<&Row> {
        self.rows
            .get(usize::try_from(minute.0 - self.first.0).ok()?)
    }

    fn row_mut(&mut self, minute: Minute) -> Option<&mut Row> {
        self.rows
            .get_mut(usize::try_from(minute.0 - self.first.0).ok()?)
    }
}

fn figure(cell: &Cell, counted: &Counted) -> Option<Figure> {
    let is_total = matches!(cell.readings, Readings::Total(_));
    let servers = match u32::try_from(counted.servers.len()).ok()? {
        // The figure is what a first server would have.
        0 if is_total && counted.may_be_none => 1,
        0 => return None,
        servers => servers,
    };
    let complete = !counted.standing_in;
    let from_mean = |value: Fine, complete| Figure {
        value,
        load: Fine(value.0 * u128::from(servers)),
        complete,
    };
    match &cell.readings {
        Readings::Total(total)
            if counted.other_targets > 0 && cell.metric.source() == Source::LoadBalancer =>
        {
            Some(from_mean(
                total.divided(servers + counted.other_targets),
                complete,
            ))
        }
        Readings::Total(load) => Some(Figure {
            value: load.divided(servers),
            load: *load,
            complete,
        }),
        Readings::Each(value) => Some(from_mean(*value, complete)),
        Readings::PerServer(readings) => {
            let present = readings
                .iter()
                .filter(|(id, _)| counted.servers.binary_search(id).is_ok());
            let (read, sum) =
                present.fold((0, 0), |(read, sum), (_, value)| (read + 1, sum + value.0));
            (read * 2 > servers)
                .then(|| from_mean(Fine(sum).divided(read), complete && read == servers))
        }
    }
}
