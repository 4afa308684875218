//! `[store]`: the log in PostgreSQL.

use std::path::Path;
use std::time::Duration;

use secrecy::ExposeSecret;
use tidemark_actors::Secret;
use tidemark_events::{Problem, Span};
use tidemark_settings::{Table, plain_address};
use tidemark_store::Database;

use super::secret;

const EXAMPLE: &str = "{ postgres_url_env = \"DATABASE_URL\" }";
const USUAL_LEASE: Span = Span(15);

#[derive(PartialEq)]
pub struct SharedLog {
    url: Secret,
    pub lease: Duration,
    pub advertise: Option<String>,
}

pub(super) fn read(root: &Table<'_>, folder: &Path) -> Option<SharedLog> {
    let fields = root.quiet_table("store", EXAMPLE)?;
    if !fields.has("postgres_url_file") {
        fields.require(&["postgres_url_env"], EXAMPLE);
    }
    let url = secret(&fields, "postgres_url_env", "postgres_url_file", folder);
    let lease = fields
        .span("lease", Span(1)..=Span::minutes(10))
        .unwrap_or(USUAL_LEASE);
    let advertise = fields.get_quietly(
        "advertise",
        "this daemon's address, such as \"http://10.0.0.2:7117\"",
        plain_address,
    );
    Some(SharedLog {
        url: url?,
        lease: Duration::from_secs(lease.0.into()),
        advertise,
    })
}

impl SharedLog {
    pub(super) fn variable(&self) -> Option<String> {
        self.url.variable()
    }

    pub(super) fn database(&self) -> Result<Database, Problem> {
        let key = if self.variable().is_some() {
            "store.postgres_url_env"
        } else {
            "store.postgres_url_file"
        };
        let url = self.url.read().map_err(|why| Problem::new(key, why))?;
        Database::from_url(url.expose_secret())
            .map_err(|why| Problem::new(key, format!("what it holds {why}")))
    }
}
