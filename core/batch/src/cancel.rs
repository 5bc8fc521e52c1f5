//! A signal that stops work from outside.

use crate::platform::lock;
use futures_channel::oneshot;
use futures_util::FutureExt;
use std::fmt;
use std::sync::{Arc, Mutex};

/// Cancels every batch that was given a clone of it, now or later.
#[derive(Clone)]
pub struct Cancel {
    /// A sender for each waiter. Dropping them is the signal.
    waiters: Arc<Mutex<Option<Vec<oneshot::Sender<()>>>>>,
}

impl Cancel {
    /// A signal that has not been given.
    pub fn new() -> Self {
        Self { waiters: Arc::new(Mutex::new(Some(Vec::new()))) }
    }

    /// Gives the signal. Doing so again has no effect.
    pub fn cancel(&self) {
        let waiters = lock(&self.waiters).take();
        drop(waiters);
    }

    /// Whether the signal has been given.
    pub fn is_cancelled(&self) -> bool {
        lock(&self.waiters).is_none()
    }

    /// Finishes once the signal is given.
    pub fn cancelled(&self) -> impl Future<Output = ()> + Send + Unpin + use<> {
        let (sender, receiver) = oneshot::channel();
        if let Some(waiters) = &mut *lock(&self.waiters) {
            // A signal may outlive any number of batches. The room that is left keeps sweeps rare.
            if waiters.len() == waiters.capacity() {
                waiters.retain(|waiter| !waiter.is_canceled());
                waiters.reserve(waiters.len());
            }
            waiters.push(sender);
        }
        // Holding the senders keeps the loss of every handle from counting as the signal.
        let waiters = self.waiters.clone();
        receiver.map(move |_| drop(waiters))
    }
}

impl Default for Cancel {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Cancel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cancel").field("cancelled", &self.is_cancelled()).finish()
    }
}
