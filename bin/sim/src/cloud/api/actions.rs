//! Actions: the receipts for work that takes time. Their fate is settled when they begin.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::cloud::api::answer::{Answer, ApiError, text, wrapped};
use crate::cloud::api::query::Query;
use crate::cloud::faults::effects::Effects;
use crate::cloud::{Cloud, rfc3339};

/// Real action ids have 15 digits, which catches a client that keeps them in 32 bits.
const FIRST_ID: u64 = 600_000_000_000_001;
const KEPT_SECONDS: i64 = 30 * 86_400;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) struct Resource {
    id: u64,
    #[serde(rename = "type")]
    kind: &'static str,
}

impl Resource {
    pub fn server(id: u64) -> Self {
        Self { id, kind: "server" }
    }

    pub fn balancer(id: u64) -> Self {
        Self {
            id,
            kind: "load_balancer",
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Action {
    id: u64,
    command: &'static str,
    resource: Resource,
    started: i64,
    ends: i64,
    pub fails: bool,
}

impl Action {
    fn status(&self, now: i64) -> &'static str {
        match (now >= self.ends, self.fails) {
            (false, _) => "running",
            (true, false) => "success",
            (true, true) => "error",
        }
    }

    pub fn wire(&self, now: i64) -> Value {
        let over = now >= self.ends;
        let progress = if over {
            100
        } else {
            (now - self.started) * 100 / (self.ends - self.started)
        };
        let error = (over && self.fails)
            .then(|| json!({"code": "action_failed", "message": "Action failed"}));
        json!({
            "id": self.id, "command": self.command, "status": self.status(now),
            "progress": progress, "started": rfc3339(self.started),
            "finished": over.then(|| rfc3339(self.ends)), "resources": [self.resource],
            "error": error,
        })
    }
}

#[derive(Default)]
pub(crate) struct Actions {
    by_id: BTreeMap<u64, Action>,
    by_server: BTreeMap<u64, Vec<u64>>,
    begun: u64,
}

impl Cloud {
    pub(crate) fn begin(
        &mut self,
        command: &'static str,
        resource: Resource,
        ends: i64,
        effects: &Effects,
    ) -> Action {
        let actions = &mut self.actions;
        while let Some(oldest) = actions.by_id.first_entry()
            && oldest.get().ends < self.now - KEPT_SECONDS
        {
            oldest.remove();
        }
        let id = FIRST_ID + actions.begun;
        let fails = effects.fails_action(command);
        let action = Action {
            id,
            command,
            resource,
            started: self.now,
            ends,
            fails,
        };
        actions.begun += 1;
        actions.by_id.insert(id, action);
        actions
            .by_server
            .retain(|server, _| self.servers.contains_key(server));
        if resource.kind == "server" {
            actions.by_server.entry(resource.id).or_default().push(id);
        }
        action
    }

    pub(crate) fn get_action(&self, id: u64) -> Answer {
        Ok(match self.actions.by_id.get(&id) {
            Some(action) => wrapped(200, "action", action.wire(self.now)),
            // The real API does not answer in JSON here either.
            None => text(404, "404 page not found\n"),
        })
    }

    pub(crate) fn get_actions(&self, query: &Query) -> Answer {
        if query.get("id").is_none() {
            let message = "actions can only be listed by id";
            return Err(ApiError::new(410, "deprecated_api_endpoint", message));
        }
        let mut found = Vec::new();
        for id in query.all("id") {
            let id: u64 = id
                .parse()
                .map_err(|_| ApiError::invalid("id", "id must be a number"))?;
            found.extend(
                self.actions
                    .by_id
                    .get(&id)
                    .map(|action| action.wire(self.now)),
            );
        }
        Ok(wrapped(200, "actions", found))
    }

    pub(crate) fn list_server_actions(&self, server: u64, query: &Query) -> Answer {
        self.find_server(server)?;
        let ids = self.actions.by_server.get(&server).into_iter().flatten();
        let mut listed: Vec<_> = ids
            .filter_map(|id| self.actions.by_id.get(id))
            .filter(|action| query.admits("status", action.status(self.now)))
            .collect();
        if matches!(query.get("sort"), Some("id:desc" | "started:desc")) {
            listed.reverse();
        }
        query.page("actions", listed, |action| action.wire(self.now))
    }
}
