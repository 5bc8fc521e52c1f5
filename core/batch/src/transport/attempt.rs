//! What a transport is asked to send, and how it says where the attempt stands.

use crate::{Address, Call, Metadata, Method, Options};
use bytes::Bytes;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering};
use std::time::Duration;

/// `fetch` has no flow control to hold a reply back with, so the WebAssembly build leaves that code out.
pub(crate) const HOLDS_REPLIES: bool = cfg!(not(target_arch = "wasm32"));

/// One try at a call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// One server, never a set of replicas.
    pub address: Address,
    /// A well-formed method.
    pub method: Method,
    /// The encoded request, without framing.
    pub request: Bytes,
    /// The caller's headers.
    pub metadata: Metadata,
    /// The time left, to be told to the server. The core enforces it.
    pub timeout: Option<Duration>,
    /// How many attempts came before, for `grpc-previous-rpc-attempts`.
    pub previous_attempts: u32,
    /// The most bytes that one reply may have, before and after decompression.
    pub max_reply_size: usize,
    /// The batch's [buffer size](Options::buffer_size). Replies that have arrived unread should take no more in sum.
    pub buffer_size: usize,
    /// Whether to compress the request.
    pub gzip: bool,
    /// Whether the headers and trailers of a successful reply are wanted.
    pub keep_metadata: bool,
    /// Whether the batch has no limit on its running calls, so that only servers' own limits hold it back.
    #[doc(hidden)]
    pub is_unlimited: bool,
    /// The longest that a failed dial should keep the transport from dialling again, since the batch polls.
    #[doc(hidden)]
    pub longest_redial_wait: Option<Duration>,
    pub(crate) stage: Arc<StageCell>,
}

impl Attempt {
    /// A first attempt with the default settings and no timeout, for trying a transport by itself.
    pub fn new(address: impl Into<Address>, method: impl Into<Method>, request: impl Into<Bytes>) -> Self {
        let call = Call::new(address, method, request);
        Self::of(&call, &call.address, &Options::new(), Arc::default())
    }

    pub(crate) fn of(call: &Call, address: &Address, options: &Options, stage: Arc<StageCell>) -> Self {
        Self {
            address: address.clone(),
            method: call.method.clone(),
            request: call.request.clone(),
            metadata: call
                .own()
                .map_or_else(|| options.metadata.clone(), |own| options.metadata.overlaid(&own.metadata)),
            timeout: None,
            previous_attempts: 0,
            max_reply_size: options.max_reply_size,
            buffer_size: options.buffer_size,
            gzip: options.gzip,
            keep_metadata: options.keep_metadata,
            is_unlimited: options.concurrency == usize::MAX && options.per_address == usize::MAX,
            longest_redial_wait: options.fleet().and_then(|fleet| fleet.longest_redial_wait),
            stage,
        }
    }

    /// Tells the core where the attempt stands. Call it from the attempt's own future.
    ///
    /// A transport that never reports is taken to send at once. One that reports another stage
    /// must report [`Stage::Sent`] before the request can leave.
    pub fn report(&self, stage: Stage) {
        self.stage.set(stage);
    }

    /// Tells the core the size of a reply that has begun to arrive, so that it can wait for room in the
    /// batch's [budget](Options::buffer_size).
    ///
    /// The attempt's future should then wake itself and return `Pending`. It is next polled when it may read on.
    /// A [`Response`](crate::wire::Response) does all this by itself.
    pub fn announce(&self, reply_size: usize) {
        self.stage.announce(reply_size);
    }

    /// Tells the core that this stream's server limits its streams itself, so that more may be opened at once.
    #[doc(hidden)]
    pub fn report_open(&self) {
        self.stage.is_open.store(true, Ordering::Release);
    }

    /// The stage that was last reported.
    pub fn stage(&self) -> Stage {
        self.stage.get()
    }

    /// A way to read the stage after the attempt has been handed to another transport.
    pub fn watch_stage(&self) -> StageWatch {
        StageWatch(self.stage.clone())
    }
}

/// Reads the stage of an attempt that is running elsewhere. By default it reads [`Stage::Sent`].
#[derive(Clone, Debug, Default)]
pub struct StageWatch(Arc<StageCell>);

impl StageWatch {
    /// The stage that was last reported.
    pub fn get(&self) -> Stage {
        self.0.get()
    }

    /// The size that the attempt has just [announced](Attempt::announce), until the core has seen it.
    #[doc(hidden)]
    pub fn announced(&self) -> Option<usize> {
        Some(self.0.announced.load(Ordering::Acquire)).filter(|&size| size > 0)
    }
}

/// Where an attempt stands. It decides what a timeout or a cancellation means for the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// The request may have reached the server.
    Sent,
    /// Nothing is sent yet, and the call's clock runs.
    Connecting,
    /// Nothing is sent yet, because other calls fill the connection or the pool. The call's clock
    /// stands still.
    Queued,
    /// Nothing is sent yet, because the client is not ready: it waits for a token, say. The call's clock runs, and
    /// the wait is not held against the server.
    Preparing,
}

/// What an attempt has reported. It outlives the attempt's future.
#[derive(Debug, Default)]
pub(crate) struct StageCell {
    stage: AtomicU8,
    announced: AtomicUsize,
    is_open: AtomicBool,
}

impl StageCell {
    pub(crate) fn set(&self, stage: Stage) {
        self.stage.store(stage as u8, Ordering::Release);
    }

    pub(crate) fn get(&self) -> Stage {
        [Stage::Sent, Stage::Connecting, Stage::Queued, Stage::Preparing]
            [usize::from(self.stage.load(Ordering::Acquire))]
    }

    pub(crate) fn announce(&self, size: usize) {
        self.announced.store(size, Ordering::Release);
    }

    /// The size that was announced since the last call.
    pub(crate) fn take_announced(&self) -> Option<usize> {
        let size = Some(self.announced.load(Ordering::Acquire)).filter(|&size| size > 0)?;
        self.announce(0);
        Some(size)
    }

    pub(crate) fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Acquire)
    }
}
