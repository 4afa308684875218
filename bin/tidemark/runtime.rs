//! How the actors' runtime begins and ends.

use std::cell::Cell;

thread_local! {
    static IS_READING: Cell<bool> = const { Cell::new(false) };
}

/// A panic in here fails that reader alone. It must run on a thread that runs no actor.
pub fn as_a_reader<T>(work: impl FnOnce() -> T) -> T {
    let was_reading = IS_READING.replace(true);
    let outcome = work();
    IS_READING.set(was_reading);
    outcome
}

/// A panicked actor is not restarted and drops its messages in silence, so the process has to end.
/// The next start recovers from the log.
pub fn end_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        if !IS_READING.get() {
            std::process::exit(1);
        }
    }));
}

/// The runtime is left to the end of the process: dropping it with a request in flight would panic.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    std::mem::ManuallyDrop::new(actix::System::new()).block_on(work)
}
