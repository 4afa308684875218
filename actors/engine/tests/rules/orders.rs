//! An order does what its confirmation said, or asks again.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidemark_engine::orders::{Command, OrderPlan, OrderRefusal, Request, Terms, plan};
use tidemark_events::{Balancer, Channel, Event, RemoveCause, Requester, ServerName, Span};

use crate::fleet::{Fleet, balancer, cpu};

fn planned(
    fleet: &Fleet,
    command: &Command,
    confirmed: Option<&Terms>,
) -> Result<Option<OrderPlan>, OrderRefusal> {
    let context = &fleet.state.context(fleet.group());
    plan(
        fleet.group(),
        Request {
            command,
            confirmed,
            context,
            new_image: None,
            now: fleet.minute.second(30),
        },
    )
}

fn give(fleet: &mut Fleet, plan: OrderPlan) {
    fleet.record(plan.events(Requester {
        who: "test".into(),
        via: Channel::Api,
        token: None,
    }));
}

fn removed_since(fleet: &Fleet, start: usize, wanted: RemoveCause) -> Vec<ServerName> {
    let mut names = Vec::new();
    for event in &fleet.log[start..] {
        if let Event::RemovalStarted { server, cause } = event
            && *cause == wanted
        {
            names.push(server.name.clone());
        }
    }
    names.sort();
    names
}

/// Managed servers whose paid hours end at these minutes, under a load that asks for nothing.
fn aged(ages: &[u32], toml: &str) -> Fleet {
    let mut fleet = Fleet::of(1, ages.len() as u32, toml);
    for (index, age) in ages.iter().enumerate() {
        let created = (fleet.minute - *age).second(7);
        fleet.alter(index + 1, |info| info.created = created);
    }
    fleet.after(1, &[cpu(50.0)]);
    fleet
}

/// What may happen while the user reads the confirmation.
fn disturb(fleet: &mut Fleet, (kind, index): (u8, usize)) {
    let index = index % fleet.group().members().len();
    match kind {
        0 => fleet.alter(index, |info| info.protected = true),
        1 => fleet.join(),
        2 if !fleet.group().members()[index].is_own() => {
            let server = fleet.group().members()[index].server();
            fleet.record([Event::ServerDeleted {
                server,
                by_tidemark: false,
            }]);
        }
        3 => fleet.set("monthly_ceiling = 0.001"),
        _ => drop(fleet.after(1 + index as u32, &[cpu(50.0)])),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(7117), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_confirmed_scale_does_what_it_said_or_is_refused(
        ages in vec(48..62u32, 1..7),
        (size, max_targets) in (1..12u32, 8..12u32),
        disturbances in vec((0..8u8, 0..5usize), 0..3),
    ) {
        let mut fleet = aged(&ages, "");
        fleet.record([Event::BalancerSeen { balancer: Balancer { max_targets: Some(max_targets), ..balancer() } }]);
        let command = Command::Scale { size, hold: Span::minutes(30) };
        let shown = planned(&fleet, &command, None).unwrap().unwrap().terms();
        for disturbance in &disturbances {
            disturb(&mut fleet, *disturbance);
        }

        let Ok(Some(plan)) = planned(&fleet, &command, Some(&shown)) else {
            // Time alone changes no terms.
            prop_assert!(disturbances.iter().any(|(kind, _)| *kind <= 3));
            return Ok(());
        };
        let (withheld, start) = (plan.caps.iter().map(|it| it.withheld).sum::<u32>(), fleet.log.len());
        prop_assert!(plan.caps.iter().all(|it| shown.caps.contains(&it.cap)));

        give(&mut fleet, plan);
        fleet.minute = fleet.minute + 1;
        fleet.after(1, &[cpu(50.0)]);

        let mut named = shown.deletes;
        named.sort();
        prop_assert_eq!(removed_since(&fleet, start, RemoveCause::Ordered), named);
        prop_assert_eq!(fleet.group().size(), size - withheld);
    }

    #[test]
    fn a_lowered_max_removes_the_servers_that_it_named(ages in vec(48..62u32, 2..7), max in 1..4u32) {
        let mut fleet = aged(&ages, "");
        fleet.set(&format!("max = {max}"));
        let (mut named, start) = (fleet.overview().above_max, fleet.log.len());
        fleet.after(8, &[cpu(50.0)]);
        named.sort();
        prop_assert_eq!(removed_since(&fleet, start, RemoveCause::AboveMax), named);
    }
}
