use tidemark_events::{Metric, RemoveCause, Span, Stop};

use crate::fleet::{Fleet, Reading, TEN, cpu, idle, requests};

const CPU_AND_MEMORY: &str =
    "preset = 'usage'\nusage.metric = 'cpu+memory'\nmetrics.memory.port = 9100";

#[test]
fn one_server_goes_at_a_time_a_cooldown_apart_down_to_the_floor() {
    let mut fleet = Fleet::of(1, 5, "min = 3");
    assert_eq!(fleet.poll(10, &idle()).removed.len(), 1);
    assert_eq!(fleet.changes(30, &idle()), [(5, -1), (10, -1)]);
    assert_eq!(fleet.after(1, &idle()).in_stopped_by, [Stop::Floor]);
}

#[test]
fn a_figure_at_the_threshold_is_not_below_it() {
    let stops = |percent| {
        Fleet::of(1, 5, "")
            .poll(10, &[cpu(percent), requests(1.0)])
            .in_stopped_by
            .clone()
    };
    assert_eq!(stops(35.0), [Stop::RuleDoesNotHold]);
    assert_eq!(stops(34.999), []);
}

#[test]
fn every_scale_in_rule_must_hold() {
    let decision = Fleet::of(1, 5, "").poll(10, &[cpu(5.0), requests(6.0 * 175.0)]);
    assert_eq!(decision.in_stopped_by, [Stop::RuleDoesNotHold]);
}

#[test]
fn the_rest_must_stay_under_90_percent_of_the_scale_out_threshold() {
    let stops = |percent| {
        Fleet::of(1, 1, "")
            .poll(10, &[cpu(percent), requests(1.0)])
            .in_stopped_by
            .clone()
    };
    assert_eq!(stops(33.75), [Stop::NoHeadroom]);
    assert_eq!(stops(33.749), []);
}

#[test]
fn memory_does_not_move_to_the_other_servers() {
    let stops = |memory| {
        Fleet::of(1, 1, CPU_AND_MEMORY)
            .poll(11, &[cpu(5.0), Reading::Each(Metric::Memory, memory)])
            .in_stopped_by
            .clone()
    };
    assert_eq!(stops(62.999), []);
    assert_eq!(stops(63.0), [Stop::NoHeadroom]);
}

#[test]
fn cpu_and_memory_grows_on_either() {
    assert_eq!(
        Fleet::of(4, 0, CPU_AND_MEMORY)
            .poll(4, &[cpu(5.0), Reading::Each(Metric::Memory, 80.0)])
            .granted,
        1
    );
}

#[test]
fn a_change_of_settings_or_an_own_server_joining_restarts_the_cooldown() {
    for change in [|fleet: &mut Fleet| fleet.set("max = 50"), Fleet::join] {
        let mut fleet = Fleet::of(1, 5, "");
        change(&mut fleet);
        assert!(
            fleet
                .poll(10, &idle())
                .in_stopped_by
                .contains(&Stop::Cooldown)
        );
        assert_eq!(fleet.changes(5, &idle()), [(5, -1)]);
    }
}

#[test]
fn without_a_cooldown_it_still_waits_for_a_newer_figure_and_for_warm_servers() {
    let mut fleet = Fleet::of(1, 5, "cooldown = '0s'");
    fleet.join();
    assert_eq!(
        fleet.poll(10, &idle()).in_stopped_by,
        [Stop::NoNewFigure, Stop::Settling]
    );
    assert_eq!(fleet.changes(2, &idle()), [(2, -1)]);
}

#[test]
fn own_protected_and_relabelled_servers_are_never_chosen() {
    let mut fleet = Fleet::of(2, 2, "");
    fleet.alter(2, |info| info.protected = true);
    fleet.alter(3, |info| info.owner = None);
    assert_eq!(fleet.poll(10, &idle()).in_stopped_by, [Stop::NoCandidate]);
}

fn with_hours_ending_in(minutes: [u32; 3]) -> Fleet {
    let mut fleet = Fleet::of(1, 3, "");
    for (index, left) in minutes.into_iter().enumerate() {
        fleet.alter(index + 1, |info| {
            info.created = (TEN + left).start() - Span::hours(2)
        });
    }
    fleet
}

#[test]
fn it_takes_the_server_whose_hour_ends_soonest_and_leaves_time_to_drain() {
    assert_eq!(
        &*with_hours_ending_in([30, 4, 5]).poll(10, &idle()).removed[0]
            .server
            .name,
        "old-2"
    );
}

#[test]
fn an_outdated_server_goes_first() {
    let mut fleet = with_hours_ending_in([30, 4, 5]);
    fleet.alter(1, |info| info.image = Some(2));
    assert_eq!(&*fleet.poll(10, &idle()).removed[0].server.name, "old-0");
}

#[test]
fn above_a_lowered_max_it_sheds_one_a_minute_without_any_reading() {
    let mut fleet = Fleet::of(1, 5, "");
    fleet.set("max = 3");
    assert_eq!(fleet.after(1, &[]).removed[0].cause, RemoveCause::AboveMax);
    assert_eq!(fleet.changes(10, &[]), [(1, -1), (2, -1)]);
}

#[test]
fn with_no_scale_in_rule_it_never_shrinks() {
    let mut fleet = Fleet::of(
        1,
        5,
        "preset = 'custom'\nscale_out = [{ metric = 'cpu', above = 75, window = '3m' }]",
    );
    assert_eq!(fleet.after(30, &idle()).in_stopped_by, [Stop::NoRule]);
}

#[test]
fn a_scale_out_rule_that_holds_stops_a_removal_although_nothing_is_granted() {
    let mut fleet = Fleet::of(2, 3, "max = 5");
    let decision = fleet.poll(3, &[cpu(90.0)]);
    assert!(decision.granted == 0 && decision.in_stopped_by.contains(&Stop::Growing));
}
