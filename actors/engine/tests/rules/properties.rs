use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tidemark_events::{Balancer, Event, Metric, RemoveCause};

use crate::fleet::{Fleet, Reading, balancer, cpu, money, requests};

/// Each with its scale-in window.
const POLICIES: &[(&str, usize)] = &[
    ("preset = 'balanced'", 10),
    ("preset = 'conservative'", 20),
    ("preset = 'aggressive'", 5),
    (
        "preset = 'target'\ntarget = { metric = 'cpu', value = 60 }",
        10,
    ),
    ("preset = 'usage'\nusage.behavior = 'responsive'", 5),
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(7117), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_addition_exceeds_a_cap(
        min in 1..5u32,
        [max, targets, in_project] in prop::array::uniform3(5..25u32),
        [(rate, rate_minutes), (guard, guard_minutes)] in prop::array::uniform2((1..6u32, 1..20usize)),
        ceiling_cents in 1..40u32,
        loads in vec(0.0..30.0, 8),
    ) {
        let ceiling = format!("0.{ceiling_cents:02}");
        let mut fleet = Fleet::of(1, 0, &format!(
            "preset = 'aggressive'\nmin = {min}\nmax = {max}\nmonthly_ceiling = {ceiling}\n\
             rate_cap = {{ servers = {rate}, within = '{rate_minutes}m' }}\n\
             cost_guard = {{ servers = {guard}, within = '{guard_minutes}m' }}"
        ));
        fleet.record([Event::BalancerSeen { balancer: Balancer { max_targets: Some(targets), ..balancer() } }]);
        fleet.record_for_project(Event::ProjectConfigured { reserve: 180, max_servers: Some(in_project) });
        let (mut created, mut above_floor) = (Vec::new(), Vec::new());

        for load in loads.into_iter().flat_map(|load| [load; 10]) {
            let (before, spent) = (fleet.group().server_count(), fleet.group().fleet.spending.this_month(&fleet.group().servers, fleet.minute.second(45)));
            fleet.carry(load);
            let after = fleet.group().server_count();
            created.push(after.saturating_sub(before));
            above_floor.push(after.saturating_sub(before.max(min)));

            prop_assert!(after <= max.min(targets).min(in_project));
            prop_assert!(created.iter().rev().take(guard_minutes).sum::<u32>() <= guard);
            prop_assert!(above_floor.iter().rev().take(rate_minutes).sum::<u32>() <= rate);
            prop_assert!(after <= before || spent < money(&ceiling));
        }
    }

    #[test]
    fn nothing_is_removed_while_a_needed_metric_is_unmeasured(
        (policy, window) in select(POLICIES),
        faults in vec(0..24u8, 90),
    ) {
        let mut fleet = Fleet::of(1, 12, policy);
        let reads_requests = fleet.group().setup().reads(&Metric::Requests);
        let (mut cpu_missing, mut requests_missing) = (vec![true; window], vec![true; window]);

        for fault in faults {
            let all_but_one = Reading::PerServer(Metric::Cpu, [f64::NAN].into_iter().chain([5.0; 12]).collect());
            let readings = match fault {
                0 => vec![requests(1.0)],
                1 => vec![all_but_one, requests(1.0)],
                2 => vec![cpu(5.0)],
                _ => vec![cpu(5.0), requests(1.0)],
            };
            cpu_missing.push(fault <= 1);
            requests_missing.push(fault == 2 && reads_requests);
            let gaps = |missing: &[bool]| missing.iter().rev().take(window).filter(|it| **it).count();

            let removed = !fleet.poll(1, &readings).removed.is_empty();
            prop_assert!(!removed || (gaps(&cpu_missing) <= 1 && (!reads_requests || gaps(&requests_missing) <= 1)));
        }
    }

    #[test]
    fn at_a_steady_load_a_removal_never_sets_off_a_scale_out(
        (policy, _) in select(POLICIES),
        managed in 1..14u32,
        load in 0.05..6.0,
    ) {
        let mut fleet = Fleet::of(1, managed, &format!("{policy}\ncooldown = '1m'"));
        let mut has_shrunk = false;
        for _ in 0..80 {
            let decision = fleet.carry(load);
            prop_assert!(!has_shrunk || decision.asked == 0);
            has_shrunk |= decision.removed.iter().any(|it| it.cause == RemoveCause::ScaleIn);
        }
    }
}
