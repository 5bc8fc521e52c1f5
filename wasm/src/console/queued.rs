//! Counts the streams that wait for a connection.

use allcall_core::transport::{Attempt, Failure, Replies, Reply, Requests, Stage, StageWatch, async_trait};
use allcall_core::{Dispatcher, Transport};
use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

/// The stages of a batch's streams that have no headers yet.
#[derive(Clone, Default)]
pub(super) struct OpeningStreams(Rc<RefCell<Vec<Weak<StageWatch>>>>);

impl OpeningStreams {
    /// `dispatcher`, with its streams counted here.
    #[allow(clippy::arc_with_non_send_sync, reason = "a dispatcher takes an `Arc`, and WebAssembly has one thread")]
    pub(super) fn watch(&self, dispatcher: &Dispatcher) -> Dispatcher {
        dispatcher.with_transport(Arc::new(Watched { inner: dispatcher.transport().clone(), streams: self.clone() }))
    }

    /// How many wait because other calls fill their connections.
    pub(super) fn queued(&self) -> usize {
        let mut streams = self.0.borrow_mut();
        streams.retain(|stream| stream.strong_count() > 0);
        streams.iter().filter_map(Weak::upgrade).filter(|stage| stage.get() == Stage::Queued).count()
    }

    fn add(&self, stage: &Rc<StageWatch>) {
        let mut streams = self.0.borrow_mut();
        if streams.len() == streams.capacity() {
            streams.retain(|stream| stream.strong_count() > 0);
        }
        streams.push(Rc::downgrade(stage));
    }
}

struct Watched {
    inner: Arc<dyn Transport>,
    streams: OpeningStreams,
}

#[async_trait(?Send)]
impl Transport for Watched {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        self.inner.unary(attempt).await
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        let stage = Rc::new(attempt.watch_stage());
        self.streams.add(&stage);
        self.inner.server_stream(attempt).await
    }

    async fn request_stream(&self, attempt: Attempt, requests: Requests) -> Result<Replies, Failure> {
        self.inner.request_stream(attempt, requests).await
    }
}
