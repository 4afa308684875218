//! Hetzner's last 30 days, fetched through a running daemon, and the report on them.

use std::path::Path;

use tidemark_actors::{Fetched, Step};
use tidemark_backtest::outlook::Range;
use tidemark_backtest::report::Gathered;
use tidemark_backtest::report::Report;
use tidemark_events::{Metric, Time};
use tidemark_sim::cloud::{Calls, Effect, Load, MetricsFault, Pool, SampleLimit, Scenario, Site};

use crate::world::{World, scenario, site};

fn take(world: &World, folder: &Path, step: Step) -> Fetched {
    world
        .0
        .with_commands(async |commands| commands.history(&"web".into(), folder, step).await)
        .unwrap()
        .unwrap()
}

fn first_step(world: &World) -> Step {
    Step {
        until: Time::from(world.now()).minute() - 1,
        source: 0,
    }
}

/// What was gathered, and the calls that it took.
fn gather(world: &World, folder: &Path) -> (Gathered, u64) {
    let (mut step, before) = (first_step(world), world.cloud().record().counters.reads);
    for _ in 0..10_000 {
        match take(world, folder, step) {
            Fetched::Partly { next, .. } => step = next,
            Fetched::Whole(gathered) => {
                return (*gathered, world.cloud().record().counters.reads - before);
            }
            other => panic!("{other:?}"),
        }
    }
    panic!("the history never ends");
}

fn running(scenario: Scenario) -> (World, tempfile::TempDir) {
    let mut world = World::stopped(scenario, "mode = 'observe'").started();
    world.pass(1);
    (world, tempfile::tempdir().unwrap())
}

#[test]
fn an_interrupted_or_repeated_run_fetches_only_what_it_lacks() {
    let (mut world, folder) = running(scenario(site(1, 0.5)));
    take(&world, folder.path(), first_step(&world));
    assert_eq!(gather(&world, folder.path()).1, 2 * 87 - 24 + 1);
    world.pass(10);
    let (again, calls) = gather(&world, folder.path());
    assert_eq!(
        (
            calls,
            again.past.loads[&Metric::Cpu].iter().flatten().count()
        ),
        (2 + 1, 43_200)
    );
}

#[test]
fn the_history_is_whole_where_the_limit_counts_a_whole_answer() {
    let (world, folder) = running(Scenario {
        sample_limit: SampleLimit::PerAnswer,
        ..scenario(site(1, 0.5))
    });
    let past = gather(&world, folder.path()).0.past;
    assert_eq!(
        past.loads
            .values()
            .map(|it| it.iter().flatten().count())
            .collect::<Vec<_>>(),
        [43_200; 3]
    );
}

#[test]
fn history_gives_way_long_before_polling_does() {
    let (mut world, folder) = running(scenario(site(1, 0.5)));
    world.cloud().hold_pool(Pool::General, Some(600));
    world.pass(2);
    assert!(matches!(
        take(&world, folder.path(), first_step(&world)),
        Fetched::NoBudget
    ));
    assert!(world.overview().stale_metrics.is_empty());
}

#[test]
fn a_report_names_gaps_young_servers_and_saturation_and_invents_nothing() {
    let (mut world, folder) = running(scenario(site(1, 1.5)));
    world.cloud().add_own_server("web", "web-new").unwrap();
    world.pass(5);
    world.fail(
        Calls::all(),
        1,
        Effect::Metrics {
            fault: MetricsFault::MissingEveryNthMinute(10),
            server: None,
        },
    );
    let group = world
        .0
        .daemon()
        .unwrap()
        .views
        .group(&"web".into(), Clone::clone)
        .unwrap();
    let report = Report::of(&group, gather(&world, folder.path()).0).unwrap();
    assert_eq!(
        (report.missing_minutes, report.saturated_days.len()),
        (4320, 31)
    );
    assert_eq!(
        report
            .with_tidemark
            .outlook
            .run
            .rows
            .iter()
            .filter(|row| row.demand.is_none())
            .count(),
        4320
    );
    for words in [
        "4320 minutes without a CPU reading",
        "Younger than 30 days: web-new",
        "true load was higher",
    ] {
        assert!(report.notes.concat().contains(words), "{:?}", report.notes);
    }
}

fn report(site: Site) -> Report {
    let (world, folder) = running(scenario(site));
    let group = world
        .0
        .daemon()
        .unwrap()
        .views
        .group(&"web".into(), Clone::clone)
        .unwrap();
    Report::of(&group, gather(&world, folder.path()).0).unwrap()
}

#[test]
fn requests_show_the_overload_that_a_saturated_cpu_hid() {
    let load = Load::function(|time| {
        if time.timestamp() % 86_400 < 60 {
            7.0
        } else {
            1.0
        }
    });
    let report = report(Site {
        load,
        ..site(2, 0.0)
    });
    assert_eq!(
        report.with_tidemark.outlook.overloaded_minutes,
        Range { low: 30, high: 30 }
    );
    assert!(
        report
            .notes
            .concat()
            .contains("estimated from the requests")
    );
}

#[test]
fn the_same_servers_cost_the_same_whoever_owns_them() {
    assert_eq!(
        report(site(4, 2.4)).handed_over.unwrap().cost_change,
        Some(Range {
            low: 0.0,
            high: 0.0
        })
    );
}
