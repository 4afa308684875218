use std::sync::Arc;

use tidemark_events::{Amount, Event, Span};
use tidemark_settings::change::{self, Request};

use crate::fleet::{Fleet, cpu, requests};

fn codes(fleet: &Fleet) -> Vec<&'static str> {
    fleet
        .overview()
        .advice
        .iter()
        .map(|notice| notice.code)
        .collect()
}

fn carry_until(fleet: &mut Fleet, size: u32) {
    let load = if size > fleet.group().size() {
        0.7 * f64::from(size)
    } else {
        0.1
    };
    for _ in 0..600 {
        if fleet.group().size() == size {
            return;
        }
        fleet.carry(load);
    }
    panic!("the size is {}, not {size}", fleet.group().size());
}

#[test]
fn six_changes_with_three_turns_in_a_day_are_flapping() {
    let after = |sizes: &[u32]| {
        let mut fleet = Fleet::of(2, 0, "");
        sizes.iter().for_each(|size| carry_until(&mut fleet, *size));
        fleet
    };
    assert!(codes(&after(&[3, 2, 4, 3])).is_empty());
    assert!(codes(&after(&[4, 2, 4])).is_empty());
    let mut fleet = after(&[3, 2, 4, 2]);
    assert_eq!(codes(&fleet), ["flapping"]);
    fleet.minute = fleet.minute + 1440;
    fleet.carry(0.1);
    assert!(codes(&fleet).is_empty());
}

#[test]
fn reaching_max_twice_in_a_day_is_reported() {
    let mut fleet = Fleet::of(2, 0, "max = 3");
    carry_until(&mut fleet, 3);
    carry_until(&mut fleet, 2);
    assert!(codes(&fleet).is_empty());
    carry_until(&mut fleet, 3);
    assert_eq!(codes(&fleet), ["often_at_max"]);
}

#[test]
fn added_servers_that_do_not_lower_their_metric_are_reported_unless_traffic_grew() {
    let after = |percent, total| {
        let mut fleet = Fleet::of(4, 0, "max = 5");
        fleet.poll(3, &[cpu(80.0), requests(100.0)]);
        fleet.after(6, &[cpu(percent), requests(total)]);
        codes(&fleet)
    };
    assert_eq!(after(80.0, 100.0), ["growth_in_vain"]);
    assert!(after(64.0, 100.0).is_empty());
    assert!(after(80.0, 125.0).is_empty());
}

#[test]
fn four_fifths_of_the_ceiling_are_reported() {
    for (ceiling, expected) in [("0.0375", 1), ("0.0376", 0)] {
        let mut fleet = Fleet::of(1, 1, &format!("monthly_ceiling = {ceiling}"));
        fleet.after(1, &[]);
        assert_eq!(codes(&fleet).len(), expected, "{ceiling}");
    }
}

#[test]
fn a_group_keeps_an_older_releases_preset_until_it_is_refreshed() {
    let mut fleet = Fleet::of(2, 0, "");
    let mut older = (*fleet.group().config()).clone();
    let values = &mut older.settings.preset_values;
    (values.date, values.out_percent, values.cooldown) =
        ("2026-01-01".into(), 70, Span::minutes(9));
    fleet.record([Event::SettingsChanged(Arc::new(older.clone()))]);

    fleet.set("max = 9");
    assert_eq!(
        fleet.group().settings().scale_out[0].threshold,
        Amount::whole(70)
    );
    let text = fleet.overview().advice.remove(0).text;
    assert!(
        [
            "2026-01-01",
            "above 75% for 3m instead of above 70%",
            "5m instead of 9m"
        ]
        .iter()
        .all(|it| text.contains(it)),
        "{text}"
    );

    fleet.record(change::requested(fleet.group(), &Request::RefreshPreset, older.by).unwrap());
    assert_eq!(
        fleet.group().settings().scale_out[0].threshold,
        Amount::whole(75)
    );
    assert!(codes(&fleet).is_empty());
}
