//! Release 0.2 is killed at each point of a server's life, and this build takes over.
//! `.ci/steps/upgrade.sh` builds the release and runs these.

use serde_json::Value;

use crate::held::{Held, Point, managed};
use crate::stage::{LIVE, Ran, Stage, THIS_BUILD, released_binary, time, wait_for};
use crate::upgrade::{assert_goes_on, assert_is_refused_untouched, failed_daemon, verified_events};

fn assert_is_succeeded_at(point: Point) {
    let mut held = Held::new(&[point]);
    held.stage.program = released_binary("RELEASE_0_2");
    held.reach_and_kill();

    held.open();
    held.stage.program = THIS_BUILD.into();
    held.stage.start_empty();
    if point == Point::Warming {
        held.set(point, "warm_up=0s");
    }

    let (made, kept) = match point {
        Point::Renewing => (2, 1),
        Point::Drilling => (1, 0),
        _ => (1, usize::from(!point.is_leaving())),
    };
    let is_settled = |group: &Value| {
        managed(group).count() == kept && managed(group).all(|it| it["phase"] == "serving")
    };
    wait_for("the group to settle", || {
        is_settled(&held.group(point)).then_some(())
    });
    // A second server would be bought by one of the next decisions.
    let decisions = || held.events(point, "decided").len();
    let so_far = decisions();
    wait_for("more decisions", || {
        (decisions() > so_far + 3).then_some(())
    });
    let group = held.group(point);
    assert!(is_settled(&group), "{group}");
    assert!(managed(&group).all(|it| it["outdated"] == false), "{group}");
    held.stage.stop();

    let created = held.stage.created();
    assert_eq!(created.len(), made, "{created:?}");
    let (gone, living) = created.split_at(made - kept);
    gone.iter().for_each(assert_left_in_order);
    for (server, shown) in living.iter().zip(managed(&group)) {
        assert_eq!(server["id"], shown["id"]);
        assert_served_throughout(server);
    }
    let record = held.stage.record();
    let servers = record["servers"].as_object().unwrap().values();
    let own: Vec<_> = servers.filter(|it| it["own"] == true).collect();
    assert_eq!(own.len(), 1);
    assert_served_throughout(own[0]);

    for kind in ["strangers_seen", "server_adopted", "server_disowned"] {
        assert_eq!(held.stage.events(kind), [] as [Value; 0]);
    }
    verified_events(&held.stage);
    assert_eq!(held.stage.json(&["replay", "--verify"])["mismatched"], 0);
}

/// `server` is the cloud's record of it.
fn assert_served_throughout(server: &Value) {
    let attachments = server["attachments"].as_array().unwrap();
    assert_eq!(attachments.len(), 1, "{server}");
    for end in [
        &attachments[0]["detached"],
        &server["shutdown"],
        &server["deleted"],
    ] {
        assert!(end.is_null(), "{server}");
    }
}

/// It joined once at most, and was off the load balancer before it was stopped.
fn assert_left_in_order(server: &Value) {
    let attachments = server["attachments"].as_array().unwrap();
    assert!(attachments.len() <= 1, "{server}");
    let ends = attachments.iter().map(|it| &it["detached"]);
    let ends: Vec<_> = ends
        .chain([&server["shutdown"], &server["deleted"]])
        .collect();
    assert!(ends.iter().all(|it| it.is_string()), "{server}");
    assert!(ends.into_iter().map(time).is_sorted(), "{server}");
}

macro_rules! killed {
    ($($name:ident: $point:ident,)*) => {$(
        #[test]
        #[ignore = "needs the binary of release 0.2 in RELEASE_0_2"]
        fn $name() {
            assert_is_succeeded_at(Point::$point);
        }
    )*};
}

killed! {
    a_requested_server_is_made_once: Requested,
    a_server_whose_create_was_not_answered_is_found: Unanswered,
    a_booting_server_comes_to_serve: Booting,
    a_server_in_before_serve_comes_to_serve: BeforeServe,
    a_server_that_waits_for_ready_comes_to_serve: AwaitingReady,
    a_joining_server_comes_to_serve: Joining,
    a_warming_server_comes_to_serve: Warming,
    a_serving_server_goes_on_serving: Serving,
    a_server_that_works_out_its_hour_is_deleted: Working,
    a_server_in_before_remove_is_deleted: BeforeRemove,
    a_server_whose_drain_probe_is_polled_is_deleted: Finishing,
    a_detaching_server_is_deleted: Detaching,
    a_draining_server_is_deleted: Draining,
    a_released_server_is_deleted: Released,
    a_server_that_is_being_shut_down_is_deleted: ShuttingDown,
    a_server_that_was_shut_down_is_deleted: Deleting,
    a_drills_server_is_deleted: Drilling,
    a_renewal_is_finished: Renewing,
}

fn assert_is_called_newer(ran: Ran) {
    assert!(!ran.err.contains("damaged"), "{}", ran.err);
    ran.refused(1, "newer release");
}

#[test]
#[ignore = "needs the binary of release 0.2 in RELEASE_0_2"]
fn the_release_opens_its_folder_until_this_build_writes_and_then_calls_it_newer() {
    let mut stage = Stage::with_cloud(&[]);
    stage.configure(LIVE);
    stage.copy_data("0.2/taken-back");
    let events = verified_events(&stage);
    stage.program = released_binary("RELEASE_0_2");
    assert_eq!(verified_events(&stage), events);

    stage.program = THIS_BUILD.into();
    assert_goes_on(&mut stage);
    stage.run(&["log", "export", "newer"]).ok();

    stage.program = released_binary("RELEASE_0_2");
    assert_is_refused_untouched(&stage, assert_is_called_newer);
    std::fs::remove_dir_all(stage.path("data")).unwrap();
    assert_is_called_newer(stage.run(&["log", "restore", "newer"]));
}

#[test]
#[ignore = "needs PostgreSQL, and the binary of release 0.2 in RELEASE_0_2"]
fn this_build_follows_the_release_and_shuts_it_out_of_the_database_once_it_leads() {
    let mut leader = Stage::with_cloud(&["--boot-time", "20s"]);
    leader.configure(&format!("{LIVE}min = 3\nwarm_up = '0s'"));
    leader.share_the_log();
    // A loaded machine must not cost the leader its lease.
    let lease = format!("lease = '{}s'", crate::postgres::LEASE_SECONDS);
    let file = leader.read("tidemark.toml");
    leader.write("tidemark.toml", &file.replace(&lease, "lease = '30s'"));
    let (mut upgraded, mut forgotten) = (leader.second_host(), leader.second_host());
    leader.program = released_binary("RELEASE_0_2");
    forgotten.program = released_binary("RELEASE_0_2");
    leader.start();
    upgraded.start();
    upgraded.await_group("three servers", |group| group["counted"] == 3);
    upgraded.run(&["set", "web", "max=7"]).ok();
    assert_eq!(upgraded.get("/v1/status")["role"], "follower");
    assert_eq!(leader.get("/v1/groups/web")["settings"]["max"], 7);
    verified_events(&leader);

    // It is stopped meanwhile, so that the lease goes to the other follower.
    forgotten.start();
    forgotten.signal("STOP");
    leader.stop();
    upgraded.await_role("leader");
    upgraded.run(&["set", "web", "max=8"]).ok();
    forgotten.signal("CONT");

    assert_is_called_newer(Ran {
        code: forgotten.await_exit(),
        out: String::new(),
        err: forgotten.messages(),
    });
    assert_is_called_newer(failed_daemon(leader.daemon_command()));
    assert_is_called_newer(leader.run(&["log", "verify"]));

    leader.program = THIS_BUILD.into();
    leader.start();
    leader.await_role("follower");
    assert_eq!(leader.created().len(), 1);
    assert_eq!(leader.json(&["replay", "--verify"])["mismatched"], 0);
}
