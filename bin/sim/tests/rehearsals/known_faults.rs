//! Failures that other tools have met on Hetzner.

use tidemark_events::Cap;
use tidemark_query::words::sentence;
use tidemark_sim::cloud::{NamedFault, Site, Stage};
use tidemark_store::commits;

use crate::world::{World, site};

/// A group of two that is told to have three while the fault lasts.
fn growing_under(fault: NamedFault, minutes: i64, toml: &str) -> World {
    let mut world = World::of(site(2, 0.2), toml);
    world.pass(2);
    world.suffer(fault, minutes);
    world.set("min = 3");
    world
}

#[track_caller]
fn ends_with_one_server(mut world: World, minutes: i64) -> World {
    world.pass_until(minutes, |world| world.overview().counted == 3);
    assert_eq!(world.created().len(), 1);
    world
}

#[test]
fn with_a_rival_on_the_budget_it_stops_reading_and_still_creates_and_deletes() {
    let mut world = ends_with_one_server(growing_under(NamedFault::RivalSpendsBudget, 120, ""), 15);
    world.set("min = 2\nmax = 2");
    world.pass_until(60, |world| world.living().is_empty());
    assert_eq!(world.overview().stale_metrics.len(), 2);
}

#[test]
fn a_full_action_pool_does_not_end_the_pause_of_the_general_one() {
    let mut world = World::with_managed(1, "");
    world.set("min = 2\nmax = 2");
    world.pass_until(2, |world| world.count("removal_started") == 1);
    world.suffer(NamedFault::GeneralPoolEmpty, 30);
    let since = world.now() + chrono::TimeDelta::minutes(2);

    world.pass(29);

    assert_eq!(
        ["rate_limit_hit", "rate_limit_cleared"].map(|kind| world.count(kind)),
        [1, 0]
    );
    assert!(
        world
            .cloud()
            .record()
            .calls
            .iter()
            .all(|call| call.time < since || !call.path.ends_with("metrics"))
    );
}

#[test]
fn a_token_that_a_429_quotes_reaches_no_event() {
    let mut world = growing_under(NamedFault::TokenIn429, 5, "");
    world.pass(5);
    let log = world.0.log();
    let everything = format!(
        "{:?}{:?}",
        commits(&*log, 1).collect::<Vec<_>>(),
        world.overview()
    );
    assert!(everything.contains("RateLimitHit") && !everything.contains("simulated-project"));
}

#[test]
fn a_create_whose_answer_is_lost_ends_with_one_server() {
    let mut world = ends_with_one_server(growing_under(NamedFault::LostCreateAnswer, 60, ""), 8);
    world.set("min = 4");
    world.pass(8);
    assert_eq!((world.created().len(), world.overview().counted), (2, 4));
}

#[test]
fn without_stock_it_falls_back_in_order() {
    let fallback = "template.fallback = [{ location = 'nbg1' }, { server_type = 'cpx22' }]";
    let world = ends_with_one_server(growing_under(NamedFault::NoStock, 60, fallback), 8);
    assert_eq!(
        sentence(&world.events("server_created")[0].1)
            .split_once(", ")
            .unwrap()
            .1,
        "a cx23 in nbg1"
    );
}

#[test]
fn without_stock_or_fallback_it_backs_off_to_five_minutes_in_one_episode() {
    let mut world = growing_under(NamedFault::NoStock, 180, "");
    world.pass(179);

    let tries = world.events("create_refused");
    let waits: Vec<i64> = tries
        .windows(2)
        .map(|pair| pair[1].0.minute().0 - pair[0].0.minute().0)
        .collect();
    assert_eq!(
        (&waits[..5], waits.iter().max()),
        (&[1, 2, 4, 5, 5][..], Some(&5))
    );
    assert_eq!(
        (
            world.overview().hold_backs[0].numbers.cap,
            world.count("hold_back_started")
        ),
        (Cap::NoStock, 1)
    );
    assert!(
        ends_with_one_server(world, 12)
            .overview()
            .hold_backs
            .is_empty()
    );
}

#[test]
fn a_boot_of_twelve_minutes_is_waited_for() {
    ends_with_one_server(growing_under(NamedFault::SlowBoot, 60, ""), 18);
}

#[test]
fn a_server_that_fails_to_start_is_deleted_and_asked_for_ever_more_slowly() {
    let mut world = growing_under(NamedFault::StartFails, 60, "");
    world.pass(60);
    assert!(
        (3..=7).contains(&world.created().len()),
        "{}",
        world.created().len()
    );
    assert!(world.created().iter().all(|it| {
        it.deleted
            .is_some_and(|at| (at - it.created).num_minutes() < 6)
    }));
    world.pass_until(40, |world| world.overview().counted == 3);
}

#[test]
fn a_failing_delete_and_a_crash_mid_drain_leave_no_server_behind() {
    let mut world = World::with_managed(1, "");
    world.suffer(NamedFault::DeleteFails, 70);
    let mut is_first = true;
    world.0.crash_switch.crash_on_call(move |request, stage| {
        request.uri().path().ends_with("remove_target")
            && stage == Stage::After
            && std::mem::take(&mut is_first)
    });
    world.set("min = 2\nmax = 2");

    world.pass(69);
    assert_eq!(
        (world.warnings(), world.count("daemon_started")),
        (vec!["step_failing"], 2)
    );
    world.pass(3);
    assert!(world.living().is_empty());
}

#[test]
fn answers_without_points_or_series_remove_nothing() {
    let mut world = World::with_managed(1, "");
    world.suffer(NamedFault::EmptyMetrics, 60);
    world.set("min = 2");
    world.pass(59);
    assert_eq!(
        (
            world.overview().counted,
            world.overview().stale_metrics.len()
        ),
        (3, 2)
    );
}

#[test]
fn times_are_sent_as_strict_rfc_3339() {
    let world = ends_with_one_server(growing_under(NamedFault::StrictTimes, 60, ""), 8);
    let calls = world.cloud().record().calls.clone();
    let reads: Vec<_> = calls
        .iter()
        .filter(|call| call.path.ends_with("metrics"))
        .collect();
    assert!(
        !reads.is_empty()
            && reads
                .iter()
                .all(|call| call.status == Some(200) && call.query.matches(":00Z").count() == 2)
    );
}

#[test]
fn a_failed_second_page_loses_no_server() {
    let mut world = World::of(site(60, 30.0), "max = 100");
    world.pass(2);
    world.suffer(NamedFault::PageTwoFails, 10);
    world.pass(5);
    assert_eq!(
        (
            world.count("inventory_missed"),
            world.count("server_left"),
            world.overview().counted
        ),
        (1, 0, 60)
    );
}

#[test]
fn a_private_target_is_added_once_the_network_is_attached() {
    let world = World::of(
        Site {
            private_targets: true,
            ..site(2, 0.2)
        },
        "min = 3",
    );
    world.suffer(NamedFault::SlowNetworkAttach, 10);
    let server = ends_with_one_server(world, 10).created().remove(0);
    assert!((server.attachments[0].attached - server.created).num_seconds() >= 240);
}

#[test]
fn an_address_quota_is_named_and_the_token_is_not_blamed() {
    let mut world = growing_under(NamedFault::PrimaryIpQuota, 60, "");
    world.pass(30);
    let hold_backs = world.overview().hold_backs;
    assert!(hold_backs[0].text.contains("quota"), "{hold_backs:?}");
    assert!(world.count("create_refused") <= 10 && world.count("token_rejected") == 0);
}

#[test]
fn dropped_fields_and_new_values_change_nothing() {
    let mut world = ends_with_one_server(growing_under(NamedFault::SchemaDrift, 120, ""), 8);
    world.set("min = 2");
    world.pass_until(60, |world| world.living().is_empty());
}
