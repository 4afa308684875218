//! The server that `.ci/postgres.sh` starts, for the tests that are ignored without one.

use std::path::PathBuf;
use std::process::Command;

use crate::stage::{Stage, finish};

pub const PASSWORD: &str = "password-for-tests";
pub const LEASE_SECONDS: u64 = 2;

pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; see .ci/steps/postgres.sh"))
}

pub fn server() -> String {
    variable("TEST_POSTGRES_URL")
}

pub fn file(name: &str) -> PathBuf {
    PathBuf::from(variable("TEST_POSTGRES_FOLDER")).join(name)
}

/// `start` or `stop`.
pub fn control(verb: &str) {
    assert!(
        Command::new(file("control"))
            .arg(verb)
            .status()
            .unwrap()
            .success()
    );
}

pub fn execute(url: &str, statement: &str) {
    finish(Command::new("psql").args([url, "--quiet", "--command", statement])).ok();
}

/// Returns its URL.
pub fn new_database() -> String {
    let name = format!("test_{}", fastrand::u64(..));
    execute(
        &format!("{}/postgres", server()),
        &format!("CREATE DATABASE {name}"),
    );
    format!("{}/{name}", server())
}

pub fn store_table() -> String {
    format!("\n[store]\npostgres_url_env = 'DATABASE_URL'\nlease = '{LEASE_SECONDS}s'\n")
}

impl Stage {
    /// Adds `[store]` to the file, with a new database. Returns its URL.
    pub fn share_the_log(&mut self) -> String {
        let url = new_database();
        self.variables.push(("DATABASE_URL", url.clone()));
        self.write(
            "tidemark.toml",
            &(self.read("tidemark.toml") + &store_table()),
        );
        url
    }
}
