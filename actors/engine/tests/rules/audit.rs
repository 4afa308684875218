//! What a replay makes of decisions from another revision, or from other time zone rules.

use std::sync::Arc;
use tidemark_engine::size::Scheduled;

use tidemark_engine::{REVISION, decide, decide_under_schedule};
use tidemark_events::{Commit, Decision, Event, Stop};
use tidemark_query::verify::Verification;

use crate::fleet::{Fleet, cpu};

/// Checked, unchecked and mismatched.
fn verdict(fleet: &Fleet, events: Vec<Event>) -> [u64; 3] {
    let commit = Commit {
        first: fleet.state.seq + 1,
        at: fleet.minute.second(30),
        project: Some("default".into()),
        group: Some("web".into()),
        events,
    };
    let mut it = Verification::default();
    it.check(&fleet.state, &commit);
    [it.checked, it.unchecked, it.mismatched]
}

#[test]
fn an_older_revision_is_checked_where_its_figures_and_action_are_reached_and_never_mismatches() {
    let mut fleet = Fleet::of(2, 0, "");
    fleet.after(3, &[cpu(50.0)]);
    let recorded = |revision, change: fn(&mut Decision)| {
        let mut events = decide(
            fleet.group(),
            &fleet.state.context(fleet.group()),
            fleet.minute,
        );
        let Event::Decided(decision) = &mut events[0] else {
            panic!()
        };
        Arc::make_mut(decision).revision = revision;
        change(Arc::make_mut(decision));
        verdict(&fleet, events)
    };
    assert_eq!(
        recorded(1, |it| it.in_stopped_by = vec![Stop::Floor]),
        [1, 0, 0]
    );
    assert_eq!(recorded(1, |it| it.granted = 1), [0, 1, 0]);
    assert_eq!(recorded(REVISION, |it| it.granted = 1), [1, 0, 1]);
}

#[test]
fn a_run_that_other_zone_rules_moved_is_no_mismatch_but_one_of_another_size_is() {
    let schedule =
        "{ cron = '0 12 * * *', timezone = 'Europe/Berlin', duration = '1h', servers = 4 }";
    let mut fleet = Fleet::of(2, 0, &format!("schedules = [{schedule}]"));
    fleet.after(1, &[]);
    let an_hour_early = |servers| {
        let (group, run) = (
            fleet.group(),
            Scheduled {
                floor: Some((servers, fleet.minute + 59)),
                off_hours: None,
            },
        );
        verdict(
            &fleet,
            decide_under_schedule(group, &fleet.state.context(group), fleet.minute, run),
        )
    };
    assert_eq!([4, 5].map(an_hour_early), [[1, 0, 0], [1, 0, 1]]);
}
