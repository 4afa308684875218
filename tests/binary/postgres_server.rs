//! A PostgreSQL of one test's own, to be given other certificates, a standby or a replica.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::postgres::variable;
use crate::stage::finish;

/// Stopped when dropped.
pub struct Server {
    folder: TempDir,
    pub port: u16,
}

impl Server {
    pub fn start() -> Self {
        Self::made_by("initdb --no-sync --username postgres --auth trust data")
    }

    pub fn replica(&self) -> Self {
        Self::made_by(&format!(
            "pg_basebackup --no-sync --checkpoint fast --write-recovery-conf --pgdata data --dbname {}",
            self.url()
        ))
    }

    fn made_by(command: &str) -> Self {
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
        let server = Self {
            folder: TempDir::new().unwrap(),
            port: free.unwrap().port(),
        };
        if is_root() {
            finish(Command::new("chown").arg("postgres").arg(server.path(""))).ok();
        }
        server.shell(command);
        server.configure(&format!(
            "listen_addresses = '127.0.0.1'\nport = {}\nunix_socket_directories = ''\nfsync = off",
            server.port
        ));
        server.control("start");
        server
    }

    /// In its folder, as its owner, with PostgreSQL's tools at hand.
    fn command(&self, script: &str) -> Command {
        let mut command = Command::new(if is_root() { "runuser" } else { "env" });
        if is_root() {
            command.args(["--user", "postgres", "--"]);
        }
        let script = format!("PATH={}:$PATH\n{script}", variable("TEST_POSTGRES_TOOLS"));
        command.args(["sh", "-ec", &script]);
        command.current_dir(self.folder.path());
        command
    }

    pub fn shell(&self, script: &str) {
        finish(&mut self.command(script)).ok();
    }

    pub fn control(&self, verb: &str) {
        self.shell(&format!("pg_ctl --wait --pgdata data --log log {verb}"));
    }

    /// Counts from the next start or reload.
    pub fn configure(&self, lines: &str) {
        self.shell(&format!("cat >>data/postgresql.conf <<'END'\n{lines}\nEND"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    pub fn number(&self, query: &str) -> u64 {
        let answer = finish(Command::new("psql").args([&self.url(), "-XAtc", query]));
        answer.ok().trim().parse().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let stop = "pg_ctl --wait --pgdata data --mode immediate stop";
        let _ = self.command(stop).output();
    }
}

/// PostgreSQL refuses to run as root.
fn is_root() -> bool {
    finish(Command::new("id").arg("-u")).ok().trim() == "0"
}
