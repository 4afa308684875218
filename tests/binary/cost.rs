//! The bill as a command, a route and a file.

use crate::stage::{LIVE, Stage};

#[test]
fn the_command_the_route_and_the_file_agree_with_the_ceiling() {
    let stage = Stage::running(&["--boot-time", "20s"], &format!("{LIVE}min = 3"));
    let group = stage.await_group("a priced server", |it| it["cost_this_month"] == "0.0096");

    let cost = stage.json(&["cost", "web", "--csv", "bill.csv"]);

    assert_eq!(
        (&cost["total"], &cost["currency"]),
        (&0.0096.into(), &group["currency"])
    );
    assert_eq!(stage.get("/v1/groups/web/cost")["rows"][0]["name"], "floor");
    assert_eq!(stage.get("/v1/cost?by=type")["rows"][0]["name"], "cx23");
    assert!(
        stage.read("bill.csv").starts_with(
            "name,cost,currency,hours,unserved_hours,month_before\nfloor,0.0096,EUR,1,"
        )
    );
    assert!(
        stage
            .ask("/v1/cost?format=csv")
            .text()
            .unwrap()
            .contains("\nweb,0.0096")
    );
    assert!(stage.run(&["cost"]).ok().contains("cost 0.01 EUR"));
    stage
        .run(&["cost", "--month", "2020-01"])
        .refused(2, "no events in 2020-01");
    stage.run(&["cost", "wob"]).refused(2, "web");
}

#[test]
fn a_simulations_servers_add_up_to_its_hours_and_tune_names_a_cheaper_constant_fleet() {
    let stage = Stage::empty();
    let load = |minute: u32| if minute % 97 < 5 { 20 } else { 5 };
    let rows: String = (0..4 * 1440)
        .map(|it| format!("{},{}\n", 1_800_000_000 + 60 * it, load(it)))
        .collect();
    stage.write("load.csv", &rows);

    let figures = stage.json(&[
        "simulate",
        "load.csv",
        "--set",
        "preset=auto",
        "--servers-csv",
        "servers.csv",
    ]);

    let hours_after_the_first_day = |line: &str| {
        let (created, deleted) = line.split_once(',').unwrap();
        let starts = (created.parse().unwrap()..deleted.parse().unwrap_or(4 * 1440)).step_by(60);
        starts.filter(|it| *it >= 1440).count()
    };
    let hours: usize = stage
        .read("servers.csv")
        .lines()
        .skip(1)
        .map(hours_after_the_first_day)
        .sum();
    assert_eq!(figures["billed_hours"], hours);
    assert!(figures["bill"].as_f64().unwrap() < hours as f64);
    let tuned = stage.run(&["tune", "load.csv", "--set", "max=60"]).ok();
    assert!(
        tuned.contains("A constant fleet of 20 servers would have been cheaper"),
        "{tuned}"
    );
}
