//! Settings on a group's own past, once with a quick boot and once with a slow one.

use serde::Serialize;
use tidemark_engine::Group;
use tidemark_events::PastLoad;
use tidemark_events::{GroupName, Metric, Minute, Settings};
use tidemark_query::words::{counted, list};

use super::{Figures, Model, Run, Workload};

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
    pub cost: Range<f64>,
    pub minutes_over_threshold: Range<u32>,
    pub overloaded_minutes: Range<u32>,
    /// With the slow boot, for charts.
    #[serde(skip)]
    pub run: Run,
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
            cost: Range::between([quick.cost, slow.cost].map(cents)),
            minutes_over_threshold: range(|it| it.minutes_over_threshold),
            overloaded_minutes: range(|it| it.overloaded_minutes),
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
    pub saved: Outlook,
    pub proposed: Outlook,
    pub notes: Vec<String>,
}

impl Preview {
    pub fn of(group: &Group, proposed: Settings, past: &PastLoad) -> Self {
        let (saved, workload) = (Model::of(group), Workload::of_past(past, group));
        let proposed = Model {
            settings: proposed,
            ..saved.clone()
        };
        Self {
            group: group.name().clone(),
            from: past.from,
            minutes: past.servers.len(),
            currency: group
                .cloud
                .tariff
                .as_ref()
                .filter(|_| !saved.prices.is_empty())
                .map(|tariff| tariff.currency.clone()),
            notes: [
                vec![LEFT_OUT.into()],
                caveats(&[&saved, &proposed], past, &workload),
            ]
            .concat(),
            saved: Outlook::of(&saved, &workload),
            proposed: Outlook::of(&proposed, &workload),
        }
    }
}

/// What a reader must know before trusting figures that come from this past.
pub fn caveats(models: &[&Model], past: &PastLoad, workload: &Workload) -> Vec<String> {
    let mut notes = Vec::new();
    if past.servers.len() < 1440 {
        notes.push("Less than a day of load says little about a policy.".into());
    }
    let missing = workload.missing_minutes();
    if missing > 0 {
        let missing = counted(missing, "minute");
        notes.push(format!(
            "The history has gaps: {missing} without a CPU reading, which were left missing."
        ));
    }
    let saturated = past.saturated().count();
    if saturated > 0 {
        let minutes = counted(saturated, "minute");
        let consequence = match workload.understated_minutes {
            0 => "and is estimated from the requests".into(),
            unseen => format!(
                "and in {unseen} of them no requests show it, so sizes, costs and overloaded \
                 minutes are too low"
            ),
        };
        notes.push(format!(
            "The CPU was saturated for {minutes}. The true load was higher then, {consequence}."
        ));
    }
    let is_read =
        |model: &Model, metric: &Metric| *metric != Metric::Requests || model.counts_requests;
    let lacking = models.iter().flat_map(|it| {
        workload
            .lacks(&it.settings)
            .into_iter()
            .filter(|metric| is_read(it, metric))
    });
    let lacking = list(lacking.collect::<std::collections::BTreeSet<_>>(), "and");
    if !lacking.is_empty() {
        notes.push(format!(
            "The history has no {lacking}, so rules on that never fire here, and they hold up \
             every scale-in."
        ));
    }
    for note in models.iter().flat_map(|it| it.caveats()) {
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    if models.iter().any(|model| model.settings.auto.is_some()) {
        notes.push(
            "Here auto starts without history, and aims at two thirds of its limit for the first \
             12 hours."
                .into(),
        );
    }
    notes
}
