//! Predicts the highest load in the first minutes that a server created now would serve.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tidemark_events::Minute;

use super::mean::approach;
use super::plans::Outlook;
use super::recent::{LONGEST_GAP_MINUTES, Recent};
use super::regression::{Inputs, Regression};
use super::week::{HORIZON_MINUTES, Week};

/// The noise is the average of the mean errors over these three spans.
const NOISE_MINUTES: [u32; 3] = [8, 64, 720];
/// One wild reading may count as this many times the noise, and no more.
const WILDEST: f64 = 20.0;
/// Where the inputs from earlier hours and days begin and end.
const RECURRING: std::ops::Range<usize> = 5..8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Predictor {
    pub recent: Recent,
    week: Week,
    regression: Regression,
    mean_errors: [f64; 3],
    /// The predictions that have not been judged yet, oldest first.
    pending: VecDeque<Prediction>,
    pub judged: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Prediction {
    /// The first minute of the prediction's horizon.
    from: Minute,
    inputs: Inputs,
    pub outlook: Outlook,
    /// The part of the forecast that comes from earlier hours and days, and how many days.
    pub recurring: f64,
    pub days: u32,
}

impl Predictor {
    /// `recent` may be ahead of what has been learnt.
    pub fn predict(&self, recent: &Recent, now: Minute, lead: u32) -> Prediction {
        let (level, rises) = (recent.level, self.week.rises(now, lead));
        // The last two inputs are scaled to match the others, since the ridge treats all alike.
        let inputs = [
            recent.load() - level,
            recent.two_minute_mean - level,
            recent.hourly_mean - level,
            recent.highest_of(5) - level,
            recent.highest_of(15) - level,
            rises.hourly,
            rises.daily,
            rises.weekly,
            level / 20.0,
            0.1,
        ];
        let effects: Inputs = std::array::from_fn(|it| inputs[it] * self.regression.weights[it]);
        let outlook = Outlook {
            load: recent.load(),
            expected: (recent.load() + effects.iter().sum::<f64>()).max(0.0),
            noise: self.mean_errors.iter().sum::<f64>() / 3.0 + 0.01,
            hourly_mean: recent.hourly_mean,
            peak: recent.peak,
        };
        Prediction {
            from: now + lead,
            inputs,
            outlook,
            recurring: effects[RECURRING].iter().sum(),
            days: rises.days,
        }
    }

    /// What was known when the servers of this minute had to be asked for.
    pub fn outlook_for(&self, minute: Minute) -> Option<&Outlook> {
        let latest = self.pending.iter().rfind(|it| it.from <= minute)?;
        (minute <= latest.from + LONGEST_GAP_MINUTES).then_some(&latest.outlook)
    }

    pub fn learn(&mut self, minute: Minute, load: f64, lead: u32) {
        self.recent.follow(minute, load);
        self.week.note(minute, load, self.recent.level);
        while let Some(oldest) = self.pending.front().copied()
            && oldest.from + HORIZON_MINUTES - 1 <= minute
        {
            self.pending.pop_front();
            if minute <= oldest.from + HORIZON_MINUTES {
                self.judge(&oldest);
            }
        }
        self.pending
            .push_back(self.predict(&self.recent, minute, lead));
    }

    pub fn shift(&mut self, minutes: i64) {
        let horizons = self.pending.iter_mut().map(|it| &mut it.from);
        for minute in horizons.chain(&mut self.recent.newest) {
            minute.0 += minutes;
        }
        self.week.shift(minutes);
    }

    fn judge(&mut self, prediction: &Prediction) {
        let Outlook {
            load,
            expected,
            noise,
            ..
        } = prediction.outlook;
        let largest = WILDEST * noise + (1.0 + expected) / 10.0;
        let highest = self.recent.highest_of(HORIZON_MINUTES as usize);
        let error = (highest - expected).clamp(-largest, largest);
        // A noisy minute gets less weight in the regression.
        self.regression.learn(
            &prediction.inputs,
            expected + error - load,
            1.0 / (noise + 0.05),
        );
        self.judged = self.judged.saturating_add(1);
        for (mean, minutes) in self.mean_errors.iter_mut().zip(NOISE_MINUTES) {
            approach(mean, error.abs(), minutes.min(self.judged));
        }
    }
}
