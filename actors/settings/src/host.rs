//! The keys that name something of the daemon's host, or another host. Whoever could set one freely
//! could have any file sent to a new server, or have the daemon call any address.

use std::collections::BTreeSet;

use serde_json::Value;
use tidemark_events::{Keys, Problem};

use super::{is_valid_name, plain_address, table};

const FILE_KEYS: [&str; 2] = ["user_data_file", "user_data_template"];

/// The files and addresses that the configuration file names.
#[derive(Clone, Debug, Default)]
pub struct HostNames(BTreeSet<String>);

impl HostNames {
    pub fn add_group(&mut self, keys: &Keys) {
        self.0.extend(named_by(keys).into_iter().map(|it| it.1));
    }

    pub fn add_address(&mut self, address: &str) {
        self.0.insert(address.into());
    }

    /// The error says why the daemon will not use this file or address.
    pub fn allow(&self, name: &str) -> Result<(), String> {
        if self.0.contains(name) {
            return Ok(());
        }
        Err(format!(
            "the configuration file does not name {name}, and only that file can name a file or a \
             host for the daemon to use; write the key there, and run `tidemark reload`"
        ))
    }

    /// The keys that name something else.
    pub fn problems(&self, keys: &Keys) -> Vec<Problem> {
        let problem =
            |(key, name): (String, String)| Some(Problem::new(key, self.allow(&name).err()?));
        named_by(keys).into_iter().filter_map(problem).collect()
    }
}

/// Each dotted key, with the file or address that it names.
fn named_by(keys: &Keys) -> Vec<(String, String)> {
    let table_at = |key| keys.0.get(key).unwrap_or(&Value::Null);
    let mut named = Vec::new();
    for key in FILE_KEYS {
        let file = table::text(&table_at("template")[key]);
        named.extend(file.map(|file| (format!("template.{key}"), file)));
    }
    let metrics = table_at("metrics").as_object().into_iter().flatten();
    let metrics = metrics.map(|(name, source)| (format!("metrics.{name}"), source));
    for (key, source) in metrics.chain([("busy".into(), table_at("busy"))]) {
        let text = source["prometheus"].as_str();
        let address = text.filter(|it| !is_valid_name(it)).and_then(plain_address);
        named.extend(address.map(|address| (format!("{key}.prometheus"), address)));
    }
    named
}
