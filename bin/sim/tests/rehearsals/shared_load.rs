//! Load that a plain mean over the counted servers hides: on leaving servers, and on small ones.

use chrono::TimeDelta;
use tidemark_sim::cloud::{Protocol, Site, jobs_query};

use crate::workers::BY_PROBE;
use crate::world::{World, site};

/// The load balancer counts no requests, so the CPU alone decides.
fn by_cpu(own_servers: usize, load: f64) -> Site {
    Site {
        protocol: Protocol::Tcp,
        ..site(own_servers, load)
    }
}

/// Ten servers at 30% are let go for two and a half hours.
fn shrunk_from_ten(site: Site, toml: &str) -> World {
    let mut world = World::of(site, &format!("min = 10\n{toml}"));
    world.pass_until(8, |it| it.overview().counted == 10);
    world.set("min = 2");
    world.pass(150);
    world
}

#[test]
fn ten_servers_at_30_percent_shrink_to_eight_with_busy_as_without() {
    for (busy, drain_minutes) in [("", 1), (BY_PROBE, 5)] {
        let world = shrunk_from_ten(by_cpu(2, 3.0), busy);

        assert_eq!(world.count("removal_started"), 2, "{busy}");
        assert_eq!((world.overview().size, world.serving()), (8, 8));
        for server in world.created().iter().filter(|it| it.deleted.is_some()) {
            let drained = server.shutdown.unwrap() - server.attachments[0].detached.unwrap();
            assert!(drained >= TimeDelta::minutes(drain_minutes), "{drained}");
        }
    }
}

#[test]
fn leaving_workers_bear_load_without_a_load_balancer_and_for_a_per_server_query() {
    let members = Site {
        load_balancer: false,
        ..site(2, 3.0)
    };
    // 120 jobs are 12 a server on ten, and 15 on eight.
    let query = format!(
        "preset = 'custom'\n\
         scale_out = [{{ metric = 'jobs', above = 30, window = '3m' }}]\n\
         scale_in = [{{ metric = 'jobs', below = 14, window = '10m' }}]\n\
         metrics.jobs = {{ prometheus = 'http://127.0.0.1:1/prometheus', query = '{}', per_server = true }}",
        jobs_query("web", true)
    );
    for (site, toml) in [(members, "members = 'role=web'"), (site(2, 3.0), &query)] {
        let world = shrunk_from_ten(site, &format!("{BY_PROBE}\n{toml}"));

        assert_eq!(
            (world.count("removal_started"), world.serving()),
            (2, 8),
            "{toml}"
        );
    }
}

#[test]
fn a_group_grows_when_its_smallest_servers_are_pinned_though_the_mean_is_73_percent() {
    let unlike = Site {
        large_servers: 3,
        ..by_cpu(5, 5.5)
    };
    let mut world = World::of(unlike, "");

    world.pass(40);

    // Eight share 5.5 at 69% of a small server each.
    assert_eq!((world.overview().size, world.serving()), (8, 8));
}

#[test]
fn the_idle_cores_of_large_servers_justify_no_removal() {
    let large = Site {
        large_servers: 3,
        ..by_cpu(3, 2.0)
    };
    let mut world = World::of(large, "min = 5\ntemplate.server_type = 'cx23'");
    world.pass_until(8, |it| it.overview().counted == 5);

    // The two small ones are at 40%, and the mean is 28%.
    world.set("min = 2");
    world.pass(40);

    assert_eq!((world.count("removal_started"), world.serving()), (0, 5));
}

#[test]
fn one_small_own_server_with_other_work_adds_none() {
    let unlike = Site {
        large_servers: 2,
        ..by_cpu(3, 0.9)
    };
    let mut world = World::of(unlike, "");

    world.cloud().set_other_work("web-1", 0.9).unwrap();
    world.pass(40);

    assert_eq!((world.created().len(), world.overview().size), (0, 3));
}
