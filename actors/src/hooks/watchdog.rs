//! A small second process that kills the running hooks when the daemon is gone. After SIGKILL the
//! daemon cannot do so, and a hook that ran on would overlap with its next run, on this host or on
//! a standby.
//!
//! The daemon writes `+ID` and `-ID` lines to the watchdog as process groups begin and end. The
//! system closes that pipe however the daemon ends.

use std::collections::HashSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

/// The name leaves out "tidemark", so that `pkill -9 tidemark` spares the watchdog.
const NAME: &str = "hook-watchdog";
/// This is the running program even after an upgrade has replaced its file.
const THIS_PROGRAM: &str = "/proc/self/exe";

pub fn is_this_process() -> bool {
    std::env::args_os().next().is_some_and(|name| name == NAME)
}

pub fn run() {
    let mut groups = HashSet::new();
    for line in io::stdin().lines().map_while(Result::ok) {
        match line.parse::<i32>() {
            Ok(id @ 1..) => groups.insert(id),
            Ok(id) => groups.remove(&id.saturating_neg()),
            Err(_) => continue,
        };
    }
    for group in groups.into_iter().filter_map(Pid::from_raw) {
        let _ = kill_process_group(group, Signal::KILL);
    }
}

/// The process groups of the running hooks, as the daemon and its watchdog both know them.
#[derive(Default)]
pub(super) struct Watched {
    groups: HashSet<Pid>,
    watchdog: Option<Child>,
}

impl Watched {
    /// Starts the watchdog, unless it runs.
    pub fn prepare(&mut self) -> io::Result<()> {
        if let Some(watchdog) = &mut self.watchdog
            && watchdog.try_wait()?.is_none()
        {
            return Ok(());
        }
        let watchdog = Command::new(THIS_PROGRAM)
            .arg0(NAME)
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        self.watchdog = Some(watchdog);
        for group in self.groups.clone() {
            self.tell('+', group);
        }
        Ok(())
    }

    pub fn add(&mut self, group: Pid) {
        self.groups.insert(group);
        self.tell('+', group);
    }

    pub fn remove(&mut self, group: Pid) {
        self.groups.remove(&group);
        self.tell('-', group);
    }

    pub fn kill_all(&self) {
        for group in &self.groups {
            let _ = kill_process_group(*group, Signal::KILL);
        }
    }

    /// Ignores a failed write: a dead watchdog is replaced before the next hook, and told
    /// everything.
    fn tell(&mut self, sign: char, group: Pid) {
        if let Some(pipe) = self.watchdog.as_mut().and_then(|it| it.stdin.as_mut()) {
            let line = format!("{sign}{}\n", group.as_raw_nonzero());
            let _ = pipe.write_all(line.as_bytes());
        }
    }
}
