//! A rollout passes its first server and then turns back. The leader is killed at each of its stages.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use crate::releases::newest_snapshot;
use crate::stage::{ADMIN_TOKEN, LIVE, Stage, wait_for};

const STAGES: &str = "order_given,server_requested,server_created,server_attached,removal_started,\
                      hook_started,hook_ended,rollout_passed,rollout_turned_back,renewal_ended";
/// The release `bad` works on the first server that gets it, and fails on any other.
const DEPLOY: &str = r#"cd "$FOLDER"
sleep 0.2
echo "$TIDEMARK_RELEASE" >"has-$TIDEMARK_SERVER_NAME"
[ "$TIDEMARK_RELEASE" = bad ] || exit 0
[ -s first ] || echo "$TIDEMARK_SERVER_NAME" >first
[ "$(cat first)" = "$TIDEMARK_SERVER_NAME" ]"#;

/// One daemon, or a leader and its standby.
struct Site {
    hosts: Vec<Stage>,
    leader: usize,
}

impl Site {
    /// Two own servers and two managed ones, all with the release `v1`.
    fn start(has_standby: bool) -> Self {
        let mut first = Stage::with_cloud(&["--boot-time", "20s", "--load", "0.2"]);
        first.script(
            "deploy",
            &DEPLOY.replace("$FOLDER", first.path("").to_str().unwrap()),
        );
        first.variables.push(("PATH", "/usr/bin:/bin".into()));
        first.configure(&format!(
            "{LIVE}min = 4\nwarm_up = '0s'\ndrain_window = '10s'\nheal_after = '1m'\nhooks.deploy = [{:?}]",
            first.path("deploy")
        ));
        let standby = has_standby.then(|| {
            first.share_the_log();
            first.second_host()
        });
        let mut hosts: Vec<Stage> = [first].into_iter().chain(standby).collect();
        hosts.iter_mut().for_each(Stage::start);
        hosts[0].await_group("four servers", |it| it["counted"] == 4);
        hosts[0]
            .run(&[
                "deploy", "web", "v1", "--watch", "1m", "--surge", "4", "--yes",
            ])
            .ok();
        Self { hosts, leader: 0 }
    }

    fn leader(&self) -> &Stage {
        &self.hosts[self.leader]
    }

    fn kill_the_leader(&mut self) {
        let killed = self.leader;
        self.hosts[killed].kill();
        self.leader = (killed + 1) % self.hosts.len();
        if self.leader != killed {
            self.leader().await_role("leader");
        }
        self.hosts[killed].start();
    }

    /// Gives the order, and kills the leader whenever the rollout has reached a new stage. Returns
    /// the types of the events at which it did.
    fn deploy_with_kills(
        &mut self,
        order: Value,
        mut on_event: impl FnMut(&Stage, &Value),
    ) -> BTreeSet<String> {
        let mut after = self.leader().get("/v1/events?limit=1")["head"].clone();
        let request = self.leader().request(Method::POST, "/v1/groups/web/deploy");
        let answer = request
            .bearer_auth(ADMIN_TOKEN)
            .json(&order)
            .send()
            .unwrap();
        answer.error_for_status().unwrap();

        let (mut kinds, mut stages) = (BTreeSet::new(), BTreeSet::new());
        loop {
            let path = format!("/v1/events?type={STAGES}&limit=1&after={after}");
            let event = wait_for("the next stage", || {
                self.leader().get(&path)["events"].get(0).cloned()
            });
            after = event["seq"].clone();
            let kind = event["type"].as_str().unwrap().to_owned();
            if kind == "renewal_ended" {
                return kinds;
            }
            // A hook that a kill cut off starts again, which is no new stage.
            let is_on_its_way_back = kinds.contains("rollout_turned_back");
            let server = event["server"]["name"].to_string();
            if stages.insert((kind.clone(), server, is_on_its_way_back)) {
                self.kill_the_leader();
            }
            on_event(self.leader(), &event);
            kinds.insert(kind);
        }
    }

    fn assert_is_back_on_v1(&self) {
        let leader = self.leader();
        let group = leader.await_group("four servers", |it| it["counted"] == 4 && it["size"] == 4);
        assert!(
            group["orders"].to_string().contains("it turned back"),
            "{}",
            group["orders"]
        );
        assert_eq!(group["release"], "v1");
        assert_eq!(group["settings"]["template"]["image"], "debian-13");
        let servers = group["servers"].as_array().unwrap();
        for server in servers.iter().filter(|it| it["phase"] != "leaving") {
            let installed =
                self.hosts[0].read(&format!("has-{}", server["name"].as_str().unwrap()));
            assert!(
                installed == "v1\n" && server["release"] == "v1",
                "{installed} {server}"
            );
        }
        let is_known = |it: &Value| servers.iter().any(|known| known["name"] == it["name"]);
        wait_for("the cloud to have no other server", || {
            let created = leader.created();
            created
                .iter()
                .all(|it| is_known(it) || !it["deleted"].is_null())
                .then_some(())
        });
        leader.run(&["replay", "--verify"]).ok();
    }
}

fn assert_reached(kinds: &BTreeSet<String>, besides: &[&str]) {
    let always = [
        "order_given",
        "hook_started",
        "hook_ended",
        "rollout_passed",
        "rollout_turned_back",
    ];
    assert!(
        always.iter().chain(besides).all(|it| kinds.contains(*it)),
        "{kinds:?}"
    );
}

fn by_hook(has_standby: bool) {
    let mut site = Site::start(has_standby);

    let kinds = site.deploy_with_kills(json!({ "release": "bad", "watch": "2m" }), |_, _| ());

    assert_reached(&kinds, &[]);
    site.assert_is_back_on_v1();
    assert_eq!(site.leader().created().len(), 2);
}

fn by_image(has_standby: bool) {
    let mut site = Site::start(has_standby);
    site.leader().control("faults/good-snapshot");
    let image = newest_snapshot(site.leader());
    let is_of_the_image = |it: &Value| it["image_id"] == image && it["deleted"].is_null();
    let fail_once_passed = |stage: &Stage, event: &Value| {
        if event["type"] == "rollout_passed" {
            let first = stage.created().into_iter().find(is_of_the_image).unwrap();
            stage.control(&format!(
                "servers/{}/unhealthy",
                first["name"].as_str().unwrap()
            ));
        }
    };

    let order = json!({ "release": "v2", "image": image, "watch": "20m" });
    let kinds = site.deploy_with_kills(order, fail_once_passed);

    // `server_attached` may be missing: after a kill during that call, the next daemon finds the
    // target in the load balancer's list.
    assert_reached(
        &kinds,
        &["server_requested", "server_created", "removal_started"],
    );
    site.assert_is_back_on_v1();
    wait_for("the image to be gone", || {
        (!site.leader().created().iter().any(is_of_the_image)).then_some(())
    });
}

#[test]
#[ignore = "takes a minute"]
fn a_release_by_hook_is_undone_across_kills() {
    by_hook(false);
}

#[test]
#[ignore = "takes a minute"]
fn a_release_by_image_is_undone_across_kills() {
    by_image(false);
}

#[test]
#[ignore = "takes minutes, and needs PostgreSQL"]
fn a_release_by_hook_is_undone_across_takeovers() {
    by_hook(true);
}

#[test]
#[ignore = "takes minutes, and needs PostgreSQL"]
fn a_release_by_image_is_undone_across_takeovers() {
    by_image(true);
}
