//! A kill around the rename and the rebuild of a finished runner.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use serde_json::Value;

use crate::far_end::{self, Call};
use crate::queues::{configure, enqueue, the_simulated_queue, with_no_server};
use crate::stage::{Stage, client, signal, wait_for};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    /// Hetzner never gets the call.
    Before,
    /// Hetzner carries the call out, and the daemon gets no answer.
    During,
    /// The daemon has the answer, and is killed at its next call.
    After,
}

#[derive(Default)]
struct Trap {
    /// The process to kill. It is 0 once that is done.
    daemon: AtomicU32,
    has_answered: AtomicBool,
}

impl Trap {
    fn set(stage: &mut Stage, is_the_call: fn(&Call) -> bool, moment: Moment) -> Arc<Self> {
        let (trap, cloud) = (Arc::new(Self::default()), stage.endpoint.clone());
        let shared = trap.clone();
        let gateway = far_end::serve(move |call| {
            let strikes = match moment {
                Moment::After => shared.has_answered.fetch_or(is_the_call(&call), SeqCst),
                Moment::Before | Moment::During => is_the_call(&call),
            };
            let daemon = shared.daemon.load(SeqCst);
            if !strikes || daemon == 0 {
                return call.pass_on(&cloud);
            }
            signal(daemon, "KILL");
            if moment == Moment::During {
                call.put_to(&cloud);
            }
            shared.daemon.store(0, SeqCst);
        });
        stage
            .variables
            .push(("HCLOUD_ENDPOINT", format!("{gateway}/v1")));
        trap
    }
}

fn names_in(stage: &Stage, file: &str) -> BTreeSet<String> {
    stage.read(file).lines().map(str::to_owned).collect()
}

fn reuse_with_a_kill(is_the_call: fn(&Call) -> bool, moment: Moment) {
    let mut stage = with_no_server(&["--jobs", "1m", "--ephemeral"]);
    let trap = Trap::set(&mut stage, is_the_call, moment);
    stage.script("note", "echo $TIDEMARK_SERVER_NAME >>$1");
    let keys = "ephemeral = true\nreuse = true\nmax = 1\nhooks.before_create = ['./note', 'registered']\n\
                hooks.after_delete = ['./note', 'cleared']";
    configure(&stage, &(the_simulated_queue(&stage) + keys));
    stage.start_empty();
    trap.daemon.store(stage.daemon_id(), SeqCst);

    // With `max = 1`, the second job waits for the first one's runner.
    enqueue(&stage, 2, 900);
    wait_for("the kill", || (trap.daemon.load(SeqCst) == 0).then_some(()));
    stage.kill();
    stage.start_empty();

    wait_for("the second job", || {
        stage.record()["queued"][1]["began"].as_str().map(drop)
    });
    let group = stage.await_group("one runner", |it| {
        it["counted"] == 1 && it["servers"][1].is_null()
    });
    let is_living = |it: &Value| it["deleted"].is_null();
    let living: Vec<Value> = stage.created().into_iter().filter(is_living).collect();
    assert!(
        living.len() == 1 && living[0]["name"] == group["servers"][0]["name"],
        "{moment:?}: {living:?}"
    );

    let queue = stage.endpoint.replace("/v1", "/queues/web");
    wait_for("the job's end", || {
        let counts: Value = client().get(&queue).send().unwrap().json().unwrap();
        (counts["total"] == 0).then_some(())
    });
    stage.run(&["retire", "web", "--yes", "--wait"]).ok();
    wait_for("every registration to be cleared", || {
        names_in(&stage, "registered")
            .is_subset(&names_in(&stage, "cleared"))
            .then_some(())
    });
    assert!(names_in(&stage, "registered").len() >= 2);
    for server in stage.created() {
        let rebuilds = server["rebuilds"].as_array().unwrap();
        let names: BTreeSet<_> = rebuilds.iter().map(|it| it["name"].as_str()).collect();
        let is_clean = server["used_disk_started"].is_null() && server["job_cut_off"].is_null();
        assert!(
            is_clean && names.len() == rebuilds.len() && !is_living(&server),
            "{moment:?}: {server}"
        );
    }
    stage.run(&["replay", "--verify"]).ok();
}

#[test]
#[ignore = "takes a minute"]
fn a_kill_before_during_or_after_a_rename_leaves_one_server_under_one_name() {
    for moment in [Moment::Before, Moment::During, Moment::After] {
        reuse_with_a_kill(|call| call.method == "PUT", moment);
    }
}

#[test]
#[ignore = "takes a minute"]
fn a_kill_before_during_or_after_a_rebuild_leaves_one_server_under_one_name() {
    for moment in [Moment::Before, Moment::During, Moment::After] {
        reuse_with_a_kill(|call| call.target.ends_with("/rebuild"), moment);
    }
}
