//! What can be ordered, and where. Server prices are Hetzner's net ones of June 2026, in every location.

use std::cell::OnceCell;
use std::time::Duration;

use serde_json::{Value, json, value::RawValue};

use super::{Labels, rfc3339};

pub(crate) const LONG_AGO: &str = "2020-01-01T00:00:00Z";
pub(crate) const NETWORK: (u64, &str) = (301, "backend");
pub(crate) const FIREWALL: (u64, &str) = (401, "web");
pub(crate) const SSH_KEY: (u64, &str) = (501, "deploy");
pub(crate) const PLACEMENT_GROUPS: [(u64, &str); 2] = [(601, "web"), (602, "web-2")];
const DEPRECATED_IMAGE: &str = "debian-11";
pub const IPV4_PRICE: Price = Price {
    hourly: 0.0008,
    monthly: 0.5,
};
pub(crate) const BALANCER_PRICE: Price = Price {
    hourly: 0.01,
    monthly: 6.24,
};
pub(crate) const INCLUDED_TRAFFIC: u64 = 20 << 40;
pub(crate) const LOCATIONS: [&str; 4] = ["fsn1", "nbg1", "hel1", "ash"];
const HOURS_AT_THE_MONTHLY_PRICE: f64 = 624.0;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Price {
    pub hourly: f64,
    pub monthly: f64,
}

impl Price {
    /// Hetzner states the hourly price with four decimals.
    pub(crate) fn of_month(monthly: f64) -> Self {
        let hourly = (monthly / HOURS_AT_THE_MONTHLY_PRICE * 1e4).round() / 1e4;
        Self { hourly, monthly }
    }

    /// For so many started hours of one month.
    pub fn of_hours(self, hours: f64) -> f64 {
        (hours * self.hourly).min(self.monthly)
    }
}

/// Whether a type can be had in a location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stock {
    Available,
    SoldOut,
    /// Listed as available, yet every order is refused.
    SoldOutUnlisted,
    /// Listed as sold out, yet it can be had.
    AvailableUnlisted,
    Retired,
}

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub description: String,
    pub labels: Labels,
    pub arm: bool,
    /// Servers made from it run, but their application never comes up.
    pub broken: bool,
    /// Their application stops working this long after it came up.
    pub fails_after: Option<Duration>,
    /// The least disk that it fits on, or `None` for one that fits on all.
    pub disk_gigabytes: Option<u32>,
}

pub(crate) struct ServerType {
    pub id: u64,
    pub name: &'static str,
    pub cores: u32,
    pub memory_gigabytes: u32,
    pub architecture: &'static str,
    pub price: Price,
    pub stock: [Stock; LOCATIONS.len()],
    pub wire: Box<RawValue>,
    /// As a terse list shows it for a server in each location.
    pub terse: [Box<RawValue>; LOCATIONS.len()],
}

pub(crate) struct Image {
    pub id: u64,
    /// Snapshots have none.
    pub name: Option<&'static str>,
    pub created: i64,
    pub contents: Snapshot,
    pub status: &'static str,
    pub wire: Box<RawValue>,
    pub terse: Box<RawValue>,
}

/// Servers refer to entries by index, so entries are never removed.
pub(crate) struct Catalogue {
    pub types: Vec<ServerType>,
    pub locations: [Box<RawValue>; LOCATIONS.len()],
    pub terse_locations: [Box<RawValue>; LOCATIONS.len()],
    /// Rendered when it is first asked for.
    pub pricing: OnceCell<Box<RawValue>>,
    pub images: Vec<Image>,
}

impl Catalogue {
    pub fn new() -> Self {
        let types = [
            (101, "cx23", 2, 4, "x86", 5.49),
            (102, "cx33", 4, 8, "x86", 8.49),
            (103, "cpx22", 2, 4, "x86", 19.49),
            (104, "cax11", 2, 4, "arm", 5.99),
            (105, "cx43", 8, 16, "x86", 15.99),
            (106, "cax21", 4, 8, "arm", 10.49),
            (107, "cpx32", 4, 8, "x86", 35.49),
            (108, "cpx42", 8, 16, "x86", 69.49),
            (109, "ccx13", 2, 8, "x86", 42.99),
        ];
        let types = types.map(
            |(id, name, cores, memory_gigabytes, architecture, monthly)| {
                let price = Price::of_month(monthly);
                let mut kind = ServerType {
                    id,
                    name,
                    cores,
                    memory_gigabytes,
                    architecture,
                    price,
                    stock: [Stock::Available; LOCATIONS.len()],
                    wire: Box::default(),
                    terse: Default::default(),
                };
                kind.render();
                kind
            },
        );
        let images = [
            (201, "debian-13", false),
            (202, "debian-13", true),
            (203, "ubuntu-24.04", false),
            (204, DEPRECATED_IMAGE, false),
        ];
        let images = images.map(|(id, name, arm)| {
            let contents = Snapshot {
                description: name.into(),
                arm,
                ..Snapshot::default()
            };
            Image::new(id, Some(name), 1_577_836_800, contents)
        });
        let locations = std::array::from_fn(|index| raw(&location(index)));
        Self {
            types: types.into(),
            locations,
            terse_locations: std::array::from_fn(|index| {
                raw(
                    &json!({"id": index + 1, "name": LOCATIONS[index], "network_zone": network_zone(index)}),
                )
            }),
            pricing: OnceCell::new(),
            images: images.into(),
        }
    }

    pub fn type_named(&self, name: &str) -> Option<usize> {
        self.types.iter().position(|kind| kind.name == name)
    }
}

impl ServerType {
    pub fn disk_gigabytes(&self) -> u32 {
        self.cores * 20
    }

    pub fn render(&mut self) {
        self.terse = LOCATIONS.map(|location| raw(&json!({
                "id": self.id, "name": self.name, "cores": self.cores, "architecture": self.architecture,
                "prices": [local_price(location, self.price)],
            })));
        let locations = self.stock.iter().enumerate().map(|(index, stock)| {
            let deprecation = (*stock == Stock::Retired)
                .then(|| json!({"announced": LONG_AGO, "unavailable_after": LONG_AGO}));
            json!({
                "id": index + 1, "name": LOCATIONS[index], "deprecation": deprecation,
                "available": matches!(stock, Stock::Available | Stock::SoldOutUnlisted),
                "recommended": index == 0,
            })
        });
        self.wire = raw(&json!({
            "id": self.id, "name": self.name, "description": self.name.to_uppercase(),
            "cores": self.cores, "memory": self.memory_gigabytes, "disk": self.disk_gigabytes(),
            "prices": prices(self.price), "storage_type": "local", "cpu_type": "shared",
            "category": "cost_optimized", "architecture": self.architecture, "deprecation": null,
            "locations": locations.collect::<Value>(),
        }));
    }
}

impl Image {
    pub fn new(id: u64, name: Option<&'static str>, created: i64, contents: Snapshot) -> Self {
        let (flavor, version) = name
            .and_then(|name| name.split_once('-'))
            .unwrap_or(("debian", ""));
        let mut image = Self {
            id,
            name,
            created,
            contents,
            status: "available",
            wire: Box::default(),
            terse: raw(&json!({"id": id})),
        };
        let deprecation = (name == Some(DEPRECATED_IMAGE))
            .then(|| json!({"announced": LONG_AGO, "unavailable_after": "2099-01-01T00:00:00Z"}));
        image.wire = raw(&json!({
            "id": id, "type": image.kind(), "status": "available", "name": name,
            "description": image.contents.description, "image_size": name.is_none().then_some(1.5),
            "disk_size": image.contents.disk_gigabytes.unwrap_or(5), "created": rfc3339(created), "created_from": null, "bound_to": null,
            "os_flavor": flavor,
            "os_version": name.map(|_| version), "rapid_deploy": name.is_some(),
            "protection": {"delete": false}, "deprecated": null,
            "deprecation": deprecation, "deleted": null,
            "labels": image.contents.labels, "architecture": image.architecture(),
        }));
        image
    }

    pub fn set_status(&mut self, status: &'static str) {
        let mut wire: Value = serde_json::from_str(self.wire.get()).unwrap_or_default();
        wire["status"] = status.into();
        (self.status, self.wire) = (status, raw(&wire));
    }

    pub fn kind(&self) -> &'static str {
        if self.name.is_some() {
            "system"
        } else {
            "snapshot"
        }
    }

    pub fn architecture(&self) -> &'static str {
        if self.contents.arm { "arm" } else { "x86" }
    }
}

pub(crate) fn location_named(name: &str) -> Option<usize> {
    LOCATIONS.iter().position(|location| *location == name)
}

pub(crate) fn network_zone(location: usize) -> &'static str {
    if LOCATIONS[location] == "ash" {
        "us-east"
    } else {
        "eu-central"
    }
}

pub(crate) fn location(index: usize) -> Value {
    let (city, country, latitude, longitude) = [
        ("Falkenstein", "DE", 50.5, 12.4),
        ("Nuremberg", "DE", 49.5, 11.1),
        ("Helsinki", "FI", 60.2, 24.9),
        ("Ashburn, VA", "US", 39.0, -77.5),
    ][index];
    json!({
        "id": index + 1, "name": LOCATIONS[index], "description": city, "country": country,
        "city": city, "latitude": latitude, "longitude": longitude, "network_zone": network_zone(index),
    })
}

pub(crate) fn amount(net: f64) -> Value {
    json!({"net": format!("{net:.10}"), "gross": format!("{:.16}", net * 1.19)})
}

pub(crate) fn local_price(location: &str, price: Price) -> Value {
    json!({
        "location": location, "price_hourly": amount(price.hourly),
        "price_monthly": amount(price.monthly),
    })
}

pub(crate) fn prices(price: Price) -> Value {
    let with_traffic = |location| {
        let mut price = local_price(location, price);
        price["included_traffic"] = INCLUDED_TRAFFIC.into();
        price["price_per_tb_traffic"] = amount(1.0);
        price
    };
    LOCATIONS.into_iter().map(with_traffic).collect()
}

pub(crate) fn balancer_type(max_targets: usize) -> Value {
    json!({
        "id": 1, "name": "lb11", "description": "LB11", "max_connections": 10000,
        "max_services": 5, "max_targets": max_targets, "max_assigned_certificates": 10,
        "deprecation": null, "prices": prices(BALANCER_PRICE),
    })
}

/// Renders once what would otherwise be rendered for every call.
pub(crate) fn raw(value: &Value) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).unwrap_or_default()
}
