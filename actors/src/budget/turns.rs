//! Which groups' reads go ahead in a minute when not all of them fit.

use std::collections::BTreeMap;

use tidemark_events::GroupName;

use super::Purpose;

/// A read that has kept the others waiting this often goes to the back of the queue.
const MOST_ROUNDS_IN_THE_WAY: u32 = 3;

/// The calls that one source of one group needs. They are granted together or not at all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PlannedRead {
    pub group: GroupName,
    pub purpose: Purpose,
    pub calls: u32,
}

#[derive(Default)]
pub(super) struct Turns {
    served: u64,
    queue: BTreeMap<(GroupName, Purpose), Place>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    last_turn: u64,
    rounds_in_the_way: u32,
}

impl Turns {
    /// Grants reads by importance, then by longest wait. It stops at the first read that does not
    /// fit, or small groups would keep taking the budget that a large group is waiting for.
    pub fn grant(
        &mut self,
        mut planned_reads: Vec<PlannedRead>,
        room: impl Fn(Purpose) -> u32,
    ) -> Vec<PlannedRead> {
        let key = |planned: &PlannedRead| (planned.group.clone(), planned.purpose);
        planned_reads.sort_by_key(|planned| {
            (
                planned.purpose,
                self.queue
                    .get(&key(planned))
                    .map_or(0, |place| place.last_turn),
            )
        });
        let (mut granted, mut spent) = (Vec::new(), 0);
        for planned in planned_reads {
            let place = self.queue.entry(key(&planned)).or_default();
            let fits = spent + planned.calls <= room(planned.purpose);
            // With no room at all, the read blocks no other read, and keeps its place.
            place.rounds_in_the_way += u32::from(!fits && room(planned.purpose) > spent);
            if !fits && place.rounds_in_the_way <= MOST_ROUNDS_IN_THE_WAY {
                break;
            }
            self.served += 1;
            *place = Place {
                last_turn: self.served,
                rounds_in_the_way: 0,
            };
            if fits {
                spent += planned.calls;
                granted.push(planned);
            }
        }
        granted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounds(planned_reads: &[(&str, Purpose, u32)], room: u32, rounds: usize) -> Vec<String> {
        let planned_reads: Vec<_> = planned_reads
            .iter()
            .map(|&(group, purpose, calls)| PlannedRead {
                group: group.into(),
                purpose,
                calls,
            })
            .collect();
        let mut turns = Turns::default();
        (0..rounds)
            .map(|_| {
                turns
                    .grant(planned_reads.clone(), |_| room)
                    .iter()
                    .map(|planned| &*planned.group)
                    .collect()
            })
            .collect()
    }

    #[test]
    fn groups_take_turns_when_only_one_fits() {
        let planned_reads = [
            ("a", Purpose::ServerMetrics, 10),
            ("b", Purpose::ServerMetrics, 10),
        ];
        assert_eq!(rounds(&planned_reads, 15, 4), ["a", "b", "a", "b"]);
    }

    #[test]
    fn server_metrics_give_way_to_load_balancer_metrics() {
        let planned_reads = [
            ("a", Purpose::ServerMetrics, 10),
            ("b", Purpose::BalancerMetrics, 1),
        ];
        assert_eq!(rounds(&planned_reads, 10, 1), ["b"]);
    }

    #[test]
    fn a_group_that_never_fits_does_not_starve_a_small_one() {
        let planned_reads = [
            ("a", Purpose::ServerMetrics, 50),
            ("b", Purpose::ServerMetrics, 2),
        ];
        assert_eq!(rounds(&planned_reads, 10, 4), ["", "", "", "b"]);
    }
}
