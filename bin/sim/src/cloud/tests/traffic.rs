use super::*;

#[test]
fn a_new_server_takes_its_share_after_two_minutes() {
    let mut cloud = cloud_with(Site {
        load: Load::Constant(2.4),
        ..Site::default()
    });
    create(&mut cloud, "new");
    assert_refused(
        attach(&mut cloud, "new", true),
        422,
        "resolve_cloud_private_targets_error",
    );
    cloud.advance(at(90));
    assert_eq!(attach(&mut cloud, "new", true).0, 201);
    assert_refused(
        attach(&mut cloud, "new", true),
        422,
        "target_already_defined",
    );
    assert_eq!(cloud.targets("web")[2].1, Health::Unknown);
    cloud.advance(at(120));
    assert_eq!(cloud.targets("web")[2].1, Health::Healthy);
    assert_eq!(
        cpu(&mut cloud, "web-1", 60, 120),
        json!([[START + 60, "200"], [START + 120, "160"]])
    );
    assert_eq!(
        cpu(&mut cloud, "new", -60, 600),
        json!([[START + 120, "160"]])
    );
    assert_eq!(cloud.record().sites["web"][2].serving, 3);
}

#[test]
fn selected_servers_count_once_towards_the_target_limit() {
    let site = Site {
        targeting: Targeting::Both,
        max_targets: 3,
        ..Site::default()
    };
    let mut cloud = cloud_with(site);
    create(&mut cloud, "third");
    create(&mut cloud, "fourth");
    assert_eq!(attach(&mut cloud, "third", false).0, 201);
    assert_refused(
        attach(&mut cloud, "fourth", false),
        403,
        "resource_limit_exceeded",
    );
    cloud.replace_load_balancer("web").unwrap();
    assert_eq!(cloud.targets("web").len(), 2);
    assert_eq!(
        cloud.server("third").unwrap().attachments[0].detached,
        Some(at(0))
    );
}

#[test]
fn history_reaches_back_thirty_days_whatever_the_load_becomes() {
    let mut cloud = cloud();
    cloud.set_load("web", Load::Constant(2.0)).unwrap();
    let oldest = -30 * 86_400;
    assert_eq!(
        cpu(&mut cloud, "web-1", oldest - 60, oldest),
        json!([[START + oldest, "80"]])
    );
}

#[test]
fn the_step_widens_to_stay_within_500_samples() {
    let mut cloud = cloud();
    assert_eq!(
        metrics(
            &mut cloud,
            "web-1",
            "type=cpu,network&step=60",
            -499 * 60,
            0
        )["step"],
        60
    );
    assert_eq!(
        metrics(&mut cloud, "web-1", "type=cpu&step=60", -500 * 60, 0)["step"],
        61
    );
    let scenario = Scenario {
        sample_limit: SampleLimit::PerAnswer,
        ..Scenario::default()
    };
    let mut cloud = Cloud::new(scenario, at(0));
    let answer = metrics(
        &mut cloud,
        "web-1",
        "type=cpu&type=network&step=60",
        -499 * 60,
        0,
    );
    assert_eq!(answer["step"], 300);
}

#[test]
fn a_server_drains_and_falls_silent_when_off() {
    let mut cloud = cloud();
    let ask = |cloud: &mut Cloud, method, path| {
        let reply = send(
            cloud,
            method,
            &format!("http://127.1.0.1:8080{path}"),
            &Value::Null,
        );
        reply.response.map(|response| response.status().as_u16())
    };
    assert_eq!(ask(&mut cloud, "GET", "/ready"), Some(200));
    assert_eq!(ask(&mut cloud, "POST", "/drain"), Some(202));
    assert_eq!(ask(&mut cloud, "GET", "/drain"), Some(503));
    cloud.advance(at(30));
    assert_eq!(ask(&mut cloud, "GET", "/drain"), Some(200));
    cloud.power_off("web-1").unwrap();
    assert_eq!(ask(&mut cloud, "GET", "/ready"), None);
}
