use std::time::Duration;

use super::*;

fn with_workers(lag_seconds: u64) -> Cloud {
    cloud_with(Site {
        load_balancer: false,
        workers_exit: true,
        busy_lag: Duration::from_secs(lag_seconds),
        ..Site::default()
    })
}

/// What `web-1` answers.
fn ask(cloud: &mut Cloud, method: &str, path: &str) -> String {
    let uri = format!("http://127.1.0.1{path}");
    let reply = send(cloud, method, &uri, &Value::Null);
    match reply.response {
        Some(response) => String::from_utf8_lossy(response.body()).trim().into(),
        None if reply.refused => "refused".into(),
        None => "silent".into(),
    }
}

fn series(cloud: &mut Cloud) -> usize {
    let uri = "/prometheus/api/v1/query?query=running_jobs";
    let response = send(cloud, "GET", uri, &Value::Null).response.unwrap();
    let body: Value = serde_json::from_slice(response.body()).unwrap();
    body["data"]["result"].as_array().unwrap().len()
}

#[test]
fn a_drained_worker_finishes_its_job_and_exits_for_good_while_its_server_runs() {
    let mut cloud = with_workers(0);
    cloud.give_job("web-1", Duration::from_secs(100)).unwrap();

    ask(&mut cloud, "POST", "/drain");
    cloud.advance(at(99));
    assert_eq!(
        (&*ask(&mut cloud, "GET", "/jobs"), series(&mut cloud)),
        ("1", 2)
    );

    cloud.advance(at(110));
    cloud.start_worker("web-1").unwrap();
    assert_eq!(
        (&*ask(&mut cloud, "GET", "/jobs"), series(&mut cloud)),
        ("refused", 1)
    );
    assert_eq!(cloud.server_status("web-1"), Some("running"));

    cloud.power_off("web-1").unwrap();
    assert_eq!(ask(&mut cloud, "GET", "/jobs"), "silent");
}

#[test]
fn a_worker_that_a_hook_stopped_can_be_started_again() {
    let mut cloud = with_workers(0);

    cloud.stop_worker("web-1").unwrap();
    cloud.advance(at(70));
    assert_eq!(ask(&mut cloud, "GET", "/jobs"), "refused");
    cloud.start_worker("web-1").unwrap();
    cloud.advance(at(130));

    assert_eq!(ask(&mut cloud, "GET", "/jobs"), "0");
    let record = cloud.server("web-1").unwrap();
    let was_open = [0, 60, 120].map(|second| record.was_open_for_work(at(second)));
    assert_eq!(was_open, [true, false, true]);
}

#[test]
fn a_lagging_worker_reports_a_job_late_and_for_as_long() {
    let mut cloud = with_workers(45);
    cloud.give_job("web-1", Duration::from_secs(20)).unwrap();

    let answers = [44, 45, 64, 65].map(|second| {
        cloud.advance(at(second));
        ask(&mut cloud, "GET", "/jobs")
    });

    assert_eq!(answers, ["0", "1", "1", "0"]);
}
