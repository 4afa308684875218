//! One minute's figure, from its readings and the servers that counted in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidemark_events::{Amount, Metric, ServerId, Source};

use crate::count::count;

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

    fn times(self, by: u32) -> Self {
        Self(self.0 * u128::from(by))
    }

    /// `None` for no values.
    fn mean(values: impl Iterator<Item = Self>) -> Option<Self> {
        let (number, sum) = values.fold((0, 0), |(number, sum), it| (number + 1, sum + it.0));
        (number > 0).then(|| Self(sum).divided(number))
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
    /// The load per counted server. With a leaving server's share it can pass 100%.
    pub value: Fine,
    /// The load of the whole group.
    pub load: Fine,
    /// Every server that took load was read, so the figure may justify a removal.
    pub complete: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Readings {
    Total(Fine),
    Each(Fine),
    /// Sorted by id.
    PerServer(Vec<(ServerId, Fine)>),
}

/// The servers whose metrics count in one minute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counted {
    /// Sorted.
    pub servers: Arc<[ServerId]>,
    /// With none serving, running servers stand in, but only for scale-out.
    pub standing_in: bool,
    /// Servers that take a share of the load, but do not count yet.
    pub warming: Vec<ServerId>,
    /// Servers that were chosen for removal, and still take a share of the load.
    pub leaving: Vec<ServerId>,
    /// The sizes of the counted and leaving servers. Empty if all servers have the same vCPU count.
    pub sizes: Vec<Size>,
    /// Targets from outside the group, which take a share of the load balancer's totals.
    pub other_targets: u32,
    /// The group may be empty, so a total is measured even with no server.
    pub may_be_none: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Size {
    pub server: ServerId,
    pub cores: u32,
    pub is_own: bool,
}

/// The mean CPU of the counted servers of one size.
pub struct SizeFigure {
    pub cores: u32,
    pub servers: u32,
    pub mean: Fine,
}

impl Figure {
    pub(super) fn of(metric: &Metric, readings: &Readings, counted: &Counted) -> Option<Self> {
        let servers = match count(counted.servers.iter()) {
            // The figure is what a first server would have.
            0 if matches!(readings, Readings::Total(_)) && counted.may_be_none => 1,
            0 => return None,
            servers => servers,
        };
        // A leaving server's memory will not move to the others.
        let leaving = match metric {
            Metric::Memory => &[][..],
            _ => &counted.leaving,
        };
        let bearers = servers + count(leaving.iter());
        let (load, is_all_read) = match readings {
            Readings::Total(total)
                if counted.other_targets > 0 && metric.source() == Source::LoadBalancer =>
            {
                (
                    total
                        .divided(bearers + counted.other_targets)
                        .times(bearers),
                    true,
                )
            }
            Readings::Total(total) => (*total, true),
            Readings::Each(value) => (value.times(bearers), true),
            Readings::PerServer(readings) => load_of_servers(metric, readings, counted, leaving)?,
        };
        Some(Self {
            value: load.divided(servers),
            load,
            complete: is_all_read && !counted.standing_in,
        })
    }
}

/// The load, and whether every server that took load was read. `None` unless most counted servers
/// were read.
fn load_of_servers(
    metric: &Metric,
    readings: &[(ServerId, Fine)],
    counted: &Counted,
    leaving: &[ServerId],
) -> Option<(Fine, bool)> {
    let of_counted = || {
        readings
            .iter()
            .filter(|(id, _)| counted.servers.binary_search(id).is_ok())
    };
    let of_leaving = || readings.iter().filter(|(id, _)| leaving.contains(id));
    let (servers, read) = (count(counted.servers.iter()), count(of_counted()));
    if read * 2 <= servers {
        return None;
    }
    let mut each = Fine::mean(of_counted().map(|it| it.1))?;
    let sizes = Sizes::of(counted).filter(|_| *metric == Metric::Cpu);
    if let Some(bottleneck) = sizes.and_then(|it| it.bottleneck(of_counted())) {
        each = each.max(bottleneck);
    }
    let share =
        |&(id, value): &(ServerId, Fine)| sizes.map_or(value, |it| it.on_the_smallest(id, value));
    let load = each.times(servers).0 + of_leaving().map(|it| share(it).0).sum::<u128>();
    Some((
        Fine(load),
        read == servers && of_leaving().count() == leaving.len(),
    ))
}

/// Servers that differ in vCPUs. Round robin gives each the same share, so the smallest fill first.
#[derive(Clone, Copy)]
struct Sizes<'a> {
    all: &'a [Size],
    /// The fewest vCPUs of any counted server.
    fewest_cores: u32,
    most_cores: u32,
}

impl<'a> Sizes<'a> {
    fn of(counted: &'a Counted) -> Option<Self> {
        let is_counted = |it: &&Size| counted.servers.binary_search(&it.server).is_ok();
        let cores = || counted.sizes.iter().filter(is_counted).map(|it| it.cores);
        Some(Self {
            all: &counted.sizes,
            fewest_cores: cores().min()?,
            most_cores: cores().max()?,
        })
    }

    fn get(self, server: ServerId) -> Option<&'a Size> {
        self.all.iter().find(|it| it.server == server)
    }

    /// The CPU that this server's work would use on one of the smallest servers.
    fn on_the_smallest(self, server: ServerId, cpu: Fine) -> Fine {
        let cores = self.get(server).map_or(self.fewest_cores, |it| it.cores);
        cpu.times(cores)
            .divided(self.fewest_cores)
            .min(Amount::whole(100).into())
    }

    /// The mean CPU of the smallest servers. The busiest own server is capped at the highest share
    /// of any other server, since it may have other work that no added server would take off it.
    fn bottleneck<'r>(
        self,
        readings: impl Iterator<Item = &'r (ServerId, Fine)> + Clone,
    ) -> Option<Fine> {
        if self.fewest_cores == self.most_cores {
            return None;
        }
        let scaled = readings
            .clone()
            .map(|&(id, cpu)| (id, self.on_the_smallest(id, cpu)));
        let is_small = |id| self.get(id).is_some_and(|it| it.cores == self.fewest_cores);
        let smallest = readings.filter(|it| is_small(it.0));
        let own = smallest
            .clone()
            .filter(|it| self.get(it.0).is_some_and(|it| it.is_own));
        let suspect = own.max_by_key(|it| it.1).map(|it| it.0);
        let others = scaled.clone().filter(|it| Some(it.0) != suspect);
        let borne_out = others.map(|it| it.1).max()?;
        // If none of the smallest servers was read, estimate their share from the others.
        Fine::mean(smallest.map(|it| it.1.min(borne_out))).or(Fine::mean(scaled.map(|it| it.1)))
    }
}

impl SizeFigure {
    pub(super) fn all(readings: &Readings, counted: &Counted) -> Vec<Self> {
        let unlike = Sizes::of(counted).filter(|it| it.fewest_cores < it.most_cores);
        let (Readings::PerServer(readings), Some(sizes)) = (readings, unlike) else {
            return Vec::new();
        };
        let mut by_cores = BTreeMap::<u32, Vec<Fine>>::new();
        for (id, cpu) in readings.iter().filter(|it| counted.servers.contains(&it.0)) {
            if let Some(size) = sizes.get(*id) {
                by_cores.entry(size.cores).or_default().push(*cpu);
            }
        }
        let figure = |(cores, values): (u32, Vec<Fine>)| {
            Some(Self {
                cores,
                servers: count(values.iter()),
                mean: Fine::mean(values.into_iter())?,
            })
        };
        by_cores.into_iter().filter_map(figure).collect()
    }
}
