//! The read-only routes: types, images, prices, and what a server can be joined to.

use serde_json::{Value, json};

use crate::cloud::api::answer::{Answer, ApiError, wrapped};
use crate::cloud::api::query::Query;
use crate::cloud::catalogue::{
    BALANCER_PRICE, IPV4_PRICE, LOCATIONS, LONG_AGO, NETWORK, PLACEMENT_GROUPS, Price, SSH_KEY,
    amount, local_price, location, prices, raw,
};
use crate::cloud::server::Server;
use crate::cloud::{Cloud, Labels, Stock};

impl Cloud {
    pub(crate) fn read_catalogue(
        &self,
        collection: &str,
        id: Option<u64>,
        query: &Query,
    ) -> Answer {
        let singular = collection.trim_end_matches('s');
        let mut entries = match collection {
            "images" => return self.read_images(id, query),
            "server_types" => return self.read_types(id, query),
            "locations" => (0..LOCATIONS.len()).map(location).collect(),
            "networks" => vec![self.network()],
            "firewalls" => self.firewall_ids().map(|id| self.firewall(id)).collect(),
            "placement_groups" => (0..PLACEMENT_GROUPS.len())
                .map(|it| self.placement_group(it))
                .collect(),
            _ => vec![ssh_key()],
        };
        if let Some(id) = id {
            let entry = entries.iter().find(|entry| entry["id"] == id);
            return Ok(wrapped(
                200,
                singular,
                entry.ok_or_else(|| ApiError::not_found(singular))?,
            ));
        }
        let selected = query.selector()?.matches(&Labels::new());
        entries
            .retain(|entry| selected && query.admits("name", entry["name"].as_str().unwrap_or("")));
        query.page(collection, entries, |entry| entry)
    }

    fn read_types(&self, id: Option<u64>, query: &Query) -> Answer {
        let mut types = self.catalogue.types.iter();
        if let Some(id) = id {
            let kind = types.find(|kind| kind.id == id);
            let kind = kind.ok_or_else(|| ApiError::not_found("server type"))?;
            return Ok(wrapped(200, "server_type", &kind.wire));
        }
        let listed = types.filter(|kind| {
            kind.stock != [Stock::Retired; LOCATIONS.len()] && query.admits("name", kind.name)
        });
        query.page("server_types", listed.collect(), |kind| &kind.wire)
    }

    fn read_images(&self, id: Option<u64>, query: &Query) -> Answer {
        let mut images = self.catalogue.images.iter();
        if let Some(id) = id {
            let image = images.find(|image| image.id == id);
            let image = image.ok_or_else(|| ApiError::not_found("image"))?;
            return Ok(wrapped(200, "image", &image.wire));
        }
        let selector = query.selector()?;
        let mut listed: Vec<_> = images
            .filter(|image| {
                query.admits("name", image.name.unwrap_or(""))
                    && query.admits("type", image.kind())
                    && query.admits("status", image.status)
                    && query.admits("architecture", image.architecture())
                    && selector.matches(&image.contents.labels)
            })
            .collect();
        query.sort(&mut listed, |image| {
            (image.id, image.name.unwrap_or(""), image.created)
        })?;
        query.page("images", listed, |image| &image.wire)
    }

    pub(crate) fn pricing(&self) -> Answer {
        let pricing = self
            .catalogue
            .pricing
            .get_or_init(|| raw(&self.price_list()));
        Ok(wrapped(200, "pricing", pricing))
    }

    fn price_list(&self) -> Value {
        let addresses = |kind: &str, price: Price| {
            let prices = LOCATIONS.map(|location| local_price(location, price));
            json!({"type": kind, "prices": prices})
        };
        let types =
            self.catalogue.types.iter().map(
                |kind| json!({"id": kind.id, "name": kind.name, "prices": prices(kind.price)}),
            );
        json!({
            "currency": self.scenario.currency, "vat_rate": "19.00",
            "primary_ips": [addresses("ipv4", IPV4_PRICE), addresses("ipv6", Price::of_month(0.0))],
            "floating_ips": [], "floating_ip": {"price_monthly": amount(3.0)},
            "image": {"price_per_gb_month": amount(0.01)},
            "volume": {"price_per_gb_month": amount(0.05)},
            "server_backup": {"percentage": "20.00"},
            "server_types": types.collect::<Value>(),
            "load_balancer_types": [{"id": 1, "name": "lb11", "prices": prices(BALANCER_PRICE)}],
        })
    }

    pub(crate) fn server_ids(&self, wanted: impl Fn(&Server) -> bool) -> Vec<u64> {
        self.servers
            .values()
            .filter(|server| wanted(server))
            .map(|server| server.id)
            .collect()
    }

    fn network(&self) -> Value {
        json!({
            "id": NETWORK.0, "name": NETWORK.1, "ip_range": "127.2.0.0/16",
            "subnets": [{
                "type": "cloud", "ip_range": "127.2.0.0/16", "network_zone": "eu-central",
                "gateway": "127.2.255.1", "vswitch_id": null,
            }],
            "routes": [], "servers": self.server_ids(|server| server.in_network),
            "load_balancers": self.balancers.keys().collect::<Vec<_>>(),
            "protection": {"delete": false}, "labels": {}, "created": LONG_AGO,
            "expose_routes_to_vswitch": false,
        })
    }

    pub(crate) fn placement_group(&self, index: usize) -> Value {
        json!({
            "id": PLACEMENT_GROUPS[index].0, "name": PLACEMENT_GROUPS[index].1, "labels": {}, "type": "spread",
            "created": LONG_AGO, "servers": self.server_ids(|server| server.placement_group == Some(index)),
        })
    }
}

fn ssh_key() -> Value {
    json!({
        "id": SSH_KEY.0, "name": SSH_KEY.1, "labels": {}, "created": LONG_AGO,
        "fingerprint": "00:11:22:33:44:55:66:77:88:99:aa:bb:cc:dd:ee:ff",
        "public_key": "ssh-ed25519 AAAA simulated",
    })
}
