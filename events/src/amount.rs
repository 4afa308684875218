use std::fmt;

use crate::two_forms;

/// A reading or a threshold, in thousandths. A missing reading is `None`, never an `Amount`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amount(pub u64);

impl Amount {
    /// Far above any real reading, and low enough that sums cannot overflow.
    pub const LARGEST: f64 = 1e15;

    pub const fn whole(units: u64) -> Self {
        Self(units * 1000)
    }

    /// `None` for what cannot be a reading: negative, not finite, or absurdly large.
    pub fn from_f64(value: f64) -> Option<Self> {
        (0.0..=Self::LARGEST)
            .contains(&value)
            .then(|| Self((value * 1000.0).round() as u64))
    }

    pub fn to_f64(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    /// `percent` hundredths of this amount, rounded down.
    pub fn percent(self, percent: u32) -> Self {
        let share = u128::from(self.0) * u128::from(percent) / 100;
        Self(u64::try_from(share).unwrap_or(u64::MAX))
    }

    fn to_json(self) -> serde_json::Value {
        if self.0.is_multiple_of(1000) {
            (self.0 / 1000).into()
        } else {
            self.to_f64().into()
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_f64().fmt(f)
    }
}

two_forms!(
    Amount,
    u64,
    f64,
    |amount: &Amount| amount.to_json(),
    Amount::from_f64,
    "not a number from 0 up"
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_finite_values_from_zero_up_are_readings() {
        assert_eq!(Amount::from_f64(0.0), Some(Amount(0)));
        assert_eq!(Amount::from_f64(56.1), Some(Amount(56_100)));
        for value in [f64::NAN, f64::INFINITY, -0.001, 1e300] {
            assert_eq!(Amount::from_f64(value), None);
        }
    }
}
