//! The dearest server goes first, and fallbacks are exchanged once the cheap type is back.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tidemark_engine::orders::Command;
use tidemark_events::{Event, Hook, Quantity, RemoveCause, Span};
use tidemark_sim::cloud::{Jobs, ServerRecord, Site, Stock};

use crate::workers::BY_PROBE;
use crate::world::{World, scenario, site};

const FALLBACK: &str = "template.fallback = [{ server_type = 'cpx22' }]";

fn stock(world: &World, stock: Stock) {
    world.cloud().set_stock("cx23", "fsn1", stock).unwrap();
}

fn short_of_stock(world: World) -> World {
    stock(&world, Stock::SoldOutUnlisted);
    let mut world = world.started();
    world.pass_until(10, |it| it.overview().counted == 5);
    world
}

/// Two own servers, and three dear ones.
fn with_three_fallbacks(toml: &str) -> World {
    short_of_stock(World::stopped(
        scenario(site(2, 0.2)),
        &format!("min = 5\nmax = 5\n{FALLBACK}\n{toml}"),
    ))
}

fn of_type(servers: Vec<ServerRecord>, server_type: &str) -> Vec<ServerRecord> {
    servers
        .into_iter()
        .filter(|it| it.server_type == server_type)
        .collect()
}

fn refused_creates(world: &World) -> usize {
    world
        .cloud()
        .record()
        .calls
        .iter()
        .filter(|it| it.status == Some(412))
        .count()
}

#[track_caller]
fn assert_exchanged_within_the_hour(world: &mut World) {
    world.pass_until(60, |it| of_type(it.living(), "cpx22").is_empty());
    assert_eq!(
        of_type(world.created(), "cx23").len(),
        3,
        "{}",
        world.timeline()
    );
    assert!(
        of_type(world.created(), "cpx22")
            .iter()
            .all(|it| it.billed_hours == 1)
    );
    let cloud = world.cloud();
    let mut once_full = cloud.record().sites["web"]
        .iter()
        .skip_while(|it| it.serving < 5);
    assert!(once_full.all(|it| it.serving >= 5));
}

#[test]
fn three_fallbacks_are_exchanged_in_their_first_hour_and_as_many_serve_throughout() {
    let mut world = with_three_fallbacks("");
    let (refused, entries) = (refused_creates(&world), world.timeline().lines().count());
    world.pass(25);
    assert_eq!(refused_creates(&world) - refused, 4);
    assert_eq!(world.timeline().lines().count(), entries);
    assert_eq!(world.overview().troubles, []);
    assert_eq!(world.overview().fallbacks_cost_more.to_string(), "42.00");

    stock(&world, Stock::AvailableUnlisted);
    assert_exchanged_within_the_hour(&mut world);
    assert_eq!(world.overview().fallbacks_cost_more.to_string(), "0.00");
}

/// Returns how many moments there were.
fn exchange_with_a_crash(crash_at: usize) -> usize {
    let mut world = with_three_fallbacks("");
    let moments = Arc::new(AtomicUsize::new(0));
    let seen = moments.clone();
    world.0.crash_switch.crash_on_call(move |request, _| {
        request.method() != "GET" && seen.fetch_add(1, Ordering::Relaxed) == crash_at
    });
    stock(&world, Stock::Available);
    assert_exchanged_within_the_hour(&mut world);
    moments.load(Ordering::Relaxed)
}

#[test]
fn a_crash_before_or_after_any_write_of_an_exchange_changes_nothing() {
    let moments = exchange_with_a_crash(usize::MAX);
    assert!(moments >= 30, "{moments}");
    (0..moments).for_each(|moment| _ = exchange_with_a_crash(moment));
}

#[test]
fn keep_fallbacks_and_a_freeze_each_stop_the_tries() {
    let kept = with_three_fallbacks("template.keep_fallbacks = true");
    let frozen = with_three_fallbacks("");
    frozen
        .order(Command::Freeze {
            length: Span::hours(1),
        })
        .unwrap();
    for mut world in [kept, frozen] {
        stock(&world, Stock::Available);
        world.pass(40);
        assert_eq!(world.count("exchange_tried"), 0);
    }
}

#[test]
fn exchanges_leave_half_of_the_cost_guard_to_the_load() {
    let mut world = with_three_fallbacks("cost_guard = { servers = 8, within = '1h' }");
    stock(&world, Stock::Available);
    world.pass(40);
    assert_eq!(world.created().len(), 4);
    assert!(world.overview().hold_backs.is_empty());
}

#[test]
fn an_exchange_waits_for_a_job_that_outlasts_the_drain_window() {
    let workers = Site {
        jobs: Some(Jobs {
            longest_minutes: 1,
            are_last: false,
        }),
        ..site(2, 0.0)
    };
    let keys = format!("min = 5\n{FALLBACK}\n{BY_PROBE}\ndrain_window = '5m'");
    let mut world =
        short_of_stock(World::stopped(scenario(workers), &keys).with_hooks(&[Hook::BeforeRemove]));
    let busy = world.living().remove(0).name;
    world
        .cloud()
        .give_job(&busy, Duration::from_secs(100 * 60))
        .unwrap();
    stock(&world, Stock::Available);
    world.pass(90);
    assert_eq!(of_type(world.living(), "cpx22").len(), 1);
    world.pass(35);
    assert!(of_type(world.living(), "cpx22").is_empty());
    assert!(world.created().iter().all(|it| it.job_cut_off.is_none()));
}

#[test]
fn scale_in_takes_the_dearest_under_rules_and_under_auto_although_it_is_the_oldest() {
    for preset in ["balanced", "auto"] {
        let keys =
            format!("min = 3\npreset = '{preset}'\n{FALLBACK}\ntemplate.keep_fallbacks = true");
        let world = World::stopped(scenario(site(2, 0.2)), &keys);
        stock(&world, Stock::SoldOut);
        let mut world = world.started();
        world.pass(20);
        stock(&world, Stock::Available);
        world.set("min = 5");
        world.pass(45);
        world.set("min = 4");
        world.pass(130);

        assert_eq!(
            of_type(world.living(), "cx23").len(),
            2,
            "{preset}: {}",
            world.timeline()
        );
        assert_eq!(world.living().len(), 2);
        let decisions = world.events("decided").into_iter();
        let mut removals = decisions.filter_map(|(_, it)| match it {
            Event::Decided(it) => it.removed.first().cloned(),
            _ => None,
        });
        let removal = removals.next().unwrap();
        assert_eq!(removal.cause, RemoveCause::ScaleIn);
        assert!(tidemark_query::words::removal(&removal, false).contains("chosen as the dearest"));
    }
}

#[test]
fn replace_says_that_its_successor_is_dearer_than_the_first_choice() {
    let mut world = World::with_managed(1, FALLBACK);
    stock(&world, Stock::SoldOut);
    let server = Some(world.living().remove(0).name);
    world
        .order(Command::Replace {
            watch: None,
            server,
            surge: Quantity::ONE,
        })
        .unwrap();
    world.pass_until(70, |it| it.count("renewal_ended") == 1);
    let text = world.overview().orders.remove(0).text;
    assert!(
        text.contains("is a cpx22, which costs 14.00 EUR a month more than the first choice"),
        "{text}"
    );
}
