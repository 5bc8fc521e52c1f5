//! Bounds the sum of the tensors that are being read from other tasks.
//!
//! Each is fetched by a call of its own, so no batch's budget covers them all. A reply that does not fit waits at its
//! sender, where it holds up no other stream.

use super::lock;
use allcall_core::Transport;
use allcall_core::transport::{Attempt, Failure, Reply, async_trait};
use futures_util::FutureExt;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The bytes that one permit stands for.
const PERMIT_BYTES: usize = 64 << 10;

pub(super) struct ReplyLimit {
    free: Arc<Semaphore>,
    permits: u32,
}

impl ReplyLimit {
    pub(super) fn new(bytes: usize) -> Self {
        let permits = (bytes / PERMIT_BYTES).clamp(1, 1 << 24);
        Self { free: Arc::new(Semaphore::new(permits)), permits: permits as u32 }
    }

    /// A transport for one call. Its reply counts against the limit until the transport is dropped.
    pub(super) fn for_one_call(&self, inner: Arc<dyn Transport>) -> Arc<dyn Transport> {
        Arc::new(Limited { inner, free: self.free.clone(), permits: self.permits, held: Mutex::default() })
    }
}

struct Limited {
    inner: Arc<dyn Transport>,
    free: Arc<Semaphore>,
    permits: u32,
    held: Mutex<Option<OwnedSemaphorePermit>>,
}

#[async_trait]
impl Transport for Limited {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        // An earlier attempt's share must not be held while this one waits for its own.
        *lock(&self.held) = None;
        let (watch, mut reply) = (attempt.watch_stage(), self.inner.unary(attempt));
        let ended_or_size = poll_fn(|context| match reply.poll_unpin(context) {
            Poll::Ready(result) => Poll::Ready(Ok(result)),
            Poll::Pending => watch.announced().map_or(Poll::Pending, |size| Poll::Ready(Err(size))),
        });
        match ended_or_size.await {
            Ok(result) => result,
            Err(size) => {
                // A reply that is larger than the limit is read alone.
                let wanted = size.div_ceil(PERMIT_BYTES).min(self.permits as usize) as u32;
                let permit = self.free.clone().acquire_many_owned(wanted).await;
                *lock(&self.held) = permit.ok();
                reply.await
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::pin::pin;

    /// Announces a reply of this size, and gives it when it is next polled.
    struct Announcing(usize);

    #[async_trait]
    impl Transport for Announcing {
        async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
            attempt.announce(self.0);
            tokio::task::yield_now().await;
            Ok(Reply::default())
        }
    }

    #[tokio::test]
    async fn a_reply_waits_until_earlier_ones_have_been_used() {
        let limit = ReplyLimit::new(1 << 20);
        let [a, b, huge] = [1 << 19, 1 << 19, 1 << 30].map(|size| limit.for_one_call(Arc::new(Announcing(size))));
        let attempt = || Attempt::new("a:1", "s/m", "");
        assert!(a.unary(attempt()).await.is_ok() && b.unary(attempt()).await.is_ok());
        let mut waiting = pin!(huge.unary(attempt()));
        drop(a);
        assert!((0..3).all(|_| (&mut waiting).now_or_never().is_none()));
        drop(b);
        assert!(waiting.await.is_ok());
    }
}
