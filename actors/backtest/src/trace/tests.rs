use super::*;

fn read(text: &str) -> Result<Trace, String> {
    Trace::parse(text, &Hints::default())
}

#[test]
fn every_usual_spelling_gives_the_clean_files_load() {
    let clean =
        read("timestamp,rps\n2026-03-25T13:00:00Z,1200.5\n2026-03-25T13:01:00Z,7\n").unwrap();
    assert_eq!(clean.load, [Some(1200.5), Some(7.0)]);
    for text in [
        "2026-03-25T13:00:00Z,1200.5\r\n\r\n2026-03-25T13:01:00Z,7\r\n,\r\n",
        "Load of the shop\n\nZeit;Anfragen\n25.03.2026 13:00;1.200,5\n25.03.2026 13:01;7\n",
        "sep=,\n\"Time\",\"sum(rate)\"\n2026-03-25 13:01:00,7\n2026-03-25 13:00:00,\"1,200.5\"\n2026-03-25 13:01:00,7\n",
        "t\tv\n1774443600\t1200.5\n1774443660\t7\n",
        "1774443600000 1200.5\n1774443660000   7\n",
        "value,when\n1200.5,3/25/2026 1:00 PM\n7,3/25/2026 1:01 PM\n",
        "date,time,load\n25/03/26,13:00:00,1200.5\n25/03/26,13:01:00,7\n",
        ",ts,load,host\n0,2026-03-25 14:00:00+01:00,1200.5,a\n1,2026-03-25 14:01 +01,7,a\n",
        "t,v\r25 Mar 2026 13:00 UTC,1.2005e3\r25 March 2026 13:01 UTC,7\r",
        "t,v\n2026-03-25T13:00:00Z,1200\n2026-03-25T13:00:30Z,1201\n2026-03-25T13:01:00Z,7\n2026-03-25T13:01:30Z,7\n",
    ] {
        let trace = read(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(
            (trace.start, &trace.load),
            (clean.start, &clean.load),
            "{text}"
        );
    }
}

#[test]
fn a_load_with_a_unit_is_read_and_never_passed_over_for_a_plain_column() {
    let rows = |cells: [&str; 3]| {
        let rows = cells
            .iter()
            .enumerate()
            .map(|(minute, it)| format!("2026-03-25 13:0{minute}:00,{it}\n"));
        rows.collect::<String>()
    };
    let load = [Some(812.0), Some(1200.0)];
    for cells in [
        ["812 req/s", "1.20K req/s", ""],
        ["812req/s", "1200req/s", "-"],
        ["812", "1.2 K", ""],
        ["812%", "1200 %", ""],
    ] {
        assert_eq!(
            read(&format!("Time,load\n{}", rows(cells))).unwrap().load,
            load,
            "{cells:?}"
        );
    }

    let export = format!(
        "Time,requests,servers\n{}",
        rows(["812 req/s,3", "1.2K req/s,4", ",4"])
    );
    assert!(
        read(&export)
            .unwrap_err()
            .contains(r#"("requests", "servers")"#)
    );
    let hints = Hints {
        column: Some("requests".into()),
        ..Hints::default()
    };
    assert_eq!(Trace::parse(&export, &hints).unwrap().load, load);

    let mixed = read(&format!(
        "Time,load\n{}",
        rows(["812 req/s", "3 req/min", ""])
    ));
    assert!(mixed.unwrap_err().contains("another unit"));
}

#[test]
fn rows_five_minutes_apart_hold_for_five_and_a_gap_stays_a_gap() {
    let trace =
        read("2026-03-25 13:00,1\n2026-03-25 13:05,2\n2026-03-25 13:10,\n2026-03-25 13:15,4\n")
            .unwrap();
    assert_eq!(
        trace.load,
        [[Some(1.0); 5], [Some(2.0); 5], [None; 5], [Some(4.0); 5]].concat()
    );
    assert_eq!(trace.demand(20.0)[12], 10.0);
    assert_eq!(trace.notes, ["times without a zone are read as UTC"]);
}

#[test]
fn what_is_ambiguous_or_wrong_names_its_cause() {
    for (text, cause) in [
        ("03/04/2026 13:00,1\n", "--date-order"),
        (
            "t,a,b\n2026-03-25 13:00,1,2\n",
            "(\"a\", \"b\"); choose the load with --column",
        ),
        (
            "t;v\n2026-03-25 13:00;1,200\n2026-03-25 13:01;900\n",
            "--decimal",
        ),
        ("t,v\n2026-03-25 13:00,1,5\n", "line 2 has more cells"),
        (
            "t,v\r\n\r\n2026-03-25 13:00,1\r\n\r\n2026-03-25 13:01,-2\r\n",
            "line 5: \"-2\" is negative",
        ),
        (
            "t,v\n2026-03-25 13:00,lots\n2026-03-25 13:01,1\n",
            "line 2: \"lots\"",
        ),
        ("t,v\n2026-03-25 13:00,1\nnoon,1\n", "line 3: \"noon\""),
        ("2020-03-25 13:00,1\n2026-03-25 13:00,1\n", "731 days"),
        ("2026-03-25 13:00,0\n", "zero"),
        ("", "no row"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn hints_settle_an_ambiguous_file() {
    let hints = Hints {
        column: Some("B".into()),
        date_order: Some(DateOrder::Mdy),
        decimal: Some(DecimalMark::Point),
        ..Hints::default()
    };
    let trace = Trace::parse(
        "t;a;b\n03/04/2026 13:00;1;1,200\n03/04/2026 13:01;1;900\n",
        &hints,
    )
    .unwrap();
    assert_eq!(
        (trace.start.to_string(), trace.load),
        ("2026-03-04 13:00".into(), vec![Some(1200.0), Some(900.0)])
    );
}

/// Twenty rows a minute apart. `{t}` is the time, `{u}` the same in Unix time, and `{v}` counts from 1.
fn rows(pattern: &str, second: u32) -> String {
    let row = |minute: u32| {
        pattern
            .replace("{t}", &format!("2026-03-25T13:{minute:02}:{second:02}Z"))
            .replace("{u}", &(1_774_443_600 + 60 * minute + second).to_string())
            .replace("{v}", &(minute + 1).to_string())
            + "\n"
    };
    (0..20).map(row).collect()
}

#[test]
fn the_time_is_the_column_that_varies() {
    let clean = read(&rows("{t},{v}", 0)).unwrap();
    for (header, row) in [
        (
            "from,to,time,value",
            "2026-03-25T00:00:00Z,2026-03-26T00:00:00Z,{t},{v}",
        ),
        ("from,to,time,value", "2026-03-25,2026-03-26,{u},{v}"),
        (
            "from,to,time,value",
            "1774396800000,1774483200000,{u}000,{v}",
        ),
        ("value,exported,time", "{v},2026-04-01 09:00,{t}"),
        ("start,end,value", "{t},{t},{v}"),
        ("time,status,value", "{t},up-{v}x,{v}"),
    ] {
        let text = format!("{header}\n{}", rows(row, 0));
        let trace = read(&text).unwrap_or_else(|error| panic!("{row}: {error}"));
        assert_eq!(
            (trace.start, &trace.load),
            (clean.start, &clean.load),
            "{row}"
        );
    }
}

#[test]
fn a_time_that_cannot_be_told_is_refused_until_its_column_is_named() {
    let two = format!(
        "ingested,time,value\n{}",
        rows("2026-04-{v} 09:00,{t},{v}", 0)
    );
    let none = format!("from,value\n{}", rows("2026-03-25T00:00:00Z,{v}", 0));
    let with = |column: &str| {
        let hints = Hints {
            time_column: Some(column.into()),
            ..Hints::default()
        };
        Trace::parse(&two, &hints)
    };

    for error in [read(&two), read(&none), with("value")].map(Result::unwrap_err) {
        assert!(error.contains("--time-column"), "{error}");
    }
    assert_eq!(
        [with("Time"), with("2")].map(|it| it.unwrap().load.len()),
        [20, 20]
    );
}

#[test]
fn a_series_for_each_host_is_added_up_or_refused_and_never_averaged() {
    let by_host = Hints {
        sum_by: Some("host".into()),
        ..Hints::default()
    };
    let sums: Vec<_> = (1..=20).map(|it| Some(f64::from(it) + 100.0)).collect();
    for second in [0, 20] {
        let blocks = [rows("{t},a,{v}", 0), rows("{t},b,100", second)].concat();
        let mut in_order_of_time: Vec<&str> = blocks.split_inclusive('\n').collect();
        in_order_of_time.sort_unstable();
        for rows in [blocks.clone(), in_order_of_time.concat()] {
            let text = format!("time,host,value\n{rows}");
            let error = read(&text).unwrap_err();
            assert!(error.contains(r#"--sum-by "host""#), "{error}");
            assert_eq!(Trace::parse(&text, &by_host).unwrap().load, sums);
        }
        let by_id = [rows("{t},101,{v}", 0), rows("{t},102,100", second)].concat();
        let mut by_id: Vec<&str> = by_id.split_inclusive('\n').collect();
        by_id.sort_unstable();
        let of_value = Hints {
            column: Some("value".into()),
            ..Hints::default()
        };
        let text = format!("time,server_id,value\n{}", by_id.concat());
        let error = Trace::parse(&text, &of_value).unwrap_err();
        assert!(error.contains(r#"--sum-by "server_id""#), "{error}");
        let unlabelled = [rows("{t},{v}", 0), rows("{t},100", second)].concat();
        let error = read(&unlabelled).unwrap_err();
        assert!(
            error.contains("lines ") && error.contains("--sum-by"),
            "{error}"
        );
    }
}

#[test]
fn overlapping_exports_and_the_hour_that_clocks_repeat_are_one_series() {
    let once = rows("{t},{v}", 0);
    assert_eq!(read(&once.repeat(2)), read(&once));

    let autumn = "2026-10-25 02:58,1\n2026-10-25 02:59,2\n2026-10-25 02:59,4\n2026-10-25 03:00,5\n";
    assert_eq!(
        read(autumn).unwrap().load,
        [Some(1.0), Some(3.0), Some(5.0)]
    );
}
