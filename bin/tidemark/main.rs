//! Tidemark: an autoscaler for plain Hetzner Cloud servers.

mod allocator;
mod cli;
mod config;
mod difference;
mod host_zones;
mod html;
mod http;
mod random;
mod reports;
mod runtime;
mod service;
mod terminal;
mod times;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;
use tidemark_actors::descriptors;
use tidemark_actors::hooks::watchdog;

/// A wrong call or configuration, as opposed to a failure.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(pub String);

fn main() -> ExitCode {
    if watchdog::is_this_process() {
        watchdog::run();
        return ExitCode::SUCCESS;
    }
    descriptors::raise_limit();
    host_zones::prefer_if_newer();
    let Err(error) = arguments().run() else {
        return ExitCode::SUCCESS;
    };
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    let message = terminal::printable(&format!("{error:#}"));
    let _ = writeln!(std::io::stderr(), "error: {message}");
    ExitCode::from(if error.is::<Misuse>() { 2 } else { 1 })
}

/// The parser would quote a wrong argument with its control characters.
fn arguments() -> cli::Cli {
    cli::Cli::try_parse().unwrap_or_else(|error| {
        if !error.use_stderr() {
            error.exit();
        }
        let _ = write!(terminal::Messages, "{error}");
        std::process::exit(error.exit_code())
    })
}
