//! Shares out the process's file descriptors, so that the log always has its files. At the usual
//! limit of 1,024, clients take 256, hooks 255, commands 126, and calls 64 for each host.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The most descriptors that are shared out. More would only cost memory under a flood.
const MOST_USED: u64 = 16_384;
/// A hook's descriptors: its two outputs, and the handle by which it is awaited.
const OF_ONE_HOOK: usize = 3;

/// Raises the soft limit, which is low only for the sake of programs that use `select`. If that
/// fails, the shares stay smaller.
pub fn raise_limit() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(MOST_USED).min(MOST_USED);
    if limit.current.is_some_and(|current| current < wanted) {
        let raised = Rlimit {
            current: Some(wanted),
            ..limit
        };
        let _ = setrlimit(Resource::Nofile, raised);
    }
}

/// Connections to the admin server.
pub fn for_clients() -> usize {
    one_part_in(4)
}

/// Calls at once to one host, or to all of the user's servers together.
pub fn for_calls() -> usize {
    one_part_in(16)
}

/// Hooks that run at once.
pub(crate) fn for_hooks() -> usize {
    one_part_in(4 * OF_ONE_HOOK)
}

/// Commands of sources, and `route` hooks, that run at once.
pub(crate) fn for_readings() -> usize {
    one_part_in(8 * OF_ONE_HOOK)
}

fn one_part_in(parts: usize) -> usize {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(MOST_USED);
    (limit.min(MOST_USED) as usize / parts).max(1)
}
