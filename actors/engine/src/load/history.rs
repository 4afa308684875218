//! The last minutes' readings, beside the servers that counted in each.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tidemark_events::{Metric, Minute, ServerId};

use super::figure::{Counted, Figure, Fine, Readings, SizeFigure};

/// A window that ended longer ago than this, after its source's delay, is not acted on.
pub const OLDEST_END_MINUTES: u32 = 7;

/// What a reading applies to.
#[derive(Clone, Copy)]
pub enum Subject {
    Server(ServerId),
    WholeGroup,
    EachServer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Cell {
    metric: Metric,
    readings: Readings,
    figure: Option<Figure>,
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

    /// Sets which servers count in `minute`, which has a row already or follows the newest row.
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

    /// A `provisional` reading that arrives late must not replace the final reading.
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
                cell.figure = Figure::of(&cell.metric, &cell.readings, &row.counted);
            }
        }
    }

    /// Makes each figure the plain mean of the counted servers, as it was before revision 8.
    pub fn keep_to_plain_means(&mut self) {
        for row in &mut self.rows {
            row.counted.leaving.clear();
            row.counted.sizes.clear();
            row.changed = true;
        }
        self.settle();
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

    /// The minute's load, with the share of warming servers. A warming server adds no more than a
    /// counted server's share.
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

    /// The reading of one server, or with `None`, any reading of the minute.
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

    /// Whether the minute's figure needs a reading of this server.
    pub fn was_counted(&self, server: ServerId, minute: Minute) -> bool {
        self.counted(minute).is_some_and(|counted| {
            counted.servers.binary_search(&server).is_ok() || counted.leaving.contains(&server)
        })
    }

    /// The CPU of each size of counted server, smallest first. Empty where all had one size.
    pub fn cpu_by_size(&self, minute: Minute) -> Vec<SizeFigure> {
        match (self.cell(&Metric::Cpu, minute), self.counted(minute)) {
            (Some(cell), Some(counted)) => SizeFigure::all(&cell.readings, counted),
            _ => Vec::new(),
        }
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
