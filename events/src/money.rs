use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

/// An exact sum in the account's currency, net of tax.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Money(#[serde(with = "rust_decimal::serde::str")] Decimal);

impl Money {
    pub fn parse(text: &str) -> Option<Self> {
        let sum: Decimal = text.parse().ok()?;
        (!sum.is_sign_negative()).then(|| Self(sum.normalize()))
    }

    pub fn times(self, count: u32) -> Self {
        Self(self.0.saturating_mul(count.into()))
    }

    /// `numerator / denominator` of this sum.
    pub fn share(self, numerator: u64, denominator: u64) -> Self {
        let product = self.0.saturating_mul(numerator.into());
        Self(product.checked_div(denominator.into()).unwrap_or_default())
    }

    /// For charts and gauges only. Sums are never computed in floats.
    pub fn to_f64(self) -> f64 {
        self.0.try_into().unwrap_or(f64::MAX)
    }

    /// Shows every decimal, as an hourly price needs.
    pub fn exact(self) -> impl fmt::Display {
        self.0.normalize()
    }

    pub fn whole(units: u32) -> Self {
        Self(units.into())
    }

    /// Whether this sum is at least a tenth above `other`. Closer sums count as the same price.
    pub fn is_clearly_above(self, other: Self) -> bool {
        self > other && self.times(10) >= other.times(11)
    }

    /// Zero if `other` is larger.
    pub fn minus(self, other: Self) -> Self {
        Self(
            self.0
                .saturating_sub(other.0)
                .max(Decimal::ZERO)
                .normalize(),
        )
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0).normalize())
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2}", self.0.round_dp(2))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Price {
    pub hourly: Money,
    pub monthly: Money,
}

/// Hetzner's price list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tariff {
    pub currency: String,
    /// A primary IPv4 address, by location.
    pub ipv4: BTreeMap<String, Price>,
    /// Prices for servers that do not exist yet. Empty in events of release 0.2 and earlier.
    #[serde(default)]
    pub server_types: Arc<[ListedType]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedType {
    pub id: u64,
    pub name: String,
    /// By location.
    pub prices: BTreeMap<String, Price>,
}

impl Tariff {
    pub fn price_of(&self, server_type: &str, location: &str) -> Option<Price> {
        self.server_type(server_type)?.prices.get(location).copied()
    }

    pub fn server_type(&self, name_or_id: &str) -> Option<&ListedType> {
        let mut types = self.server_types.iter();
        types.find(|it| it.name == name_or_id || name_or_id.parse() == Ok(it.id))
    }
}
