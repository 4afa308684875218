//! A host whose clock is wrong, or steps. Without `Date` headers the daemon has to follow it.

use std::sync::atomic::Ordering;
use std::sync::mpsc;

use chrono::TimeDelta;

use tidemark_engine::orders::Command;
use tidemark_events::{Span, Time};
use tidemark_query::audit::{self, Moment};
use tidemark_sim::cloud::{Calls, Effect};
use tidemark_sim::rehearsal::DiskFault;
use tidemark_store::commits;

use crate::world::{World, scenario, site};

pub const DAY: i64 = 86_400;

pub fn set_host_ahead(world: &World, seconds: i64) {
    world.0.skew_seconds.store(seconds, Ordering::Relaxed);
}

pub fn without_date(world: &World) {
    world.fail(Calls::all(), 24 * 60, Effect::NoDate);
}

fn decides_within_five_minutes(world: &mut World) {
    world.pass(2);
    let before = world.count("decided");
    world.pass(3);
    assert_eq!(world.count("decided"), before + 3);
}

/// The type of each event whose time is before that of the one before it.
fn going_back(world: &World) -> Vec<&'static str> {
    let all: Vec<_> = commits(&*world.0.log(), 1).map(Result::unwrap).collect();
    let back = all.windows(2).filter(|pair| pair[1].at < pair[0].at);
    back.map(|pair| pair[1].events[0].kind()).collect()
}

#[test]
fn a_wrong_clock_is_warned_of_and_servers_still_come_and_go_within_their_paid_hour() {
    for (seconds, words) in [(90, "1m 30s ahead of"), (-180, "3m behind")] {
        let world = World::stopped(scenario(site(2, 1.8)), "");
        set_host_ahead(&world, seconds);
        let mut world = world.started();
        world.pass(10);
        let (code, text) = world.worst_trouble();
        assert!(code == "clock_skew" && text.contains(words), "{text}");

        world.set_load(0.2);
        world.pass(60);
        let [server] = &world.created()[..] else {
            panic!()
        };
        assert!(
            server.deleted.is_some() && server.billed_hours == 1,
            "{server:?}"
        );

        set_host_ahead(&world, 0);
        world.pass(2);
        assert!(world.warnings().is_empty());
    }
}

#[test]
fn a_step_of_the_host_does_not_move_a_daemon_that_hears_hetzners_time() {
    let mut world = World::of(site(2, 0.8), "");
    world.pass(5);
    set_host_ahead(&world, -1800);
    world.set_load(1.9);
    world.pass_until(4, |world| !world.created().is_empty());
    assert_eq!(
        (world.warnings(), going_back(&world)),
        (vec!["clock_skew"], vec![])
    );
}

#[test]
fn after_the_clock_is_corrected_the_group_scales_again_and_one_event_goes_back() {
    for (seconds, restarts) in [
        (60, false),
        (1800, false),
        (DAY, false),
        (DAY, true),
        (365 * DAY, true),
    ] {
        let world = World::stopped(scenario(site(2, 0.8)), "");
        without_date(&world);
        set_host_ahead(&world, seconds);
        let mut world = world.started();
        world.pass(40);

        set_host_ahead(&world, 0);
        if restarts {
            world.0.start().unwrap();
        }
        decides_within_five_minutes(&mut world);
        world.set_load(1.9);
        world.pass_until(4, |world| !world.created().is_empty());
        assert_eq!(world.count("clock_stepped"), 1);
        assert!(
            going_back(&world)
                .iter()
                .all(|kind| *kind == "clock_stepped")
        );
        assert!(world.timeline().contains("the clock stepped back"));
        assert!(
            world.timeline().contains("add 1 server"),
            "{}",
            world.timeline()
        );
    }
}

#[test]
fn a_minute_that_came_twice_is_explained_by_its_time_and_by_its_event() {
    let mut world = World::of(site(2, 0.8), "");
    without_date(&world);
    world.0.start().unwrap();
    world.pass(40);
    let twice = Time::from(world.now()) - Span::minutes(20);
    let explain =
        |world: &World, moment| audit::explain(&*world.0.log(), &"web".into(), moment).unwrap();
    let first = explain(&world, Moment::At(twice)).seq.unwrap();

    set_host_ahead(&world, -1800);
    world.pass(15);
    assert!(explain(&world, Moment::At(twice)).seq.unwrap() > first);
    assert_eq!(explain(&world, Moment::Seq(first)).seq, Some(first));
}

#[test]
fn a_step_in_either_direction_shortens_no_freeze_and_no_drain() {
    for seconds in [DAY, -DAY] {
        let world = World::stopped(scenario(site(2, 0.2)), "min = 3\ndrain_window = '10m'");
        without_date(&world);
        let mut world = world.started();
        world.pass(8);
        world.set("min = 2\nmax = 2");
        world.pass_until(2, |world| world.count("server_detached") == 1);
        world
            .order(Command::Freeze {
                length: Span::minutes(20),
            })
            .unwrap();

        set_host_ahead(&world, seconds);
        let drained = world.pass_until(12, |world| world.count("server_released") == 1);
        let thawed = world.pass_until(12, |world| world.overview().orders.is_empty());
        assert!(drained >= 9 && drained + thawed >= 19, "{drained} {thawed}");
    }
}

#[test]
fn an_order_given_before_a_step_is_logged_still_sees_the_freeze() {
    let world = World::stopped(scenario(site(2, 0.2)), "");
    without_date(&world);
    let mut world = world.started();
    world.pass(2);
    let length = Span::minutes(20);
    world.order(Command::Freeze { length }).unwrap();

    let (sender, losses) = mpsc::channel();
    let mut tries = 0..5;
    world.0.crash_switch.fail_on_commit(move |commit| {
        let is_lost = commit.steps_the_clock() && tries.next().is_some();
        is_lost.then(|| {
            sender.send(()).unwrap();
            DiskFault::RequestLost
        })
    });
    set_host_ahead(&world, DAY);
    for _ in (0..120).take_while(|_| losses.try_recv().is_err()) {
        world.0.pass(TimeDelta::seconds(1)).unwrap();
    }
    assert_eq!(world.count("clock_stepped"), 0);

    world.order(Command::EndFreeze).unwrap();
    assert_eq!(world.count("clock_stepped"), 1);
    assert!(world.overview().orders.is_empty());
}

#[test]
fn a_restart_on_a_clock_that_is_a_day_ahead_keeps_a_freeze() {
    let mut world = World::of(site(2, 0.2), "");
    world.pass(2);
    world
        .order(Command::Freeze {
            length: Span::minutes(20),
        })
        .unwrap();
    set_host_ahead(&world, DAY);
    world.0.start().unwrap();
    assert_eq!(
        world.pass_until(21, |world| world.overview().orders.is_empty()),
        20
    );
}

#[test]
fn the_minute_of_a_late_start_is_decided_when_a_corrected_clock_brings_it_round_again() {
    let world = World::stopped(scenario(site(2, 0.8)), "");
    world.fail(Calls::all(), 2, Effect::NoDate);
    set_host_ahead(&world, 630);
    let mut world = world.started();
    world.pass(6);
    let before = world.count("decided");
    world.pass(10);
    assert_eq!(world.count("decided"), before + 10);
}

#[test]
fn history_that_was_asked_for_on_a_wrong_clock_does_not_blind_auto() {
    let world = World::stopped(scenario(site(2, 0.8)), "preset = 'auto'");
    without_date(&world);
    set_host_ahead(&world, DAY);
    world.fail(
        Calls::to("GET", "/load_balancers/*/metrics"),
        4,
        Effect::Delay(std::time::Duration::from_secs(45)),
    );
    let mut world = world.started();
    world.pass(3);
    set_host_ahead(&world, 0);
    world.pass(20);
    for commit in commits(&*world.0.log(), 1).map(Result::unwrap) {
        if let [tidemark_events::Event::HistoryRead(past)] = &commit.events[..] {
            assert!(past.until() < commit.at.minute());
        }
    }
    assert_eq!(world.count("history_read"), 1);
    world.set_load(1.9);
    world.pass_until(10, |world| !world.created().is_empty());
}
