//! The drill, under what can go wrong with it.

use chrono::TimeDelta;
use tidemark_engine::orders::Command;
use tidemark_events::DrillStep;
use tidemark_query::overview::DrillView;
use tidemark_sim::cloud::{Calls, Effect, NamedFault, Pool, ReadOnly, Site, Targeting};

use crate::world::{World, site};

const DRILL: Command = Command::Drill { attach: false };

fn observing(site: Site, keys: &str) -> World {
    let mut world = World::of(site, &format!("mode = 'observe'\n{keys}"));
    world.pass(2);
    world
}

fn outcome(world: &mut World) -> DrillView {
    world.pass_until(30, |it| {
        it.overview().drill.is_some_and(|it| it.ended.is_some())
    });
    assert!(world.living().is_empty() && world.count("strangers_seen") == 0);
    world.overview().drill.unwrap()
}

fn measured(drill: &DrillView, name: &str) -> String {
    drill
        .assumptions
        .iter()
        .find(|it| it.name == name)
        .unwrap()
        .measured
        .clone()
}

#[test]
fn its_server_is_never_capacity_and_changes_no_decision() {
    let mut world = World::of(site(2, 0.2), "ready = { port = 80, path = '/ready' }");
    world.pass(2);

    let effect = world.order(DRILL).unwrap().effect;
    let drill = outcome(&mut world);

    assert!(
        drill.ok && effect.contains("One server hour costs 0.0"),
        "{effect} {drill:?}"
    );
    let steps: Vec<String> = drill.steps.iter().map(|it| it.name.to_string()).collect();
    assert_eq!(
        steps,
        [
            "create", "boot", "ready", "metrics", "drain", "shutdown", "delete"
        ]
    );
    assert!(world.created()[0].attachments.is_empty());
    for (_, event) in world.events("decided") {
        assert!(matches!(event, tidemark_events::Event::Decided(it) if it.size == 2 && !it.acts()));
    }
}

#[test]
fn it_joins_by_label_when_told_to_and_is_never_unprotected() {
    let site = Site {
        targeting: Targeting::LabelSelector,
        firewall_by_label: true,
        ..site(2, 0.2)
    };
    let mut world = observing(site, "template.labels = { role = 'web' }");

    world.order(Command::Drill { attach: true }).unwrap();

    assert!(outcome(&mut world).ok);
    let server = &world.created()[0];
    assert!(server.attachments.len() == 1 && server.unprotected.is_empty());
}

#[test]
fn it_measures_late_and_revised_metrics() {
    let mut world = observing(site(2, 0.2), "");
    world.suffer(NamedFault::LateMetrics, 60);
    world.suffer(NamedFault::NewestMinuteLow, 60);

    world.order(Command::Drill { attach: true }).unwrap();
    let drill = outcome(&mut world);

    assert_eq!(measured(&drill, "metrics delay"), "2 minutes");
    assert_eq!(
        measured(&drill, "newest minute"),
        "revised by the next read"
    );
    assert_eq!(measured(&drill, "action rate limit"), "7200 an hour");
}

#[test]
fn a_failure_names_its_step_and_its_setting_and_leaves_no_server() {
    let cases = [
        (NamedFault::NoStock, DrillStep::Create, "template.fallback"),
        (NamedFault::StartFails, DrillStep::Boot, "template.image"),
        (NamedFault::SlowBoot, DrillStep::Boot, "readiness_deadline"),
        (NamedFault::ReadyAnswers400, DrillStep::Ready, "ready"),
        (NamedFault::EmptyMetrics, DrillStep::Metrics, "`metrics`"),
    ];
    for (fault, step, setting) in cases {
        let mut world = observing(
            site(2, 0.2),
            "ready = { port = 80, path = '/ready' }\nreadiness_deadline = '5m'",
        );
        world.suffer(fault, 60);

        world.order(DRILL).unwrap();
        let drill = outcome(&mut world);

        let failed = drill.steps.iter().find(|it| !it.ok).unwrap();
        assert_eq!((failed.name, drill.ok), (step, false), "{fault}");
        assert!(
            failed.setting.as_ref().unwrap().contains(setting),
            "{}",
            drill.text
        );
    }
}

#[test]
fn a_crash_or_a_stop_at_any_moment_leaves_no_server() {
    for (index, seconds) in (0..400).step_by(7).enumerate() {
        let mut world = observing(site(2, 0.2), "ready = { port = 80, path = '/ready' }");
        world.order(DRILL).unwrap();
        world.0.pass(TimeDelta::seconds(seconds)).unwrap();

        match index % 2 {
            0 => world.0.start().unwrap(),
            _ => _ = world.order(Command::EndDrill).unwrap(),
        }

        outcome(&mut world);
    }
}

#[test]
fn a_freeze_does_not_keep_its_server() {
    let mut world = observing(site(2, 0.2), "");
    world
        .order(Command::Freeze {
            length: tidemark_events::Span::hours(2),
        })
        .unwrap();

    world.order(DRILL).unwrap();

    assert!(outcome(&mut world).ok);
}

#[test]
fn it_is_refused_with_a_read_only_token_and_beside_another_controller() {
    let mut world = World::with_managed(1, "");
    for refusal in [ReadOnly::Forbidden, ReadOnly::Unauthorized] {
        world.cloud().set_read_only(Some(refusal));
        assert!(
            world
                .order(DRILL)
                .unwrap_err()
                .to_string()
                .contains("read-only")
        );
    }

    world.cloud().set_read_only(None);
    let name = world.created()[0].name.clone();
    world.cloud().copy_server(&name, "twin").unwrap();
    world.pass(2);

    assert!(
        world
            .order(DRILL)
            .unwrap_err()
            .to_string()
            .contains("did not create")
    );
    assert_eq!(world.count("order_given"), 0);
}

#[test]
fn its_readings_wait_while_the_budget_is_down_to_the_reserve() {
    let mut world = observing(site(2, 0.2), "");
    let readings = |world: &World| {
        let cloud = world.cloud();
        let calls = cloud.record().calls.iter();
        calls.filter(|it| it.path.ends_with("/metrics")).count()
    };
    world.order(DRILL).unwrap();
    world.cloud().hold_pool(Pool::General, Some(150));
    world.pass(1);
    let before = readings(&world);

    world.pass(4);
    assert_eq!(readings(&world), before);

    world.cloud().hold_pool(Pool::General, None);
    assert!(outcome(&mut world).ok);
}

#[test]
fn a_finding_that_differs_has_its_own_next_step() {
    let mut world = observing(site(2, 0.2), "");
    world.fail(Calls::all(), 60, Effect::DateAhead(300));
    world.pass(3);

    world.order(DRILL).unwrap();
    let drill = outcome(&mut world);

    let advised = drill
        .assumptions
        .iter()
        .filter_map(|it| Some((&*it.name, it.next_step.as_deref()?)));
    let advised: Vec<_> = advised.collect();
    assert_eq!(
        advised,
        [(
            "host clock",
            "set this host's clock, and keep it right with NTP"
        )]
    );
}
