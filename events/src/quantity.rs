use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

/// A number of servers, or a percentage of a group's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Servers(u32),
    Percent(u32),
}

impl Quantity {
    pub const ONE: Self = Self::Servers(1);
    pub const VALID: &str =
        "a whole number from 1 to 100000, or a percentage from \"1%\" to \"1000%\"";

    /// Reads `3` or `25%`.
    pub fn parse(text: &str) -> Option<Self> {
        let (digits, most, quantity): (_, _, fn(u32) -> Self) = match text.trim().strip_suffix('%')
        {
            Some(digits) => (digits, 1000, Self::Percent),
            None => (text, 100_000, Self::Servers),
        };
        let number: f64 = digits.trim().parse().ok()?;
        let is_valid = number.fract() == 0.0 && (1.0..=f64::from(most)).contains(&number);
        is_valid.then(|| quantity(number as u32))
    }

    pub fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }

    /// The number of servers for a group of `size`. A percentage is rounded up, and is at least 1.
    pub fn of(self, size: u32) -> u32 {
        match self {
            Self::Servers(servers) => servers,
            Self::Percent(percent) => size.saturating_mul(percent).div_ceil(100).max(1),
        }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Servers(servers) => servers.fmt(f),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// The log stores a percentage as a negative number, so that format 1's counts read as they are.
impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Servers(servers) => i64::from(servers).serialize(to),
            Self::Percent(_) if to.is_human_readable() => self.to_string().serialize(to),
            Self::Percent(percent) => (-i64::from(percent)).serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let quantity = if from.is_human_readable() {
            Self::from_json(&Value::deserialize(from)?)
        } else {
            let stored = i64::deserialize(from)?;
            let quantity = if stored < 0 {
                Self::Percent
            } else {
                Self::Servers
            };
            u32::try_from(stored.unsigned_abs()).ok().map(quantity)
        };
        quantity.ok_or_else(|| de::Error::custom(format!("not {}", Self::VALID)))
    }
}

#[cfg(test)]
mod tests {
    use super::Quantity;

    #[test]
    fn a_share_is_rounded_up_and_is_at_least_one() {
        let quarter = Quantity::parse(" 25 %").unwrap();
        assert_eq!(
            [0, 1, 4, 5, 40].map(|size| quarter.of(size)),
            [1, 1, 1, 2, 10]
        );
    }

    #[test]
    fn nothing_and_fractions_are_refused() {
        for text in ["0", "0%", "-5%", "1.5", "%", "1001%", "NaN", "half"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
