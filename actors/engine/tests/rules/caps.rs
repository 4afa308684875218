use tidemark_events::{Balancer, Cap, Event, Price, Span, Tariff, Time};

use crate::fleet::{Fleet, TEN, balancer, cpu, money, requests};

/// Two servers that need twelve.
fn pressed(keys: &str, prepare: impl FnOnce(&mut Fleet)) -> Fleet {
    let mut fleet = Fleet::of(1, 1, keys);
    prepare(&mut fleet);
    fleet.poll(3, &[requests(4500.0)]);
    fleet
}

fn held_back(fleet: &Fleet) -> (Cap, u32) {
    let numbers = &fleet.overview().hold_backs[0].numbers;
    assert_eq!((numbers.needed, numbers.size, numbers.asked), (12, 2, 10));
    (numbers.cap, numbers.granted)
}

#[test]
fn each_cap_grants_part_of_an_ask_and_says_so() {
    let limit_targets = |fleet: &mut Fleet| {
        fleet.record([Event::BalancerSeen {
            balancer: Balancer {
                max_targets: Some(7),
                other_targets: 1,
                ..balancer()
            },
        }]);
    };
    let limit_project = |fleet: &mut Fleet| {
        fleet.record_for_project(Event::ProjectConfigured {
            reserve: 180,
            max_servers: Some(7),
        })
    };
    assert_eq!(
        held_back(&pressed("rate_cap = 'off'\nmax = 5", |_| {})),
        (Cap::Max, 3)
    );
    assert_eq!(held_back(&pressed("", |_| {})), (Cap::RateCap, 1));
    assert_eq!(
        held_back(&pressed("rate_cap = 'off'\ncost_guard.servers = 2", |_| {})),
        (Cap::CostGuard, 2)
    );
    assert_eq!(
        held_back(&pressed("rate_cap = 'off'\nmonthly_ceiling = 0.03", |_| {})),
        (Cap::MonthlyCeiling, 0)
    );
    assert_eq!(
        held_back(&pressed("rate_cap = 'off'", limit_targets)),
        (Cap::TargetLimit, 4)
    );
    assert_eq!(
        held_back(&pressed("rate_cap = 'off'", limit_project)),
        (Cap::MaxServers, 5)
    );
}

#[test]
fn under_the_ceiling_servers_are_created() {
    assert_eq!(
        pressed("rate_cap = 'off'\nmonthly_ceiling = 0.031", |_| {})
            .group()
            .size(),
        12
    );
}

#[test]
fn a_window_frees_a_slot_exactly_its_length_later() {
    let mut fleet = pressed("", |_| {});
    assert_eq!(
        fleet.overview().hold_backs[0].numbers.frees_at,
        Some(TEN + 5)
    );
    assert_eq!(fleet.changes(10, &[requests(4500.0)]), [(5, 1), (10, 1)]);
}

#[test]
fn the_floor_uses_no_slot_of_the_rate_cap_but_is_bound_by_the_cost_guard() {
    assert_eq!(pressed("min = 5", |_| {}).group().size(), 6);
    assert_eq!(
        pressed("min = 5\ncost_guard.servers = 2", |_| {})
            .group()
            .size(),
        4
    );
}

#[test]
fn a_hold_back_is_one_episode() {
    let mut fleet = pressed("rate_cap = 'off'\ncost_guard.servers = 2", |_| {});
    fleet.after(30, &[requests(4500.0)]);
    fleet.after(5, &[requests(1000.0)]);
    assert_eq!(
        ["hold_back_started", "hold_back_changed", "hold_back_ended"].map(|kind| fleet.count(kind)),
        [1, 1, 1]
    );
}

#[test]
fn cost_is_each_started_hour_with_its_address_up_to_the_monthly_price_by_calendar_month() {
    let mut fleet = Fleet::of(1, 1, "");
    let ipv4 = [(
        "fsn1".to_owned(),
        Price {
            hourly: money("0.0008"),
            monthly: money("0.5"),
        },
    )]
    .into();
    fleet.record([Event::TariffRead {
        tariff: Tariff {
            currency: "USD".into(),
            ipv4,
            ..Tariff::default()
        },
    }]);
    let created = fleet.group().members()[1].info().unwrap().created;
    let cost = |at| {
        fleet
            .group()
            .fleet
            .spending
            .this_month(&fleet.group().servers, at)
    };

    assert_eq!(cost(created + Span(3599)), money("0.0108"));
    assert_eq!(cost(created + Span(3600)), money("0.0216"));
    assert_eq!(cost(created + Span::hours(29 * 24)), money("5.5"));
    assert_eq!(
        cost(Time::from_rfc3339("2027-04-01T01:00:00Z").unwrap()),
        money("0.0108")
    );
}

#[test]
fn a_deleted_server_stays_on_the_months_bill() {
    let mut fleet = Fleet::of(1, 1, "");
    fleet.set("max = 1");
    fleet.after(120, &[]);
    assert_eq!(fleet.overview().cost_this_month, money("0.03"));
}

#[test]
fn a_hold_back_has_the_caps_use_after_the_grant_and_its_limit() {
    let mut fleet = Fleet::of(4, 0, "max = 5");
    fleet.poll(3, &[cpu(100.0)]);
    let numbers = &fleet.overview().hold_backs[0].numbers;
    assert_eq!(
        (numbers.granted, numbers.used, numbers.limit),
        (1, Some(5), Some(5))
    );
}
