//! What a reader must know before trusting figures that come from a group's past.

use std::collections::BTreeSet;

use tidemark_events::{Metric, PastLoad};
use tidemark_query::words::{counted, list};

use crate::{Model, Workload};

#[derive(Default)]
pub struct Caveats {
    /// Those of the notes that void or weaken a figure.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

impl Caveats {
    pub fn of(models: &[&Model], past: &PastLoad, workload: &Workload) -> Self {
        let mut caveats = Self::default();
        if past.servers.len() < 1440 {
            caveats.warn("Less than a day of load says little about a policy.".into());
        }
        let missing = workload.missing_minutes();
        if missing > 0 {
            let missing = counted(missing, "minute");
            let reading = match models.first().and_then(|it| it.settings.queue.as_ref()) {
                Some(queue) => format!("reading of {}", queue.metric),
                None => "CPU reading".into(),
            };
            caveats.note(format!(
                "The history has gaps: {missing} without a {reading}, which were left missing."
            ));
        }
        caveats.of_saturation(past, workload);
        caveats.of_lacking_metrics(models, workload);
        for note in models.iter().flat_map(|it| it.caveats()) {
            caveats.note(note);
        }
        // The last is the one that is asked about.
        for warning in models.last().iter().flat_map(|it| &it.prices.warnings) {
            caveats.warn(warning.clone());
        }
        if models.iter().any(|model| model.settings.auto.is_some()) {
            caveats.note("Here auto starts without history, and aims at two thirds of its limit for the first 12 hours.".into());
        }
        caveats
    }

    pub fn note(&mut self, text: String) {
        if !self.notes.contains(&text) {
            self.notes.push(text);
        }
    }

    pub fn warn(&mut self, text: String) {
        self.warnings.push(text.clone());
        self.note(text);
    }

    /// Of the changed keys that the model leaves out.
    pub fn warn_of_unseen(&mut self, keys: &[String]) {
        if !keys.is_empty() {
            let keys = list(keys, "and");
            self.warn(format!("The simulation cannot see the change of {keys}, so the figures leave out what it would do."));
        }
    }

    fn of_saturation(&mut self, past: &PastLoad, workload: &Workload) {
        let saturated = past.saturated().count();
        let fact = format!(
            "The CPU was saturated for {}. The true load was higher then",
            counted(saturated, "minute")
        );
        match workload.understated_minutes {
            0 if saturated == 0 => {}
            0 => self.warn(format!("{fact}, and is estimated from the requests.")),
            unseen => self.warn(format!(
                "{fact}, and for {unseen} of those minutes it cannot be estimated from requests, so sizes, costs and overloaded minutes are too low."
            )),
        }
    }

    fn of_lacking_metrics(&mut self, models: &[&Model], workload: &Workload) {
        let mut lacking = BTreeSet::new();
        for model in models {
            let is_read = |metric: &Metric| *metric != Metric::Requests || model.counts_requests;
            lacking.extend(workload.lacks(&model.settings).into_iter().filter(is_read));
        }
        if !lacking.is_empty() {
            let lacking = list(lacking, "and");
            self.warn(format!("The history has no {lacking}, so those rules never fire in the simulation, and block every scale-in."));
        }
    }
}
