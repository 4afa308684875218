use tidemark_events::{Amount, Metric, Stop, Verdict};

use crate::fleet::{Fleet, Reading, cpu, requests};

#[test]
fn four_servers_at_96_need_six() {
    let decision = Fleet::of(4, 0, "").poll(3, &[cpu(96.0)]);
    assert_eq!(
        (decision.needed, decision.asked, decision.granted),
        (6, 2, 1)
    );
}

#[test]
fn a_figure_at_the_threshold_is_not_past_it() {
    assert_eq!(
        Fleet::of(4, 0, "").poll(3, &[cpu(75.0)]).out_stopped_by,
        [Stop::RuleDoesNotHold]
    );
    assert_eq!(Fleet::of(4, 0, "").poll(3, &[cpu(75.001)]).granted, 1);
}

#[test]
fn every_figure_of_the_window_must_be_past_the_threshold() {
    let mut fleet = Fleet::of(4, 0, "");
    fleet.poll(3, &[cpu(70.0)]);
    assert_eq!(fleet.changes(3, &[cpu(100.0)]), [(3, 1)]);
}

#[test]
fn exact_results_stay_exact() {
    let decision = Fleet::of(
        25,
        0,
        "preset = 'target'\ntarget = { metric = 'cpu', value = 50 }",
    )
    .poll(3, &[cpu(56.0)]);
    assert_eq!(decision.needed, 28);
}

#[test]
fn four_servers_at_72_with_a_target_of_60_need_five() {
    let decision = Fleet::of(
        4,
        0,
        "preset = 'target'\ntarget = { metric = 'cpu', value = 60 }",
    )
    .poll(3, &[cpu(72.0)]);
    assert_eq!(decision.needed, 5);
}

#[test]
fn cpu_is_each_reading_over_its_vcpus_and_stops_at_100() {
    let mut fleet = Fleet::of(2, 0, "");
    for server in 0..2 {
        fleet.alter(server, |info| info.cores = 4);
    }
    let decision = fleet.poll(3, &[Reading::PerServer(Metric::Cpu, vec![200.0, 416.0])]);
    assert_eq!(decision.scale_out[0].mean, Some(Amount::whole(75)));
}

#[test]
fn the_largest_need_stands() {
    let decision = Fleet::of(4, 0, "").poll(3, &[cpu(80.0), requests(3000.0)]);
    assert_eq!(
        decision
            .scale_out
            .iter()
            .map(|test| test.needs)
            .collect::<Vec<_>>(),
        [Some(5), Some(8)]
    );
    assert_eq!(decision.asked, 4);
}

#[test]
fn a_total_does_not_overshoot_just_after_growth() {
    let mut fleet = Fleet::of(2, 0, "rate_cap = 'off'\nwarm_up = '0s'");
    fleet.poll(3, &[requests(1500.0)]);
    fleet.after(5, &[requests(1500.0)]);
    assert_eq!(fleet.group().size(), 4);
}

#[test]
fn servers_on_their_way_are_not_asked_for_twice_and_do_not_count_until_warm() {
    let mut fleet = Fleet::of(4, 0, "rate_cap = 'off'");
    assert_eq!(fleet.poll(3, &[cpu(96.0)]).granted, 2);

    let warming = fleet.after(2, &[cpu(96.0)]);

    assert_eq!(
        (warming.size, warming.counted, &*warming.out_stopped_by),
        (6, 4, &[Stop::EnoughAlready][..])
    );
    assert_eq!(fleet.after(1, &[cpu(64.0)]).counted, 6);
}

#[test]
fn the_floor_needs_no_metric_and_passes_the_rate_cap() {
    let decision = Fleet::of(1, 0, "min = 4").after(1, &[]);
    assert_eq!(
        (decision.scale_out[0].verdict, decision.granted),
        (Verdict::Unmeasured, 3)
    );
}

#[test]
fn the_cooldown_does_not_delay_growth() {
    let mut fleet = Fleet::of(4, 0, "cooldown = '1h'");
    fleet.set("max = 50");
    assert_eq!(fleet.poll(3, &[cpu(96.0)]).granted, 1);
}

#[test]
fn observe_records_what_it_would_do_and_paused_starts_nothing() {
    for (mode, granted) in [("observe", 1), ("paused", 0)] {
        let mut fleet = Fleet::of(4, 0, &format!("mode = '{mode}'"));
        assert_eq!(fleet.poll(3, &[cpu(96.0)]).granted, granted);
        assert_eq!(fleet.count("server_requested"), 0);
    }
}

#[test]
fn a_query_is_divided_among_the_servers_unless_it_is_per_server() {
    for (per_server, value) in [(false, 80.0), (true, 20.0)] {
        let keys = format!(
            "preset = 'target'\ntarget = {{ metric = 'queue', value = 10 }}\n\
             metrics.queue = {{ prometheus = 'http://127.0.0.1:1', query = 'q', per_server = {per_server} }}"
        );
        let decision =
            Fleet::of(4, 0, &keys).poll(3, &[Reading::Total(Metric::Query("queue".into()), value)]);
        assert_eq!(decision.needed, 8);
    }
}

#[test]
fn usage_averages_cpu_over_two_minutes() {
    let mut fleet = Fleet::of(
        4,
        0,
        "preset = 'usage'\nusage = { metric = 'cpu', behavior = 'responsive' }",
    );
    fleet.poll(2, &[cpu(20.0)]);
    assert_eq!(fleet.changes(2, &[cpu(90.0)]), [(2, 2)]);
}
