use tidemark_events::{Minute, Stop, Time};
use tidemark_settings::resolve;

use crate::fleet::{Fleet, group_keys, idle};

fn minute(text: &str) -> Minute {
    Time::from_rfc3339(&format!("{text}:00Z")).unwrap().minute()
}

/// Each change of the floor in the `hours` from `from`, in UTC.
fn floors(schedules: &str, from: &str, hours: u32) -> Vec<String> {
    let mut fleet = Fleet::of(
        1,
        0,
        &format!("mode = 'observe'\nschedules = [{schedules}]"),
    );
    fleet.minute = minute(from);
    let all: Vec<_> = (0..hours * 60).map(|_| fleet.poll(1, &[])).collect();
    let changes = all.windows(2).filter(|pair| pair[0].floor != pair[1].floor);
    changes
        .map(|pair| {
            format!(
                "{} {}",
                pair[1].minute.start().utc().format("%d %H:%M"),
                pair[1].floor
            )
        })
        .collect()
}

fn brief(cron: &str, zone: &str) -> String {
    format!(
        "{{ cron = '{cron}', timezone = '{zone}', duration = '10m', servers = 4, lead = '0s' }}"
    )
}

#[test]
fn a_start_in_a_skipped_hour_runs_right_after_it() {
    let at_half_past = |zone| brief("30 2,14 * * *", zone);
    assert_eq!(
        floors(&at_half_past("Europe/Berlin"), "2027-03-27T22:00", 16),
        ["28 01:00 4", "28 01:10 1", "28 12:30 4", "28 12:40 1"]
    );
    assert_eq!(
        floors(&at_half_past("America/New_York"), "2027-03-14T04:00", 16),
        ["14 07:00 4", "14 07:10 1", "14 18:30 4", "14 18:40 1"]
    );
}

#[test]
fn a_start_in_a_repeated_hour_runs_once() {
    let berlin = floors(
        &brief("30 2,14 * * *", "Europe/Berlin"),
        "2027-10-30T22:00",
        16,
    );
    assert_eq!(
        berlin,
        ["31 00:30 4", "31 00:40 1", "31 13:30 4", "31 13:40 1"]
    );
    assert_eq!(
        floors(
            &brief("30 1 * * *", "america/new_york"),
            "2027-11-07T03:00",
            6
        ),
        ["07 05:30 4", "07 05:40 1"]
    );
}

#[test]
fn of_overlapping_schedules_the_highest_wins_and_each_leads_by_five_minutes() {
    let both = "{ cron = '0 12 * * *', duration = '4h', servers = 3 }, { at = \
         '2027-03-01T13:00:00Z', duration = '1h', servers = 8 }";
    assert_eq!(
        floors(both, "2027-03-01T11:00", 6),
        ["01 11:55 3", "01 12:55 8", "01 14:00 3", "01 16:00 1"]
    );
}

#[test]
fn a_schedule_runs_across_midnight_and_across_a_weekend() {
    let nightly = "{ cron = '0 22 * * MON-FRI', duration = '4h', servers = 3 }";
    assert_eq!(
        floors(nightly, "2027-03-05T20:00", 75),
        ["05 21:55 3", "06 02:00 1", "08 21:55 3"]
    );
    let weekend =
        "{ cron = '0 18 * * fri', timezone = 'Europe/Berlin', duration = '62h', servers = 5 }";
    assert_eq!(
        floors(weekend, "2027-03-05T16:00", 66),
        ["05 16:55 5", "08 07:00 1"]
    );
}

#[test]
fn a_range_from_sunday_to_sunday_is_that_one_day() {
    for days in ["SUN-SUN", "sun-sun", "0-SUN", "0-0", "7-7", "SUN-SUN/2"] {
        let schedule = brief(&format!("0 9 * * {days}"), "UTC");
        assert_eq!(
            floors(&schedule, "2027-03-06T08:00", 50),
            ["07 09:00 4", "07 09:10 1"],
            "{days}"
        );
    }
    assert_eq!(
        floors(&brief("0 9 * * 0-7", "UTC"), "2027-03-06T08:00", 50).len(),
        6
    );
}

#[test]
fn zones_whose_rules_changed_in_2026_follow_the_new_ones() {
    // British Columbia has stayed on summer time since then.
    let in_winter = floors(
        &brief("0 9 * * *", "America/Vancouver"),
        "2027-01-05T14:00",
        4,
    );
    assert_eq!(in_winter, ["05 16:00 4", "05 16:10 1"]);
}

#[test]
fn a_date_without_a_zone_is_read_in_the_schedules_own() {
    for date in [
        "'2027-03-01 13:00'",
        "'2027/03/01 13:00:00'",
        "'2027-03-01T12:00Z'",
    ] {
        let schedule =
            format!("{{ at = {date}, timezone = 'Europe/Berlin', duration = '1h', servers = 3 }}");
        assert_eq!(
            floors(&schedule, "2027-03-01T11:00", 3),
            ["01 11:55 3", "01 13:00 1"]
        );
    }
}

#[test]
fn scale_in_takes_over_a_cooldown_after_the_end() {
    let mut fleet = Fleet::of(
        1,
        0,
        "schedules = [{ at = '2027-03-01T10:05:00Z', duration = '25m', servers = 3 }]",
    );
    assert_eq!(fleet.changes(30, &idle()), [(1, 2)]);
    assert_eq!(
        fleet.after(1, &idle()).in_stopped_by,
        [Stop::Cooldown, Stop::NoNewFigure]
    );
    assert_eq!(fleet.changes(30, &idle()), [(5, -1), (10, -1)]);
    assert_eq!(fleet.overview().warnings[0].code, "schedule_passed");
}

#[test]
fn the_overview_shows_the_active_schedule_the_next_and_a_cost_guard_in_their_way() {
    let mut fleet = Fleet::of(
        1,
        0,
        "cost_guard.servers = 3\nschedules = [{ cron = '0 10 * * *', duration = '1h', servers = 5 }]",
    );
    fleet.after(1, &[]);
    let overview = fleet.overview();
    let starts = [overview.active_schedule, overview.next_schedule].map(|run| run.unwrap().start);
    assert_eq!(starts, ["2027-03-01T10:00", "2027-03-02T10:00"].map(minute));
    assert_eq!(overview.advice[0].code, "cost_guard_too_low");
}

#[test]
fn a_bad_schedule_is_refused_with_its_cause() {
    for (fields, words) in [
        ("cron = '0 0 30 2 *', servers = 2", "never fires"),
        ("cron = '0 0 9 * * *', servers = 2", "five fields"),
        (
            "cron = '0 9 * * *', timezone = 'Europe/Berlim', servers = 2",
            "did you mean \"Europe/Berlin\"",
        ),
        (
            "cron = '0 9 * * *', timezone = 'new york', servers = 2",
            "did you mean \"America/New_York\"",
        ),
        ("cron = '0 9 * * *', servers = 101", "above max"),
        ("at = '2027-03-01 18:00', servers = 2", "has no zone"),
        ("at = '01/03/2027 18:00', servers = 2", "year first"),
    ] {
        let keys = group_keys(&format!("schedules = [{{ {fields}, duration = '1h' }}]"));
        let problems = resolve(&keys, &["default".into()], None).unwrap_err();
        assert!(problems[0].message.contains(words), "{problems:?}");
    }
}
