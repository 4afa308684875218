//! Traces as Grafana exports them, with formatted numbers.

use crate::stage::Stage;

/// Two days of a load that passes 1,000 and falls below it again.
fn write_trace(stage: &Stage, name: &str, header: &str, cells: impl Fn(u32) -> String) {
    let rows = (0..48).map(|hour| {
        let (day, load) = (1 + hour / 24, 300 + hour % 12 * 100);
        format!("2026-03-0{day} {:02}:00:00,{}\n", hour % 24, cells(load))
    });
    stage.write(name, &format!("{header}\n{}", rows.collect::<String>()));
}

fn formatted(load: u32) -> String {
    match load {
        ..1000 => format!("{load} req/s"),
        _ => format!("{}K req/s", f64::from(load) / 1000.0),
    }
}

#[test]
fn a_load_with_units_is_read_and_never_passed_over_for_a_plain_column() {
    let stage = Stage::empty();
    write_trace(&stage, "plain.csv", "Time,Requests", |it| it.to_string());
    write_trace(&stage, "units.csv", "Time,Requests", formatted);
    write_trace(&stage, "both.csv", "Time,servers,Requests", |it| {
        format!("3,{}", formatted(it))
    });
    let plain = stage.json(&["simulate", "plain.csv"]);

    assert_eq!(stage.json(&["simulate", "units.csv"]), plain);
    let unsure = stage.run(&["simulate", "both.csv"]);
    unsure.refused(
        2,
        r#"("servers", "Requests"); choose the load with --column"#,
    );
    let chosen = stage.json(&["simulate", "both.csv", "--column", "Requests"]);
    assert_eq!(chosen, plain);
}

#[test]
fn a_column_of_two_units_is_refused() {
    let stage = Stage::empty();
    write_trace(&stage, "mixed.csv", "Time,Load", |it| {
        formatted(it).replace("K req/s", " MB/s")
    });
    let ran = stage.run(&["simulate", "mixed.csv"]);
    ran.refused(2, "has another unit than other rows");
}
