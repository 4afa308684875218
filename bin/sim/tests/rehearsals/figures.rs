//! Figures and verdicts that must not mislead: the bill, the need and the drill.

use std::collections::BTreeSet;

use tidemark_backtest::report::{Gathered, Report};
use tidemark_engine::orders::Command;
use tidemark_events::{DrillStep, Event, Metric, PastLoad, Time};
use tidemark_query::audit::{self, Moment};
use tidemark_query::cost::{self, By, Cost, Question};
use tidemark_query::explain::Explanation;
use tidemark_query::overview::DrillView;
use tidemark_query::recorded;
use tidemark_sim::cloud::{NamedFault, Site, Stock, Targeting};

use crate::workers::{queue, workers};
use crate::world::{World, site};

fn cost_by_type(world: &World) -> Cost {
    let question = Question {
        group: Some("web".into()),
        month: None,
        by: Some(By::Type),
    };
    cost::of(&*world.0.log(), &question).unwrap()
}

#[test]
fn a_month_that_the_log_has_in_part_is_compared_on_the_same_days() {
    let mut world = World::with_managed(1, "");
    world.0.crash();
    world.pass(32 * 1440);
    world.0.start().unwrap();
    world.pass(2);

    let cost = cost_by_type(&world);

    // The same server ran throughout, so the same days cost the same.
    let same_days = cost.same_days.as_ref().unwrap();
    assert!(same_days.cost < cost.total, "{cost:?}");
    let an_hour = cost.total.unwrap() / f64::from(cost.hours);
    assert!((same_days.cost.unwrap() - cost.month_before.unwrap()).abs() < 1.01 * an_hour);
    assert_eq!(cost.rows[0].same_days, same_days.cost);
    assert_eq!(cost.compared_with(), "2027-03, days 1 to 2");
    assert!(
        cost.comparison_note
            .unwrap()
            .contains("only from 2027-03-01 10:00")
    );
}

#[test]
fn a_constant_fleet_has_the_types_that_were_in_stock_when_it_grew() {
    let mut world = World::of(
        site(2, 0.2),
        "template = { fallback = [{ server_type = 'cpx22' }], keep_fallbacks = true }",
    );
    world
        .cloud()
        .set_stock("cx23", "fsn1", Stock::SoldOut)
        .unwrap();
    world.set("min = 4");
    world.pass(10);
    world
        .cloud()
        .set_stock("cx23", "fsn1", Stock::Available)
        .unwrap();
    world.pass(30);
    world.set("min = 5");
    world.pass(5);

    let cost = cost_by_type(&world);

    assert_eq!(
        cost.constant_fleet.in_words(),
        "3 managed servers (2 cpx22 and 1 cx23)"
    );
    assert_eq!(cost.constant_fleet.cost, cost.total);
}

#[test]
fn a_report_bills_the_past_at_the_types_that_it_had() {
    let mut world = World::of(site(2, 2.0), "template.server_type = 'cpx22'");
    let from = Time::from(world.now()).minute();
    world.pass(20);
    world.set_load(0.2);
    world.pass_until(180, |it| it.living().is_empty());
    world.set("template.server_type = 'cx23'");
    world.pass(15);

    let group = world
        .0
        .look(|it| it.views.group(&"web".into(), Clone::clone))
        .flatten()
        .unwrap();
    let blank = PastLoad::blank(from, group.at.minute());
    let recorded = recorded::load(&*world.0.log(), group.name(), blank).unwrap();
    let as_it_was = |logged| {
        let gathered = Gathered {
            past: recorded.load.clone(),
            servers: group.loaded_servers(),
            stock: Vec::new(),
            logged,
        };
        Report::of(&group, gathered)
            .unwrap()
            .as_it_was
            .cost
            .unwrap()
    };

    let of_the_deleted = as_it_was(recorded.servers.clone()) - as_it_was(Vec::new());
    let billed = cost_by_type(&world).total.unwrap();
    assert!(
        (of_the_deleted - billed).abs() < 0.011,
        "{of_the_deleted} against {billed}"
    );
}

fn explained(world: &World, at: Time) -> Explanation {
    audit::explain(&*world.0.log(), &"web".into(), Moment::At(at)).unwrap()
}

/// Every number that follows these words, in any sentence of the explanation.
fn numbers_after(words: &str, it: &Explanation) -> BTreeSet<u32> {
    let text = serde_json::to_string(it).unwrap();
    let number = |rest: &str| {
        rest.split(|it: char| !it.is_ascii_digit())
            .next()?
            .parse()
            .ok()
    };
    text.split(words).skip(1).filter_map(number).collect()
}

#[test]
fn every_minute_is_explained_with_one_need() {
    for policy in [
        "",
        "preset = 'auto'\nauto = { metric = 'queue', limit = 10 }",
    ] {
        let mut world = workers(None, "");
        if !policy.is_empty() {
            world.set(policy);
        }
        for (jobs, minutes) in [(0, 4), (5, 6), (80, 10), (75, 10), (0, 80)] {
            queue(&world, jobs);
            world.pass(minutes);
        }

        for (at, _) in world.events("decided") {
            let it = explained(&world, at);
            assert_eq!(
                numbers_after("needs ", &it),
                it.needs.into_iter().collect(),
                "{it:#?}"
            );
        }
        let woken = explained(&world, world.events("server_requested")[0].0);
        assert_eq!((woken.needs, woken.load_needs), (Some(1), Some(1)));
    }
}

#[test]
fn a_quiet_minute_needs_what_its_load_takes_and_not_the_floor() {
    let mut world = World::of(site(10, 6.5), "");
    world.pass(6);

    let it = explained(&world, world.events("decided").last().unwrap().0);

    assert_eq!((it.needs, it.load_needs), (Some(9), Some(9)));
    assert_eq!(numbers_after("needs ", &it), [9].into());
}

#[test]
fn a_cap_has_one_count_in_the_minute_that_fills_it() {
    let mut world = World::of(site(2, 4.0), "");
    world.pass(6);

    let it = explained(&world, world.events("hold_back_started")[0].0);

    assert_eq!(numbers_after("the rate cap (", &it), [1].into());
}

#[test]
fn the_chart_of_an_empty_group_has_its_queue() {
    let mut world = workers(None, "mode = 'observe'");
    world.pass(5);
    queue(&world, 80);
    world.pass(5);

    let until = Time::from(world.now()).minute();
    let chart = recorded::chart_data(&*world.0.log(), &"web".into(), until - 8, until - 1).unwrap();

    let metric = Metric::from("queue");
    assert_eq!(
        [0, 7].map(|it| chart.per_server(&metric, it)),
        [Some(0.0), Some(80.0)]
    );
}

fn drilling(site: Site, keys: &str, attach: bool) -> World {
    let mut world = World::of(site, &format!("mode = 'observe'\n{keys}"));
    world.pass(2);
    world.order(Command::Drill { attach }).unwrap();
    world
}

fn verdict(world: &mut World) -> DrillView {
    world.pass_until(60, |it| it.count("drill_ended") == 1);
    world.overview().drill.unwrap()
}

#[test]
fn a_drill_says_whether_it_tested_the_application() {
    let ready = "ready = { port = 80, path = '/ready' }";
    for (keys, attach, is_tested) in [("", false, false), (ready, false, true), ("", true, true)] {
        let mut world = drilling(site(2, 0.2), keys, attach);

        let drill = verdict(&mut world);

        assert_eq!((drill.ok, drill.application_tested), (true, is_tested));
        for text in [&drill.text, &world.timeline()] {
            assert_eq!(
                text.contains("application was not tested"),
                !is_tested,
                "{text}"
            );
        }
        let has_a_time = drill
            .assumptions
            .iter()
            .any(|it| it.name == "time until ready");
        assert_eq!(has_a_time, is_tested);
    }
}

#[test]
fn a_drill_that_is_stopped_while_its_server_leaves_has_not_passed() {
    for is_killed in [false, true] {
        let mut world = drilling(site(2, 0.2), "drain_window = '5m'", true);
        world.pass_until(30, |it| it.count("removal_started") == 1);

        match is_killed {
            true => world.0.start().unwrap(),
            false => _ = world.order(Command::EndDrill).unwrap(),
        }
        let drill = verdict(&mut world);

        assert_eq!((drill.ok, drill.stopped), (false, true));
        let (_, ended) = &world.events("drill_ended")[0];
        assert!(
            matches!(ended, Event::DrillEnded { failure: Some(it), .. } if it.step == DrillStep::Drain),
            "{ended:?}"
        );
    }
}

#[test]
fn a_drill_names_the_selector_that_never_lists_its_server() {
    let site = Site {
        targeting: Targeting::LabelSelector,
        ..site(2, 0.2)
    };
    let mut world = drilling(site, "template.labels = { role = 'web' }", true);
    world.suffer(NamedFault::SlowSelectors, 60);

    let text = verdict(&mut world).text;

    assert!(
        text.contains(r#"selector "role=web" never listed"#),
        "{text}"
    );
    assert!(
        !text.contains("image") && !text.contains("health"),
        "{text}"
    );
}
