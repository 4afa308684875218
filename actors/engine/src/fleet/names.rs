//! Hetzner has no idempotency key, so a name that is never used twice serves as one.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tidemark_events::ServerName;

use crate::server::{Servers, drill};

const ABANDONED_KEPT: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Names {
    /// The number that ends the newest server's name.
    last_number: u64,
    /// Abandoned names. A create whose answer was lost may still produce a server with such a name.
    abandoned: VecDeque<ServerName>,
}

impl Names {
    pub fn fresh(&self, servers: &Servers) -> impl Iterator<Item = ServerName> {
        self.unused(servers, prefix(servers))
    }

    pub fn for_a_drill(&self, servers: &Servers) -> Option<ServerName> {
        let prefix = format!("{}-{}", prefix(servers), drill::IN_ITS_NAME);
        self.unused(servers, prefix).next()
    }

    fn unused(&self, servers: &Servers, prefix: String) -> impl Iterator<Item = ServerName> {
        let numbers = self.last_number + 1..u64::MAX;
        let names = numbers.map(move |it| ServerName::from(format!("{prefix}-{it}").as_str()));
        names.filter(|name| servers.members.iter().all(|member| member.name != *name))
    }

    pub fn is_abandoned(&self, name: &ServerName) -> bool {
        self.abandoned.contains(name)
    }

    /// Adopted servers count too: a restored log must not use their names again.
    pub(super) fn note_in_use(&mut self, name: &ServerName) {
        let number = name
            .rsplit('-')
            .next()
            .and_then(|it| it.parse::<u32>().ok());
        self.last_number = self.last_number.max(number.map_or(0, u64::from));
        self.abandoned.retain(|it| it != name);
    }

    pub(super) fn abandon(&mut self, name: &ServerName) {
        self.abandoned.push_front(name.clone());
        self.abandoned.truncate(ABANDONED_KEPT);
    }
}

fn prefix(servers: &Servers) -> String {
    let owner = &servers.setup.owner;
    let stem = owner.group.to_lowercase().replace(['_', '.'], "-");
    let log = owner.log.get(..4).unwrap_or(&owner.log);
    format!("{stem}-{log}")
}
