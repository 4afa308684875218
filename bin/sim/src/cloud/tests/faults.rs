use super::*;

fn cloud_under(fault: &str) -> Cloud {
    let mut cloud = cloud();
    cloud.start_fault(fault.parse().unwrap(), at(0), Some(at(600)));
    cloud
}

#[test]
fn a_fault_skips_repeats_and_runs_out() {
    let mut cloud = cloud();
    cloud.inject(Fault {
        calls: Calls::to("GET", "/locations/*"),
        when: When {
            skip: 1,
            every_nth: Some(2),
            ..When::times(2)
        },
        effect: Effect::error(503, "unavailable"),
    });
    let statuses = [(); 7].map(|()| call(&mut cloud, "GET", "/locations/1", Value::Null).0);
    assert_eq!(statuses, [200, 200, 503, 200, 503, 200, 200]);
}

#[test]
fn a_lost_answer_leaves_the_server_behind() {
    let mut cloud = cloud_under("lost-create-answer");
    assert_eq!(create(&mut cloud, "first"), (504, Value::Null));
    assert!(
        send(&mut cloud, "POST", "/v1/servers", &order("second"))
            .response
            .is_none()
    );
    assert_eq!(cloud.living_servers().len(), 4);
}

#[test]
fn a_failed_start_leaves_the_server_off() {
    let mut cloud = cloud_under("start-fails");
    let start = create(&mut cloud, "new").1["next_actions"][0]["id"].take();
    cloud.advance(at(120));
    assert_eq!(
        get(&mut cloud, &format!("/actions?id={start}"))["actions"][0]["status"],
        "error"
    );
    assert_eq!(cloud.server_status("new"), Some("off"));
}

#[test]
fn only_page_two_fails_and_only_once() {
    let mut cloud = cloud_under("page-two-fails");
    let statuses = ["per_page=25", "page=2", "page=2"]
        .map(|query| call(&mut cloud, "GET", &format!("/servers?{query}"), Value::Null).0);
    assert_eq!(statuses, [200, 503, 200]);
}

#[test]
fn a_429_can_quote_the_token() {
    let message = get(&mut cloud_under("token-in-429"), "/servers")["error"]["message"].take();
    assert!(message.as_str().unwrap().ends_with(&TOKEN[..32]));
}

#[test]
fn drift_changes_fields_but_not_labels() {
    let server = get(&mut cloud_under("schema-drift"), "/servers")["servers"][0].take();
    assert!(server.get("iso").is_none() && server.get("added_later").is_some());
    assert_eq!(server["labels"], json!({"role": "web"}));
}

#[test]
fn metrics_can_fail_for_one_server() {
    let mut cloud = cloud();
    let effect = Effect::Metrics {
        fault: MetricsFault::NotANumber,
        server: Some("web-2".into()),
    };
    cloud.inject(Fault {
        calls: Calls::all(),
        when: When::always(),
        effect,
    });
    assert_eq!(cpu(&mut cloud, "web-1", 0, 0)[0][1], "80");
    assert_eq!(cpu(&mut cloud, "web-2", 0, 0)[0][1], "NaN");
}

#[test]
fn every_named_fault_ends() {
    for fault in NamedFault::ALL {
        let mut cloud = cloud_under(&fault.to_string());
        cloud.advance(at(660));
        assert_eq!(create(&mut cloud, "new").0, 201, "{fault}");
        cloud.advance(at(750));
        assert_eq!(cloud.server_status("new"), Some("running"), "{fault}");
        assert!(
            cloud
                .targets("web")
                .iter()
                .all(|target| target.1 == Health::Healthy),
            "{fault}"
        );
    }
}
