//! A log belongs to one installation. `.ci/steps/postgres.sh` runs these.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::far_end;
use crate::stage::{LIVE, Stage, wait_for};

const ROTATED: &str = "another0token0of0the0same0project0aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

fn first_installation() -> Stage {
    let mut first = Stage::with_cloud(&[]);
    first.configure(LIVE);
    first.share_the_log();
    first.start();
    first
}

fn rename_the_group(stage: &Stage) {
    let file = stage.read("tidemark.toml");
    stage.write("tidemark.toml", &file.replace("groups.web", "groups.api"));
}

fn empty_project() -> Stage {
    Stage::with_cloud(&["--servers", "0", "--no-load-balancer"])
}

/// Puts the host's calls through to `cloud`, but only once the result is set.
fn behind_an_outage(host: &mut Stage, cloud: &Stage) -> Arc<AtomicBool> {
    let is_over = Arc::new(AtomicBool::new(false));
    let (seen, endpoint) = (is_over.clone(), cloud.endpoint.clone());
    let gateway = far_end::serve(move |call| {
        if seen.load(SeqCst) {
            call.pass_on(&endpoint);
        }
    });
    host.endpoint = format!("{gateway}/v1");
    is_over
}

/// Twice, since a refusal must not make the host known to the log.
fn assert_is_refused(stranger: &Stage, words: &str) {
    for _ in 0..2 {
        let checked = stranger.run(&["check"]);
        assert!(checked.out.contains(words), "{}", checked.out);
        checked.refused(1, "failed");
        stranger.run(&["run"]).refused(1, words);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_daemon_with_no_group_in_common_neither_follows_nor_leads() {
    let mut first = first_installation();
    let stranger = first.second_host();
    rename_the_group(&stranger);

    assert_is_refused(&stranger, "no group in common");
    first.stop();
    let events = first.run(&["events"]).ok();
    assert_is_refused(&stranger, "no group in common");

    assert_eq!(first.run(&["events"]).ok(), events);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_token_of_another_project_is_refused_and_a_new_one_of_the_same_is_not() {
    let (mut first, elsewhere) = (first_installation(), empty_project());
    let mut other = first.second_host();

    other.endpoint.clone_from(&elsewhere.endpoint);
    assert_is_refused(&other, "sees none of the servers");

    other.endpoint.clone_from(&first.endpoint);
    other.variables.push(("HCLOUD_TOKEN", ROTATED.into()));
    other.start();
    first.stop();
    other.await_role("leader");

    first.endpoint.clone_from(&elsewhere.endpoint);
    assert_is_refused(&first, "sees none of the servers");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_daemon_that_has_led_or_followed_may_rename_its_only_group() {
    let mut first = first_installation();
    let mut second = first.second_host();
    second.start();
    second.stop();
    first.stop();

    for host in [&mut first, &mut second] {
        rename_the_group(host);
    }
    for host in [&second, &first] {
        assert!(host.run(&["check"]).out.contains("the database answers"));
    }
    first.start_empty();

    assert_eq!(first.get("/v1/groups/api")["name"], "api");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn while_hetzner_is_away_a_known_daemon_leads_and_a_new_one_waits_to_be_admitted() {
    let mut first = first_installation();
    let (mut second, witness) = (first.second_host(), first.second_host());
    first.stop();
    behind_an_outage(&mut first, &witness);
    first.start();
    first.await_role("leader");
    first.stop();

    let is_over = behind_an_outage(&mut second, &witness);
    second.start();
    assert_eq!(second.get("/v1/status")["role"], "follower");
    assert!(second.messages().contains("does not lead"));
    is_over.store(true, SeqCst);

    second.await_role("leader");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stranger_that_started_while_hetzner_was_away_exits_once_it_can_tell() {
    let (mut first, elsewhere) = (first_installation(), empty_project());
    let mut stranger = first.second_host();
    let is_over = behind_an_outage(&mut stranger, &elsewhere);
    stranger.start();
    first.stop();

    is_over.store(true, SeqCst);

    assert_eq!(stranger.await_exit(), Some(1));
    assert!(stranger.messages().contains("sees none of the servers"));
    assert_eq!(first.events("leader_changed").len(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stranger_that_found_the_log_empty_exits_once_another_has_filled_it() {
    let mut first = Stage::with_cloud(&[]);
    first.configure(LIVE);
    let url = first.share_the_log();
    let mut stranger = first.second_host();
    rename_the_group(&stranger);
    // The first takes the lease, and is held up in its first call, before it has written anything.
    let (is_held, cloud) = (Arc::new(AtomicBool::new(true)), first.endpoint.clone());
    let seen = is_held.clone();
    let gateway = far_end::serve(move |call| {
        wait_for("the stranger", || (!seen.load(SeqCst)).then_some(()));
        call.pass_on(&cloud);
    });
    first.endpoint = format!("{gateway}/v1");
    first.start_empty();
    let claimed = "DO $$ BEGIN WHILE (SELECT epoch FROM tidemark.log) = 0 LOOP PERFORM pg_sleep(0.05); END LOOP; END $$";
    crate::postgres::execute(&url, claimed);
    stranger.start_empty();
    stranger.await_role("follower");

    is_held.store(false, SeqCst);

    assert_eq!(stranger.await_exit(), Some(1));
    assert!(stranger.messages().contains("no group in common"));
}
