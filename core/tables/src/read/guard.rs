//! Turns a decoder's panic into an error. Those of Parquet and Arrow have assertions that a damaged file can reach.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread would become an error about a damaged file, so that a panic hook should not print it.
pub fn is_guarded() -> bool {
    IS_GUARDED.get()
}

/// Runs `decode`. After an error, what it has used must not be used again.
pub(crate) fn guarded<T>(decode: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    let was_guarded = IS_GUARDED.replace(true);
    let decoded = catch_unwind(AssertUnwindSafe(decode));
    IS_GUARDED.set(was_guarded);
    decoded.unwrap_or_else(|_| Err("it is damaged".to_owned()))
}
