use super::*;

#[test]
fn orders_are_checked() {
    let mut cloud = cloud();
    cloud
        .set_stock("cx23", "nbg1", Stock::SoldOutUnlisted)
        .unwrap();
    cloud.set_stock("cx23", "hel1", Stock::Retired).unwrap();
    for (field, value, status, code) in [
        ("name", json!("web-1"), 409, "uniqueness_error"),
        ("name", json!("web_3"), 422, "invalid_input"),
        ("labels", json!({"at": "12:00"}), 422, "invalid_input"),
        ("user_data", json!("x".repeat(32_769)), 422, "invalid_input"),
        ("image", json!(202), 422, "invalid_input"),
        ("server_type", json!("cx99"), 404, "not_found"),
        ("ssh_keys", json!(["nobody"]), 404, "not_found"),
        ("location", json!("nbg1"), 412, "resource_unavailable"),
        ("location", json!("hel1"), 422, "invalid_input"),
    ] {
        let mut order = order("new");
        order[field] = value;
        assert_refused(call(&mut cloud, "POST", "/servers", order), status, code);
    }
    cloud.set_server_quota(Some(2));
    assert_refused(create(&mut cloud, "new"), 403, "resource_limit_exceeded");
    assert_eq!(cloud.living_servers().len(), 2);
}

#[test]
fn a_started_hour_is_billed_and_protection_holds() {
    let mut cloud = cloud();
    let id = create(&mut cloud, "new").1["server"]["id"]
        .as_u64()
        .unwrap();
    let path = format!("/servers/{id}");
    cloud.advance(at(3601));
    cloud.protect("new", true).unwrap();
    assert_refused(
        call(&mut cloud, "DELETE", &path, Value::Null),
        423,
        "protected",
    );
    cloud.protect("new", false).unwrap();
    assert_eq!(call(&mut cloud, "DELETE", &path, Value::Null).0, 200);
    cloud.advance(at(9000));
    let record = &cloud.record().servers[&id];
    assert_eq!((record.billed_hours, record.deleted), (2, Some(at(3601))));
}

#[test]
fn a_shutdown_succeeds_before_the_server_is_off() {
    let mut cloud = cloud();
    let path = format!(
        "/servers/{}/actions/shutdown",
        cloud.server("web-1").unwrap().id
    );
    let action = call(&mut cloud, "POST", &path, Value::Null).1["action"]["id"].take();
    cloud.advance(at(2));
    assert_eq!(
        get(&mut cloud, &format!("/actions/{action}"))["action"]["status"],
        "success"
    );
    assert_eq!(cloud.server_status("web-1"), Some("stopping"));
    cloud.advance(at(13));
    assert_eq!(cloud.server_status("web-1"), Some("off"));
}

#[test]
fn selectors_and_pages_narrow_a_list() {
    let mut cloud = cloud();
    cloud.add_bystanders(58);
    for (selector, count) in [
        ("role=web", 2),
        ("role!=db", 2),
        ("role+notin+(db,cache)", 60),
        ("role+in+(db,web),!other", 2),
        ("!role", 58),
    ] {
        let list = get(&mut cloud, &format!("/servers?label_selector={selector}"));
        assert_eq!(
            list["meta"]["pagination"]["total_entries"], count,
            "{selector}"
        );
    }
    assert_eq!(
        get(&mut cloud, "/servers?label_selector=role=")["error"]["code"],
        "invalid_input"
    );
    let last = get(&mut cloud, "/servers?per_page=1000&page=2&sort=id:desc");
    assert_eq!(last["servers"][9]["name"], "web-1");
    assert!(last["meta"]["pagination"]["next_page"].is_null());
}

#[test]
fn the_pools_empty_and_refill_apart() {
    let mut cloud = cloud();
    cloud.spend(Pool::General, 3600);
    let mut ask = |seconds, path| {
        cloud.advance(at(seconds));
        let response = send(&mut cloud, "GET", path, &Value::Null)
            .response
            .unwrap();
        let header = |name| {
            response.headers()[name]
                .to_str()
                .unwrap()
                .parse::<i64>()
                .unwrap()
        };
        (
            response.status().as_u16(),
            header("ratelimit-remaining"),
            header("ratelimit-reset") - START,
        )
    };
    assert_eq!(ask(0, "/v1/servers"), (429, 0, 3600));
    assert_eq!(ask(0, "/v1/actions?id=1"), (200, 7199, 1));
    assert_eq!(ask(10, "/v1/servers"), (200, 9, 3601));
}

#[test]
fn tokens_are_checked() {
    let mut cloud = cloud();
    cloud.set_read_only(Some(ReadOnly::Forbidden));
    assert_refused(create(&mut cloud, "new"), 403, "forbidden");
    cloud.set_read_only(Some(ReadOnly::Unauthorized));
    assert_refused(create(&mut cloud, "new"), 401, "token_readonly");
    assert!(get(&mut cloud, "/servers")["servers"].is_array());
    cloud.set_token(Some("another"));
    assert_eq!(get(&mut cloud, "/servers")["error"]["code"], "unauthorized");
}
