//! Runs parts of the link side by side.

use std::panic::resume_unwind;
use std::thread;

/// LLVM's passes recurse deeply on large functions.
const STACK_BYTES: usize = 256 << 20;

/// Runs `here` on this thread, and `beside` on another if the system has one to give.
pub fn join<A, B: Send>(here: impl FnOnce() -> A, beside: impl Fn() -> B + Sync) -> (A, B) {
    thread::scope(|scope| {
        let helper = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, &beside);
        let first = here();
        let second = match helper {
            Ok(helper) => helper.join().unwrap_or_else(|panic| resume_unwind(panic)),
            Err(_) => beside(),
        };
        (first, second)
    })
}
