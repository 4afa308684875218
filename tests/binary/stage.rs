//! A folder with a configuration, a simulated cloud in one process, and the daemon in another.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use reqwest::blocking::Client;
use serde_json::Value;
use tempfile::TempDir;

pub const TOKEN: &str = "hetzner0token0that0must0stay0secret0aaaaaaaaaaaaaaaaaaaaaaaaaaaa";
pub const ADMIN_TOKEN: &str = "admin-token-for-tests";
pub const READ_TOKEN: &str = "read-token-for-tests";
pub const WEBHOOK_SECRET: &str = "signing-key-for-tests";
pub const LIVE: &str = "mode = \"live\"\ntemplate = { image = \"debian-13\" }\n";
pub const THIS_BUILD: &str = env!("CARGO_BIN_EXE_tidemark");
const CLOCK_SPEED: i32 = 120;
const PATIENCE: Duration = Duration::from_secs(90);

/// Killed when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn refused(self, code: i32, words: &str) {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.err);
        assert!(self.err.contains(words), "no {words:?} in: {}", self.err);
    }
}

pub struct Stage {
    pub folder: TempDir,
    pub endpoint: String,
    /// This build, unless a test puts an earlier release in its place.
    pub program: PathBuf,
    /// Set for every command, over the usual ones.
    pub variables: Vec<(&'static str, String)>,
    /// For the daemon, as both the soft and the hard limit.
    pub most_descriptors: Option<u32>,
    clock: Vec<String>,
    daemon: Option<Process>,
    _cloud: Option<Process>,
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn time(value: &Value) -> DateTime<Utc> {
    value.as_str().unwrap().parse().unwrap()
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

/// For the ignored tests that run an earlier release, whose path is in `variable`.
pub fn released_binary(variable: &str) -> PathBuf {
    let path = std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; see tests/fixtures/README.md"));
    std::fs::canonicalize(path).unwrap()
}

pub fn client() -> Client {
    Client::builder()
        .no_proxy()
        .tls_built_in_root_certs(false)
        .build()
        .unwrap()
}

impl Stage {
    /// Nothing listens at its endpoint.
    pub fn empty() -> Self {
        let clock = [
            "--clock-speed",
            &CLOCK_SPEED.to_string(),
            "--clock-origin",
            &Utc::now().to_rfc3339(),
        ]
        .map(str::to_owned)
        .to_vec();
        Self {
            folder: TempDir::new().unwrap(),
            endpoint: "http://127.0.0.1:1/v1".into(),
            program: THIS_BUILD.into(),
            variables: Vec::new(),
            most_descriptors: None,
            clock,
            daemon: None,
            _cloud: None,
        }
    }

    /// Another host, with the same cloud, clock, variables and file.
    pub fn second_host(&self) -> Self {
        let host = Self {
            endpoint: self.endpoint.clone(),
            variables: self.variables.clone(),
            clock: self.clock.clone(),
            ..Self::empty()
        };
        host.write("tidemark.toml", &self.read("tidemark.toml"));
        host
    }

    /// Counts for a cloud and a daemon that are started afterwards.
    pub fn at_speed(mut self, speed: u32) -> Self {
        self.clock[1] = speed.to_string();
        self
    }

    pub fn in_real_time(self) -> Self {
        Self {
            clock: Vec::new(),
            ..self
        }
    }

    /// Counts from the daemon's next start. A cloud that runs keeps its time.
    pub fn move_host_clock(&mut self, ahead: TimeDelta) {
        let origin = self.clock.last_mut().unwrap();
        let moved = origin.parse::<DateTime<Utc>>().unwrap() - ahead / (CLOCK_SPEED - 1);
        *origin = moved.to_rfc3339();
    }

    pub fn with_cloud(flags: &[&str]) -> Self {
        let mut stage = Self::empty();
        stage.start_cloud(flags);
        stage
    }

    pub fn start_cloud(&mut self, flags: &[&str]) {
        let mut command = self.command(&["sim-cloud", "--listen", "127.0.0.1:0"]);
        let mut cloud = Process(
            command
                .args(flags)
                .args(&self.clock)
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        self.endpoint = BufReader::new(cloud.0.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        self._cloud = Some(cloud);
    }

    pub fn running(flags: &[&str], keys: &str) -> Self {
        let mut stage = Self::with_cloud(flags);
        stage.configure(keys);
        stage.start();
        stage
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    /// An executable shell script.
    pub fn script(&self, name: &str, body: &str) {
        self.write(name, &format!("#!/bin/sh\n{body}\n"));
        std::fs::set_permissions(self.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Empty while there is no such file.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Copies the data folder of a fixture.
    pub fn copy_data(&self, name: &str) {
        for (name, bytes) in files(&fixture(name).join("data")) {
            let path = self.path("data").join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, bytes).unwrap();
        }
    }

    /// `keys` are those of the group `web`.
    pub fn configure(&self, keys: &str) {
        self.write(
            "tidemark.toml",
            &format!("listen = \"127.0.0.1:0\"\n[groups.web]\nload_balancer = \"web-lb\"\n{keys}"),
        );
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.command_of(&self.program, arguments)
    }

    /// Its standard input is typed, and all that the terminal shows is its standard output.
    pub fn on_terminal(&self, arguments: &[&str]) -> Command {
        let words = [&[self.program.to_str().unwrap()], arguments].concat();
        let line = shlex::try_join(words).unwrap();
        let mut command = self.command_of(Path::new("script"), &["-qec", &line, "/dev/null"]);
        command.env("TERM", "xterm");
        command
    }

    fn command_of(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.folder.path())
            .env_clear()
            .stdin(Stdio::null())
            .envs([
                ("HCLOUD_ENDPOINT", &*self.endpoint),
                ("HCLOUD_TOKEN", TOKEN),
                ("TIDEMARK_ADMIN_TOKEN", ADMIN_TOKEN),
                ("TIDEMARK_READ_TOKEN", READ_TOKEN),
                ("WEBHOOK_SECRET", WEBHOOK_SECRET),
            ])
            .envs(self.variables.clone());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        finish(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[arguments, &["--output", "json"]].concat()).ok()).unwrap()
    }

    #[track_caller]
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let lines = self
            .run(&["events", "--type", kind, "--output", "json"])
            .ok();
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn daemon_command(&self) -> Command {
        let Some(limit) = self.most_descriptors else {
            return self.on_its_clock(&["run"]);
        };
        let line = format!("ulimit -n {limit} && exec \"$0\" run \"$@\"");
        let mut command = self.command_of(Path::new("sh"), &["-c", &line]);
        command.arg(&self.program).args(&self.clock);
        command
    }

    pub fn on_its_clock(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        command.args(&self.clock);
        command
    }

    /// Returns once the group's servers have been read.
    pub fn start(&mut self) {
        self.start_empty();
        self.await_group("its servers", |group| group["size"] != 0);
    }

    /// Returns once the daemon listens.
    pub fn start_empty(&mut self) {
        let _ = std::fs::remove_file(self.path("data/address"));
        let messages = File::options()
            .create(true)
            .append(true)
            .open(self.path("daemon.txt"))
            .unwrap();
        self.daemon = Some(Process(
            self.daemon_command().stderr(messages).spawn().unwrap(),
        ));
        wait_for("the daemon", || {
            assert!(
                self.daemon.as_mut()?.0.try_wait().unwrap().is_none(),
                "{}",
                self.messages()
            );
            std::fs::metadata(self.path("data/address"))
                .ok()
                .filter(|file| file.len() > 0)
        });
    }

    pub fn messages(&self) -> String {
        std::fs::read_to_string(self.path("daemon.txt")).unwrap()
    }

    pub fn daemon_id(&self) -> u32 {
        self.daemon.as_ref().unwrap().0.id()
    }

    pub fn signal(&self, name: &str) {
        signal(self.daemon_id(), name);
    }

    pub fn stop(&mut self) {
        self.signal("TERM");
        assert!(
            self.daemon.take().unwrap().0.wait().unwrap().success(),
            "{}",
            self.messages()
        );
    }

    /// The exit code of a daemon that ends by itself.
    pub fn await_exit(&mut self) -> Option<i32> {
        let mut daemon = self.daemon.take().unwrap();
        wait_for("the daemon to end", || daemon.0.try_wait().unwrap()).code()
    }

    pub fn kill(&mut self) {
        self.daemon = None;
    }
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran {
        code: output.status.code(),
        out,
        err,
    }
}

/// Every file under a folder, by its path in it.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let of_entry = |entry: std::fs::DirEntry| match std::fs::read(entry.path()) {
        Ok(bytes) => vec![(entry.file_name().into(), bytes)],
        Err(_) => files(&entry.path())
            .into_iter()
            .map(|(name, bytes)| (Path::new(&entry.file_name()).join(name), bytes))
            .collect(),
    };
    std::fs::read_dir(folder)
        .unwrap()
        .flatten()
        .flat_map(of_entry)
        .collect()
}

pub fn signal(process: u32, name: &str) {
    let line = format!("kill -{name} {process}");
    assert!(
        Command::new("sh")
            .args(["-c", &line])
            .status()
            .unwrap()
            .success()
    );
}
