//! Settings on a group's own past, once with a quick boot and once with a slow one.

use serde::Serialize;
use tidemark_engine::Group;
use tidemark_events::PastLoad;
use tidemark_events::{GroupName, Minute};
use tidemark_query::effect::Effect;
use tidemark_query::words::counted;

use super::{Caveats, Figures, Model, Run, Workload, unseen};

pub const BOOT_MINUTES: [u32; 2] = [1, 5];
pub const PREVIEW_DAYS: u32 = 14;
pub(super) const LEFT_OUT: &str = "This is a simulation, with boots of 1 and of 5 minutes. It \
     leaves out healing, stock and other groups.";

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Range<T> {
    pub low: T,
    pub high: T,
}

impl<T: Copy + PartialOrd> Range<T> {
    fn between([one, other]: [T; 2]) -> Self {
        if one <= other {
            Self {
                low: one,
                high: other,
            }
        } else {
            Self {
                low: other,
                high: one,
            }
        }
    }

    pub fn exactly(value: T) -> Self {
        Self::between([value; 2])
    }

    pub fn map<U>(self, change: impl Fn(T) -> U) -> Range<U> {
        Range {
            low: change(self.low),
            high: change(self.high),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outlook {
    pub additions: Range<u32>,
    pub removals: Range<u32>,
    pub peak_size: Range<u32>,
    pub usual_size: Range<u32>,
    pub server_hours: Range<u32>,
    /// Null where a price is not known.
    pub cost: Option<Range<f64>>,
    pub minutes_over_threshold: Range<u32>,
    pub overloaded_minutes: Range<u32>,
    /// In the worst minute.
    pub servers_short: Range<u32>,
    /// With the slow boot, for charts.
    #[serde(skip)]
    pub run: Run,
}

/// `None` until Hetzner's prices have been read.
pub fn currency(group: &Group) -> Option<String> {
    Some(group.setup().tariff.as_ref()?.currency.clone())
}

pub(super) fn cents(sum: f64) -> f64 {
    (sum * 100.0).round() / 100.0 + 0.0
}

impl Outlook {
    pub fn of(model: &Model, workload: &Workload) -> Self {
        let [quick, slow] = BOOT_MINUTES.map(|boot_minutes| {
            Model {
                boot_minutes,
                ..model.clone()
            }
            .run(workload)
        });
        let both = [&quick, &slow].map(|run| Figures::of(&run.rows));
        let range = |of: fn(Figures) -> u32| Range::between(both.map(of));
        Self {
            additions: range(|it| it.additions),
            removals: range(|it| it.removals),
            peak_size: range(|it| it.peak_size),
            usual_size: range(|it| it.usual_size),
            server_hours: range(|it| it.billed_hours),
            cost: quick
                .cost
                .zip(slow.cost)
                .map(|(quick, slow)| Range::between([quick, slow].map(cents))),
            minutes_over_threshold: range(|it| it.minutes_over_threshold),
            overloaded_minutes: range(|it| it.overloaded_minutes),
            servers_short: Range::between([quick.servers_short(), slow.servers_short()]),
            run: slow,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Preview {
    pub group: GroupName,
    pub from: Minute,
    pub minutes: usize,
    pub currency: Option<String>,
    #[serde(flatten)]
    pub effect: Effect,
    pub saved: Outlook,
    pub proposed: Outlook,
    /// Null where a price is not known, or the simulation is blind to the change.
    pub cost_change: Option<Range<f64>>,
    /// The changed keys whose effect the simulation cannot see.
    pub unseen: Vec<String>,
    /// The figures are equal, which says nothing, since there are such keys.
    pub is_blind: bool,
    /// What speaks against the change, or voids the figures.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

impl Preview {
    /// `changed` is the same group under the proposed settings.
    pub fn of(group: &Group, changed: &Group, past: &PastLoad) -> Self {
        let (model, workload) = (Model::of(group), Workload::of_past(past, group));
        let other = Model::under(group, changed.settings().clone());
        let (saved, proposed) = (
            Outlook::of(&model, &workload),
            Outlook::of(&other, &workload),
        );
        let effect = Effect::between(group, changed);
        let keys = effect.changes.iter().map(|it| &*it.key);
        let unseen = unseen::keys(keys, &model, &other, &workload);
        let is_blind = !unseen.is_empty() && saved == proposed;
        let mut caveats = Caveats::of(&[&model, &other], past, &workload);
        if !is_blind {
            caveats.warn_of_unseen(&unseen);
        }
        caveats.notes.extend(model.caveat_of_its_mode());
        let Caveats {
            mut warnings,
            notes,
        } = caveats;
        if let Some(warning) = more_overload(
            saved.overloaded_minutes.high,
            proposed.overloaded_minutes.high,
        ) {
            warnings.insert(0, warning);
        }
        let change = |(old, new): (Range<f64>, Range<f64>)| {
            Range::between([new.low - old.low, new.high - old.high].map(cents))
        };
        let cost_change = saved
            .cost
            .zip(proposed.cost)
            .filter(|_| !is_blind)
            .map(change);
        Self {
            group: group.name().clone(),
            from: past.from,
            minutes: past.servers.len(),
            currency: currency(group),
            effect,
            saved,
            proposed,
            cost_change,
            unseen,
            is_blind,
            warnings,
            notes: [vec![LEFT_OUT.into()], notes].concat(),
        }
    }
}

pub(super) fn more_overload(before: u32, after: u32) -> Option<String> {
    (after > before).then(|| {
        format!(
            "Overload grows from {} to {after}, with slow boots.",
            counted(before, "minute")
        )
    })
}
