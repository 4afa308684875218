//! Explanations and timelines of what the real actors did.

use tidemark_events::Time;
use tidemark_query::audit::{self, Moment};
use tidemark_query::explain::Explanation;
use tidemark_query::timeline::Entry;
use tidemark_sim::cloud::NamedFault;

use crate::world::{World, site};

fn explain(world: &World, at: Time) -> Explanation {
    audit::explain(&*world.0.log(), &"web".into(), Moment::At(at)).unwrap()
}

fn entries(world: &World, kind: &str, since: Option<Time>) -> Vec<Entry> {
    let timeline = audit::timeline(&*world.0.log(), &"web".into(), since, None).unwrap();
    timeline
        .entries
        .into_iter()
        .filter(|entry| entry.kind == kind)
        .collect()
}

#[test]
fn a_scale_in_names_its_server_its_figures_and_what_became_of_it() {
    let mut world = World::of(site(2, 1.8), "");
    world.pass(10);
    world.set_load(0.6);
    world.pass(70);
    let (name, it) = (
        world.created()[0].name.clone(),
        explain(&world, world.events("removal_started")[0].0),
    );
    assert!(it.chosen[0].starts_with(&name) && it.chosen[0].contains("paid hour ends soonest"));
    assert_eq!(
        it.scale_in.rules[0].text,
        "cpu below 35% for 10 minutes: holds (highest 20%, mean 20%)"
    );
    assert!(
        it.scale_in.rules[0]
            .figures_in_words()
            .ends_with(&["20"; 10].join("  "))
    );
    assert_eq!(
        it.scale_in.guards[0],
        "cpu with one server fewer: would have peaked at 30%, under the limit of 67.5%"
    );
    assert_eq!(it.counted.len(), 3);
    assert_eq!(
        it.aftermath.last().unwrap().text,
        format!("{name} was deleted")
    );
}

#[test]
fn a_quiet_minute_names_what_stopped_each_direction() {
    let mut world = World::of(site(2, 1.0), "");
    world.pass(20);
    let it = explain(&world, Time::from(world.now()).minute().second(-60));
    assert!(it.scale_out.stopped_by[0].starts_with("cpu did not stay above 75% (lowest 50%)"));
    assert!(it.scale_in.stopped_by[0].starts_with("cpu did not stay below 35% (highest 50%)"));
}

#[test]
fn a_minute_in_which_the_daemon_was_down_says_so() {
    let mut world = World::of(site(2, 1.0), "");
    world.pass(5);
    world.0.crash();
    world.pass(10);
    let mut world = world.started();
    world.pass(5);
    let it = explain(&world, Time::from(world.now()).minute().second(-600));
    assert!(
        it.decision.is_none() && it.outcome.contains("stopped") && it.outcome.ends_with("10:04"),
        "{it:?}"
    );
}

#[test]
fn an_episode_is_one_entry_also_when_it_began_before_the_timeline() {
    let mut world = World::of(site(2, 1.9), "max = 2");
    world.pass(20);
    let midway = world.now().into();
    world.pass(10);
    world.set_load(1.0);
    world.pass(3);
    for since in [None, Some(midway)] {
        let [held] = &entries(&world, "hold_back_started", since)[..] else {
            panic!()
        };
        assert!(
            held.sentence().ends_with("for 31 minutes, until 10:31"),
            "{}",
            held.sentence()
        );
        assert!(entries(&world, "hold_back_ended", since).is_empty());
    }
}

#[test]
fn an_outage_and_repeated_advice_are_one_entry_each() {
    let mut world = World::of(site(2, 1.9), "mode = 'observe'");
    world.pass(20);
    assert_eq!(
        entries(&world, "decided", None)
            .iter()
            .map(|it| it.ongoing)
            .collect::<Vec<_>>(),
        [true]
    );
    world.suffer(NamedFault::ApiOutage, 10);
    world.pass(15);
    assert_eq!(
        entries(&world, "decision_skipped", None)
            .iter()
            .map(|it| it.ongoing)
            .collect::<Vec<_>>(),
        [false]
    );
}

#[test]
fn the_timeline_tells_of_minutes_in_which_the_daemon_did_not_run() {
    let mut world = World::of(site(2, 0.8), "");
    world.pass(3);
    world.0.crash();
    world.pass(12);
    world.0.start().unwrap();
    world.pass(2);
    let entries = audit::timeline(&*world.0.log(), &"web".into(), None, None)
        .unwrap()
        .entries;
    let silences: Vec<_> = entries
        .iter()
        .filter(|it| it.kind == "not_running")
        .map(|it| &it.text)
        .collect();
    assert_eq!(
        silences,
        [
            "no decision since 2027-03-01 10:03, for 12 minutes: Tidemark was stopped, stalled or cut off from its log"
        ]
    );
}
