//! Ends one server stream of a batch, as when the caller's decoder has refused one of its messages.

use allcall_core::transport::{Attempt, Failure, Replies, Reply, async_trait};
use allcall_core::{Cancel, Transport};
use futures_util::StreamExt;
use std::cell::{Cell, RefCell};
use std::{rc::Rc, sync::Arc};

/// The streams of a batch that have no outcome yet.
#[derive(Clone)]
pub(crate) struct OpenStreams(Rc<Shared>);

struct Shared {
    transport: Arc<dyn Transport>,
    admitted: Cell<u64>,
    switches: RefCell<Vec<(u64, Cancel)>>,
}

impl OpenStreams {
    pub(crate) fn new(transport: Arc<dyn Transport>) -> Self {
        Self(Rc::new(Shared { transport, admitted: Cell::new(0), switches: RefCell::default() }))
    }

    /// The transport for the batch's next call.
    pub(crate) fn admit(&self) -> Arc<dyn Transport> {
        let index = self.0.admitted.replace(self.0.admitted.get() + 1);
        let switch = Cancel::new();
        self.0.switches.borrow_mut().push((index, switch.clone()));
        Arc::new(Severable { inner: self.0.transport.clone(), switch })
    }

    /// Ends a call's stream, if it is still open, and forgets it.
    pub(crate) fn end(&self, index: u64) {
        let mut switches = self.0.switches.borrow_mut();
        if let Some(position) = switches.iter().position(|(known, _)| *known == index) {
            switches.swap_remove(position).1.cancel();
        }
    }
}

struct Severable {
    inner: Arc<dyn Transport>,
    switch: Cancel,
}

#[async_trait(?Send)]
impl Transport for Severable {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        self.inner.unary(attempt).await
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        Ok(Box::pin(self.inner.server_stream(attempt).await?.take_until(self.switch.cancelled())))
    }
}
