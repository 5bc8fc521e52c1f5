//! Lets daemon threads leave this module before the interpreter ends.
//!
//! Before version 3.14, Python ends a daemon thread by unwinding its stack when the thread next asks for the GIL. If
//! Python code that this module has called is running then, the unwinding meets Rust's frames and aborts the process.

use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// A thread that takes longer is blocked, as on an empty queue, and is unlikely to wake during the exit.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

static THREADS_INSIDE: AtomicUsize = AtomicUsize::new(0);
static EXITING_THREAD: OnceLock<ThreadId> = OnceLock::new();

/// Held while a function of this module may call Python code.
pub(crate) struct Inside(());

impl Inside {
    pub(crate) fn enter() -> PyResult<Self> {
        THREADS_INSIDE.fetch_add(1, SeqCst);
        let inside = Self(());
        check().map(|()| inside)
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        THREADS_INSIDE.fetch_sub(1, SeqCst);
    }
}

/// Once the interpreter is ending, raises `SystemExit` on every other thread, which ends that thread quietly.
pub(crate) fn check() -> PyResult<()> {
    match EXITING_THREAD.get() {
        Some(exiting) if *exiting != thread::current().id() => Err(PySystemExit::new_err(())),
        _ => Ok(()),
    }
}

/// Runs at exit, when only daemon threads are left.
#[pyfunction]
pub(crate) fn begin(py: Python<'_>) {
    EXITING_THREAD.get_or_init(|| thread::current().id());
    let began = Instant::now();
    py.detach(|| {
        while THREADS_INSIDE.load(SeqCst) > 0 && began.elapsed() < LONGEST_WAIT {
            thread::sleep(Duration::from_millis(2));
        }
    });
}
