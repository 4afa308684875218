//! The memory allocator, and the daemon's settings for it.

use std::env;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// glibc's allocator keeps what each sled database frees, and is slower.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SETTINGS: [(&str, &str); 2] = [
    // Anything larger comes straight from the system, which hands it over blank. Memory that is used
    // again has to be zeroed, which would make sled's empty table of 4 MiB resident. A lower value
    // would also take mimalloc's own 4 MiB pages from the system, and each such call leaks 1 KiB.
    ("MIMALLOC_ARENA_MAX_OBJECT_SIZE", "4096KiB"),
    // Freed pages go back to the system at once.
    ("MIMALLOC_PURGE_DELAY", "0"),
];

/// Starts the program afresh in this process with the settings, which mimalloc reads only before
/// `main`. It returns if they are all set already, or on a failure.
pub fn restart_with_settings() -> io::Result<()> {
    let is_missing = |(variable, _): &(&str, &str)| env::var_os(variable).is_none();
    let missing: Vec<_> = SETTINGS.into_iter().filter(is_missing).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let mut arguments = env::args_os();
    Err(Command::new(env::current_exe()?)
        .arg0(arguments.next().unwrap_or_default())
        .args(arguments)
        .envs(missing)
        .exec())
}
