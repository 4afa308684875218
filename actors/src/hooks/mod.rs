//! The user's own programs. They come from the configuration file alone, and never from the log.

mod process;
mod program;
mod variables;
pub mod watchdog;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use futures::future::BoxFuture;
use tidemark_events::{GroupName, Hook, HookExit, Problem, ServerName, Span};

pub use process::ProcessRunner;
pub(crate) use program::find as find_program;
pub use variables::{ADMIN_TOKEN_VARIABLE, READ_TOKEN_VARIABLE, SecretNames, Variables};

/// One group's hooks.
#[derive(Clone, Debug)]
pub struct Hooks {
    /// Each is a program and its arguments.
    pub commands: BTreeMap<Hook, Vec<String>>,
    /// In real time, however fast the daemon's clock runs.
    pub timeout: Span,
}

/// Why a program is run.
#[derive(Clone, Debug)]
pub enum Occasion {
    Hook(Hook, ServerName),
    Route(GroupName),
    /// A source's `command`. With `is_quiet`, its error output is dropped.
    Reading {
        label: String,
        is_quiet: bool,
    },
}

/// Not `Debug`: the variables may hold secrets.
pub struct HookCall {
    pub occasion: Occasion,
    pub command: Vec<String>,
    pub folder: PathBuf,
    pub variables: Variables,
    /// The program's standard input.
    pub input: Vec<u8>,
}

/// Not `Debug`, and never stored: the output may hold secrets.
pub struct HookResult {
    pub exit: HookExit,
    pub output: Vec<u8>,
}

/// Runs hooks. Simulations supply their own runner, as a child process would stall a paused clock.
pub trait HookRunner: Send + Sync {
    /// Dropping the future kills the program.
    fn run(&self, call: HookCall) -> BoxFuture<'static, HookResult>;

    /// The daemon is stopping.
    fn kill_all(&self) {}
}

impl Hooks {
    pub const USUAL_TIMEOUT: Span = Span::minutes(10);

    /// The programs that cannot be run from `folder`.
    pub fn problems(&self, folder: &Path) -> Vec<Problem> {
        let problem = |(hook, command): (&Hook, &Vec<String>)| {
            let message = program::find(command.first()?, folder).err()?;
            Some(Problem::new(format!("hooks.{hook}"), message))
        };
        self.commands.iter().filter_map(problem).collect()
    }
}
