use tidemark_events::{Amount, Balancer, Event, Metric, Pool, Series, Skip, Source, Stop, Verdict};

use crate::fleet::{Fleet, Reading, balancer, cpu, idle, requests};

const NONE: f64 = f64::NAN;

#[test]
fn a_window_may_lack_one_minute_but_not_two() {
    assert_eq!(Fleet::of(1, 5, "").poll(9, &idle()).removed.len(), 1);
    assert_eq!(
        Fleet::of(1, 5, "").poll(8, &idle()).in_stopped_by,
        [Stop::Unmeasured]
    );
    assert_eq!(Fleet::of(4, 0, "").poll(2, &[cpu(96.0)]).granted, 1);
    assert_eq!(
        Fleet::of(4, 0, "").poll(1, &[cpu(96.0)]).out_stopped_by,
        [Stop::Unmeasured]
    );
}

#[test]
fn a_one_minute_window_needs_its_one_figure() {
    let mut fleet = Fleet::of(
        4,
        0,
        "preset = 'custom'\nscale_out = [{ metric = 'cpu', above = 75, window = '1m' }]",
    );
    assert_eq!(fleet.after(1, &[]).out_stopped_by, [Stop::Unmeasured]);
}

#[test]
fn scale_out_needs_more_than_half_of_the_servers_and_scale_in_all() {
    let decide = |values: [f64; 4]| {
        Fleet::of(1, 3, "").poll(
            10,
            &[
                Reading::PerServer(Metric::Cpu, values.into()),
                requests(1.0),
            ],
        )
    };
    assert_eq!(decide([96.0, 96.0, 96.0, NONE]).needed, 6);
    assert_eq!(
        decide([96.0, 96.0, NONE, NONE]).scale_out[0].verdict,
        Verdict::Unmeasured
    );
    assert_eq!(
        decide([5.0, 5.0, 5.0, NONE]).in_stopped_by,
        [Stop::Unmeasured]
    );
    assert_eq!(decide([5.0, 5.0, 5.0, 5.0]).in_stopped_by, []);
}

#[test]
fn a_later_reading_replaces_the_earlier() {
    let mut fleet = Fleet::of(4, 0, "");
    fleet.poll(3, &[cpu(10.0)]);
    assert_eq!(fleet.poll(3, &[cpu(96.0)]).granted, 1);
}

#[test]
fn a_window_ends_with_the_last_poll_that_was_due_but_no_more_than_seven_minutes_ago() {
    let mut fleet = Fleet::of(4, 0, "mode = 'observe'");
    fleet.record_for_project(Event::PollingChanged {
        interval_minutes: 10,
        stretched: true,
        balancer_minutes: 1,
        unread_balancer_minutes: 1,
    });
    fleet.poll(3, &[cpu(96.0)]);
    assert_eq!(fleet.after(7, &[]).scale_out[0].verdict, Verdict::Holds);
    assert_eq!(
        fleet.after(1, &[]).scale_out[0].verdict,
        Verdict::Unmeasured
    );
}

#[test]
fn a_metric_is_stale_after_its_interval_and_two_minutes_with_one_event_at_each_end() {
    for interval_minutes in [1, 2, 5] {
        let mut fleet = Fleet::of(4, 0, "");
        fleet.record_for_project(Event::PollingChanged {
            interval_minutes,
            stretched: false,
            balancer_minutes: 1,
            unread_balancer_minutes: 1,
        });
        fleet.poll(10, &idle());

        fleet.after(interval_minutes + 1, &[requests(1.0)]);
        assert_eq!(fleet.count("metrics_went_stale"), 0);
        fleet.after(1, &[requests(1.0)]);
        assert_eq!(fleet.overview().stale_metrics[0].metric, Metric::Cpu);

        fleet.after(20, &[requests(1.0)]);
        fleet.after(20, &idle());
        assert_eq!(
            ["metrics_went_stale", "metrics_restored"].map(|kind| fleet.count(kind)),
            [1, 1]
        );
    }
}

#[test]
fn a_metric_that_only_adds_servers_must_be_measured_for_a_removal_too() {
    let keys = "preset = 'custom'\nscale_in = [{ metric = 'cpu', below = 35, window = '10m' }]\n\
        scale_out = [{ metric = 'cpu', above = 75, window = '3m' }, { metric = 'connections', above = 9, window = '3m' }]";
    assert_eq!(
        Fleet::of(1, 5, keys).poll(10, &[cpu(5.0)]).in_stopped_by,
        [Stop::Unmeasured]
    );
}

#[test]
fn a_preset_drops_its_requests_rules_behind_a_tcp_service() {
    let mut fleet = Fleet::of(1, 5, "");
    fleet.record([Event::BalancerSeen {
        balancer: Balancer {
            counts_requests: false,
            ..balancer()
        },
    }]);
    assert_eq!(fleet.poll(10, &[cpu(5.0)]).removed.len(), 1);
    assert!(
        fleet
            .overview()
            .summary
            .contains("requests rules are dropped")
    );
}

#[test]
fn three_minutes_without_a_server_list_stop_the_decisions() {
    let mut fleet = Fleet::of(4, 0, "");
    fleet.after(1, &[]);
    assert_eq!(
        [(); 3].map(|()| fleet.decide()[0].kind()),
        ["decided", "decided", "decision_skipped"]
    );
}

#[test]
fn only_a_429_from_the_general_pool_pauses_decisions() {
    let mut fleet = Fleet::of(4, 0, "");
    fleet.record_for_project(Event::RateLimitHit { pool: Pool::Action });
    fleet.after(1, &[]);
    fleet.record_for_project(Event::RateLimitHit {
        pool: Pool::General,
    });
    assert!(matches!(
        fleet.decide()[0],
        Event::DecisionSkipped {
            cause: Skip::RateLimited,
            ..
        }
    ));
}

#[test]
fn a_metric_is_stale_since_its_first_missing_minute() {
    let mut fleet = Fleet::of(2, 0, "");
    fleet.after(3, &idle());
    fleet.after(3, &[requests(10.0)]);
    assert_eq!(fleet.overview().stale_metrics[0].since, fleet.minute - 3);
}

#[test]
fn under_auto_timely_requests_do_not_hide_a_late_cpu_that_they_do_not_explain() {
    let mut fleet = Fleet::of(2, 0, "preset = 'auto'\nrequests_per_server = 5000");

    for _ in 0..4 {
        let pinned_two_minutes_ago = Series {
            metric: Metric::Cpu,
            server: None,
            from: fleet.minute - 2,
            values: vec![Some(Amount::whole(100))],
        };
        fleet.record([Event::MetricsRead {
            source: Source::Servers,
            minute: fleet.minute,
            series: vec![pinned_two_minutes_ago],
            misses: Vec::new(),
        }]);
        fleet.poll(1, &[requests(1000.0)]);
    }

    assert!(fleet.group().size() > 2);
}
