//! The CPU load of a minute, from each server's percentage.

use std::collections::BTreeSet;

use super::Case;
use crate::fault_log::Instant;

#[derive(Clone, Copy)]
struct Usage {
    percent: f64,
    cores: u32,
    is_own: bool,
}

impl Usage {
    /// What the same work would take of a server with so many cores.
    fn on(self, cores: u32) -> f64 {
        (self.percent * f64::from(self.cores) / f64::from(cores)).min(100.0)
    }
}

/// The figure times the number of counted servers. `None` if a server has no percentage.
///
/// `leaving` servers still take traffic or jobs, which the counted ones will have to take over.
pub(super) fn of_cpu(
    case: &Case<'_>,
    at: Instant,
    [counted, leaving]: [&BTreeSet<u64>; 2],
    percent: impl Fn(u64) -> Option<f64>,
) -> Option<f64> {
    let usage = |id: &u64| {
        Some(Usage {
            percent: percent(*id)?,
            cores: case.server(*id)?.cores,
            is_own: !case.claims.is_managed_by_id(*id, at),
        })
    };
    let counted: Vec<Usage> = counted.iter().map(usage).collect::<Option<_>>()?;
    let leaving: Vec<Usage> = leaving.iter().map(usage).collect::<Option<_>>()?;
    Some(load(&counted, &leaving))
}

/// Every server gets the same share, so those with the fewest cores are the bottleneck.
fn load(counted: &[Usage], leaving: &[Usage]) -> f64 {
    let Some(fewest) = counted.iter().map(|it| it.cores).min() else {
        return 0.0;
    };
    let smallest = || {
        counted
            .iter()
            .enumerate()
            .filter(|(_, it)| it.cores == fewest)
    };
    let mut sum: f64 = smallest().map(|(_, it)| it.percent).sum();

    // An own server may have other work, so it counts for no more than another server bears out.
    let own = smallest().filter(|(_, it)| it.is_own);
    if let Some((index, busiest)) = own.max_by(|a, b| a.1.percent.total_cmp(&b.1.percent)) {
        let others = counted
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != index);
        let highest = others.map(|(_, it)| it.on(fewest)).reduce(f64::max);
        sum -= highest.map_or(0.0, |it| (busiest.percent - it).max(0.0));
    }

    let of_smallest = sum / smallest().count() as f64 * counted.len() as f64;
    let plain: f64 = counted.iter().map(|it| it.percent).sum();
    plain.max(of_smallest) + leaving.iter().map(|it| it.on(fewest)).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn own(percent: f64, cores: u32) -> Usage {
        Usage {
            percent,
            cores,
            is_own: true,
        }
    }

    #[test]
    fn the_smallest_servers_set_the_load_unless_one_has_other_work() {
        let large = own(20.0, 4);

        assert_eq!(load(&[own(40.0, 2), large, large], &[]), 120.0);
        assert_eq!(load(&[own(95.0, 2), large, large], &[]), 135.0);
        assert_eq!(load(&[own(40.0, 2), large], &[large]), 120.0);
    }
}
