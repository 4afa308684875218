//! Schedules that lower the ceiling.

use chrono::{DateTime, Utc};
use tidemark_engine::orders::Command;
use tidemark_events::Span;

use crate::world::{World, scenario, site};

fn staging(schedules: &str, start: &str) -> World {
    let toml = format!(
        "min = 2\nschedules = [{schedules}]\ntemplate = {{ server_type = 'cx23', location = 'fsn1' }}"
    );
    let mut world = World::stopped(scenario(site(0, 0.1)), &toml);
    until(&mut world, start);
    world.started()
}

fn until(world: &mut World, time: &str) {
    let time: DateTime<Utc> = format!("2027-03-{time}:00Z").parse().unwrap();
    world.0.pass(time - world.now()).unwrap();
}

const NIGHTS: &str =
    "{ cron = '0 20 * * *', timezone = 'Europe/Berlin', duration = '11h', max = 0 }";

#[test]
fn no_server_is_left_at_night_and_they_serve_at_seven_also_when_summer_time_begins() {
    let mut world = staging(NIGHTS, "26T17:00");
    let nights = [
        ("26T18:59", "26T20:00", "27T05:54", "27T06:00"),
        ("27T18:59", "27T20:00", "28T04:54", "28T05:00"),
        ("28T17:59", "28T19:00", "29T04:54", "29T05:00"),
    ];
    for (evening, night, dawn, morning) in nights {
        until(&mut world, evening);
        assert_eq!(world.overview().counted, 2, "{evening}");
        for time in [night, dawn] {
            until(&mut world, time);
            assert!(world.living().is_empty(), "{time}");
        }
        until(&mut world, morning);
        assert_eq!(
            world.cloud().record().sites["web"].last().unwrap().serving,
            2,
            "{morning}"
        );
    }
    assert_eq!(world.count("metrics_went_stale"), 0);
}

#[test]
fn other_schedules_yield_and_a_scale_order_outranks_them() {
    let peak = "{ at = '2027-03-01T21:00:00Z', duration = '3h', servers = 5 }";
    let mut world = staging(&format!("{NIGHTS}, {peak}"), "01T20:30");
    world.pass(60);
    assert!(world.created().is_empty());

    world
        .order(Command::Scale {
            size: 1,
            hold: Span::minutes(30),
        })
        .unwrap();
    world.pass(29);
    assert_eq!((world.overview().counted, world.created().len()), (1, 1));
    world.pass_until(40, |world| world.living().is_empty());
}

#[test]
fn a_lead_opens_no_gap_between_runs_that_touch() {
    let weekend = "{ cron = '0 0 * * SAT,SUN', duration = '24h', max = 0 }";
    let mut world = staging(weekend, "06T23:00");
    until(&mut world, "07T23:54");
    assert!(world.created().is_empty());
    until(&mut world, "07T23:56");
    assert_eq!(world.created().len(), 2);
}
