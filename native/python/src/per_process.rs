//! What must not be used after a fork.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

/// A value that only the process which made it may use or drop.
///
/// A forked child has none of its parent's other threads, so a lock inside the value may be held for ever. It also shares
/// the parent's sockets and poller, so dropping the value could break the parent's connections.
pub(crate) struct PerProcess<T> {
    process: u32,
    value: Option<T>,
}

impl<T> PerProcess<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { process: std::process::id(), value: Some(value) }
    }

    pub(crate) fn get(&self) -> PyResult<&T> {
        let own = self.value.as_ref().filter(|_| self.process == std::process::id());
        own.ok_or_else(|| PyRuntimeError::new_err("this batch began before a fork, and goes on only in the parent"))
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            std::mem::forget(self.value.take());
        }
    }
}
