use tidemark_events::{Balancer, Owner, Rule, Settings};
use tidemark_query::words::allowance;
use tidemark_settings::{misfits, resolve};

use crate::fleet::{Fleet, balancer, cpu, group_keys, keys};

fn settings(toml: &str) -> Settings {
    resolve(&group_keys(toml), &["default".into()], None).unwrap()
}

fn bad_fields(toml: &str) -> Vec<String> {
    let problems = resolve(&group_keys(toml), &["default".into()], None)
        .err()
        .unwrap_or_default();
    problems.into_iter().map(|problem| problem.field).collect()
}

fn rules(toml: &str) -> String {
    let it = settings(toml);
    let side = |rules: &[Rule], sign| {
        rules
            .iter()
            .map(|it| format!("{}{sign}{}/{} ", it.metric, it.threshold, it.minutes))
            .collect::<String>()
    };
    (side(&it.scale_out, '>') + &side(&it.scale_in, '<'))
        .trim_end()
        .to_owned()
}

fn limits(toml: &str) -> String {
    let it = settings(toml);
    format!(
        "{}, {}, {}, {}",
        it.cooldown,
        it.warm_up,
        allowance(it.rate_cap),
        allowance(it.cost_guard)
    )
}

#[test]
fn the_least_configuration_observes_two_to_five_servers() {
    let it = resolve(&keys("load_balancer = 'lb'"), &["default".into()], None).unwrap();
    let timings = format!(
        "{} {} {}",
        it.drain_window, it.readiness_deadline, it.heal_after
    );
    assert_eq!(
        format!("{} {} {} {} {timings}", it.mode, it.preset, it.min, it.max),
        "observe balanced 2 5 1m 15m 3m"
    );
}

#[test]
fn the_presets_have_their_numbers() {
    assert_eq!(
        rules(""),
        "cpu>75/3 requests>375/3 cpu<35/10 requests<175/10"
    );
    assert_eq!(limits(""), "5m, 2m, 1 server in 5m, 20 servers in 1h");
    assert_eq!(
        rules("preset = 'conservative'"),
        "cpu>85/5 requests>425/5 cpu<25/20 requests<125/20"
    );
    assert_eq!(
        limits("preset = 'conservative'"),
        "15m, 3m, 1 server in 10m, 10 servers in 1h"
    );
    assert_eq!(
        rules("preset = 'Aggressive'\nrequests_per_server = 90"),
        "cpu>60/2 requests>54/2 cpu<35/5 requests<31.5/5"
    );
    assert_eq!(
        limits("preset = 'aggressive'"),
        "3m, 1m, 4 servers in 5m, 50 servers in 1h"
    );
}

#[test]
fn each_limit_can_be_overridden() {
    assert_eq!(
        limits("cooldown = '90s'\nwarm_up = '0s'\nrate_cap.servers = 3\ncost_guard = 'off'"),
        "1m 30s, 0s, 3 servers in 5m, off"
    );
}

#[test]
fn target_holds_one_metric_with_the_limits_of_balanced() {
    let target = |metric, value| {
        format!("preset = 'target'\ntarget = {{ metric = '{metric}', value = {value} }}")
    };
    assert_eq!(rules(&target("cpu", 60.0)), "cpu>60/3 cpu<54/10");
    assert_eq!(limits(&target("cpu", 60.0)), limits(""));
    for (metric, value, is_valid) in [
        ("cpu", 9.9, false),
        ("cpu", 10.0, true),
        ("cpu", 90.0, true),
        ("cpu", 90.1, false),
        ("connections", 0.9, false),
        ("connections", 1.0, true),
    ] {
        assert_eq!(
            bad_fields(&target(metric, value)).is_empty(),
            is_valid,
            "{metric} {value}"
        );
    }
}

fn usage(fields: &str) -> String {
    format!("preset = 'usage'\nmetrics.memory.port = 9100\nusage = {{ {fields} }}")
}

#[test]
fn usage_has_one_target_for_both_directions_and_rounds_its_seconds_up() {
    assert_eq!(rules(&usage("")), "cpu>60/3 cpu<60/10");
    assert_eq!(
        rules(&usage("metric = 'memory', behavior = 'responsive'")),
        "memory>60/1 memory<60/5"
    );
    assert_eq!(
        rules(&usage("metric = 'cpu+memory'")),
        "cpu>60/3 memory>70/3 cpu<60/10 memory<70/10"
    );
    assert_eq!(
        rules(&usage("metric = 'network', behavior = 'cost_optimized'")),
        "network>10/5 network<10/20"
    );
    assert_eq!(
        rules(&usage(
            "metric = 'bandwidth', scale_out_seconds = 90, scale_in_seconds = 400"
        )),
        "bandwidth>10/2 bandwidth<10/7"
    );
    assert_eq!(limits(&usage("")), "3m, 1m, off, 50 servers in 1h");
}

#[test]
fn usage_has_its_bounds() {
    for valid in [
        "target = 10",
        "target = 99",
        "metric = 'network', target = 0.001",
        "scale_out_seconds = 1, scale_in_seconds = 120",
    ] {
        assert!(bad_fields(&usage(valid)).is_empty(), "{valid}");
    }
    for invalid in [
        "target = 9",
        "target = 100",
        "metric = 'network', target = 0",
    ] {
        assert_eq!(bad_fields(&usage(invalid)), ["usage.target"], "{invalid}");
    }
    assert_eq!(
        bad_fields(&usage("scale_out_seconds = 0, scale_in_seconds = 119")),
        ["usage.scale_out_seconds", "usage.scale_in_seconds"]
    );
}

#[test]
fn a_custom_scale_in_rule_needs_a_higher_and_shorter_scale_out_rule() {
    let with = |rule| {
        bad_fields(&format!(
            "preset = 'custom'\nscale_out = [{{ metric = 'cpu', above = 75, window = '3m' }}]\nscale_in = [{{ {rule} }}]"
        ))
    };
    assert!(with("metric = 'cpu', below = 74.9, window = '4m'").is_empty());
    assert_eq!(
        with("metric = 'cpu', below = 75, window = '3m'"),
        ["scale_in[0].below", "scale_in[0].window"]
    );
    assert_eq!(
        with("metric = 'requests', below = 5, window = '9m'"),
        ["scale_in[0].metric"]
    );
}

#[test]
fn every_bad_field_is_named_at_once() {
    assert_eq!(
        bad_fields("preset = 'fast'\nmin = -1\ncooldown = 5\nmaks = 3"),
        ["preset", "min", "cooldown", "maks"]
    );
    assert_eq!(bad_fields("min = 6\nmax = 5"), ["min"]);
    assert!(bad_fields("min = 5\nmax = 5").is_empty());
}

#[test]
fn a_rule_on_a_metric_that_the_group_cannot_have_is_refused() {
    let target =
        |metric| format!("preset = 'target'\ntarget = {{ metric = '{metric}', value = 50 }}\n");
    let misfit = |metric, balancer| {
        misfits(
            &settings(&target(metric)),
            &Owner {
                group: "web".into(),
                log: "a".into(),
            },
            &balancer,
        )
        .remove(0)
        .message
    };
    assert_eq!(bad_fields(&target("memory")), ["target.metric"]);
    assert_eq!(
        bad_fields(&(target("connections") + "members = 'role=worker'")),
        ["target.metric"]
    );
    assert!(
        misfit(
            "requests",
            Balancer {
                counts_requests: false,
                ..balancer()
            }
        )
        .contains("counts no requests")
    );
    assert!(
        misfit(
            "network",
            Balancer {
                private_targets: true,
                ..balancer()
            }
        )
        .contains("use bandwidth")
    );
}

#[test]
fn usage_tests_the_headroom_on_the_averaged_load() {
    let mut fleet = Fleet::of(4, 0, "preset = 'usage'");
    let decisions = [20.0, 40.0]
        .repeat(8)
        .into_iter()
        .map(|percent| fleet.poll(1, &[cpu(percent)]));
    let decisions: Vec<_> = decisions.collect();
    assert_eq!(
        decisions[15].headroom[0].after_removal,
        Some(tidemark_events::Amount::whole(30 * 4 / 3))
    );
}
