//! A signal that stops work from outside.

use crate::platform::lock;
use futures_channel::oneshot;
use futures_util::{FutureExt, future::Shared};
use std::fmt;
use std::sync::{Arc, Mutex};

/// Cancels every batch that was given a clone of it, now or later.
#[derive(Clone)]
pub struct Cancel {
    /// Dropping the sender is the signal.
    sender: Arc<Mutex<Option<oneshot::Sender<()>>>>,
    receiver: Shared<oneshot::Receiver<()>>,
}

impl Cancel {
    /// A signal that has not been given.
    pub fn new() -> Self {
        let (sender, receiver) = oneshot::channel();
        Self { sender: Arc::new(Mutex::new(Some(sender))), receiver: receiver.shared() }
    }

    /// Gives the signal. Doing so again has no effect.
    pub fn cancel(&self) {
        let sender = lock(&self.sender).take();
        drop(sender);
    }

    /// Whether the signal has been given.
    pub fn is_cancelled(&self) -> bool {
        lock(&self.sender).is_none()
    }

    /// Finishes once the signal is given.
    pub fn cancelled(&self) -> impl Future<Output = ()> + Send + Unpin + use<> {
        // Holding the sender keeps the loss of every handle from counting as the signal.
        let sender = self.sender.clone();
        self.receiver.clone().map(move |_| drop(sender))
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
