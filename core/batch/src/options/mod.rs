//! The limits and policies of a batch.

mod fleet;
mod getters;

pub use fleet::Wave;
pub(crate) use fleet::{FleetOnly, HAS_FLEET};

use crate::token::{SharedToken, Token};
use crate::{BoxFuture, Cancel, Code, MaybeSend, MaybeSendSync, Metadata, Status};
use std::{fmt, sync::Arc, time::Duration};

pub(crate) trait MetadataSource: MaybeSendSync {
    fn fetch(&self) -> BoxFuture<'static, Result<Metadata, Status>>;
}

impl<F, Fetch> MetadataSource for F
where
    F: Fn() -> Fetch + MaybeSendSync,
    Fetch: Future<Output = Result<Metadata, Status>> + MaybeSend + 'static,
{
    fn fetch(&self) -> BoxFuture<'static, Result<Metadata, Status>> {
        Box::pin(self())
    }
}

/// The limits and policies of a batch. Each batch has its limits to itself.
///
/// Each setting has a method that changes it, and one that starts with `get_` and reads it.
///
/// ```
/// use allcall_core::Options;
/// use std::time::Duration;
///
/// let options = Options::new().concurrency(32).timeout(Duration::from_millis(500)).retries(2);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(crate) concurrency: usize,
    has_own_concurrency: bool,
    pub(crate) per_address: usize,
    window: Option<usize>,
    pub(crate) buffer_size: usize,
    pub(crate) timeout: Option<Option<Duration>>,
    pub(crate) deadline: Option<Duration>,
    pub(crate) max_reply_size: usize,
    pub(crate) wait_for_ready: bool,
    pub(crate) stop_on_error: bool,
    pub(crate) unordered: bool,
    pub(crate) finish_input: Option<bool>,
    pub(crate) gzip: bool,
    pub(crate) keep_metadata: bool,
    pub(crate) metadata: Metadata,
    pub(crate) metadata_source: Option<Arc<dyn MetadataSource>>,
    pub(crate) token: Option<Arc<dyn Token>>,
    pub(crate) retries: u32,
    /// One bit for each code.
    pub(crate) retry_on: u32,
    pub(crate) retry_throttle: bool,
    pub(crate) start_interval: Option<Duration>,
    pub(crate) hedge: Option<Duration>,
    pub(crate) quorum: Option<u64>,
    pub(crate) cancel: Option<Cancel>,
    fleet: Option<Arc<fleet::Fleet>>,
}

impl Options {
    pub(crate) const UNARY_TIMEOUT: Duration = Duration::from_secs(30);

    /// The defaults, which each method states.
    pub fn new() -> Self {
        Self {
            concurrency: 256,
            has_own_concurrency: false,
            per_address: usize::MAX,
            window: None,
            buffer_size: 64 << 20,
            timeout: None,
            deadline: None,
            max_reply_size: 256 << 20,
            wait_for_ready: false,
            stop_on_error: false,
            unordered: false,
            finish_input: None,
            gzip: false,
            keep_metadata: false,
            metadata: Metadata::new(),
            metadata_source: None,
            token: None,
            retries: 0,
            retry_on: 1 << Code::Unavailable as u32,
            retry_throttle: true,
            start_interval: None,
            hedge: None,
            quorum: None,
            cancel: None,
            fleet: None,
        }
    }

    /// Most attempts running at once, at least 1. Defaults to 256.
    ///
    /// Each takes a permit. A freed permit goes to the address with the fewest running, and an open stream keeps its own.
    pub fn concurrency(self, limit: usize) -> Self {
        Self { concurrency: limit.max(1), has_own_concurrency: true, ..self }
    }

    /// Replaces the default [`concurrency`](Self::concurrency), but not one that was given.
    #[doc(hidden)]
    pub fn usual_concurrency(self, limit: usize) -> Self {
        if self.has_own_concurrency { self } else { Self { concurrency: limit.max(1), ..self } }
    }

    /// Most attempts running at one address, at least 1. By default only `concurrency` limits it.
    pub fn per_address(self, limit: usize) -> Self {
        Self { per_address: limit.max(1), ..self }
    }

    /// Most calls held between reading and yielding, at least 1. Defaults to 16 times
    /// `concurrency`, and no fewer than 1,024.
    ///
    /// In input order, one slow call pauses the input once this many are held.
    pub fn window(self, calls: usize) -> Self {
        Self { window: Some(calls.max(1)), ..self }
    }

    /// The budget, in bytes, for requests held and again for replies not yet consumed. Defaults to 64 MiB.
    ///
    /// A call starts only if a reply of the size of recent ones would fit. Over the native `grpc` protocol, a large
    /// reply that comes unexpectedly waits at its server until there is room, for at most half of its call's remaining
    /// time or a minute. One call always goes through, however large.
    pub fn buffer_size(self, bytes: usize) -> Self {
        Self { buffer_size: bytes.max(1), ..self }
    }

    /// The time for one call, from leaving the queue, over connecting and all attempts. `None` is
    /// no limit. Defaults to 30 seconds, and to no limit for a server stream.
    pub fn timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        Self { timeout: Some(timeout.into()), ..self }
    }

    /// The time for the whole batch, queueing included. Unfinished calls then end as
    /// DEADLINE_EXCEEDED. Defaults to no limit.
    pub fn deadline(self, deadline: impl Into<Option<Duration>>) -> Self {
        Self { deadline: deadline.into(), ..self }
    }

    /// The most bytes in one reply, also after decompression. A larger one fails its call as
    /// RESOURCE_EXHAUSTED. Defaults to 256 MiB.
    pub fn max_reply_size(self, bytes: usize) -> Self {
        Self { max_reply_size: bytes, ..self }
    }

    /// Whether a call to an address that cannot be reached waits for it, until its timeout, rather
    /// than fail as UNAVAILABLE. Defaults to false.
    pub fn wait_for_ready(self, wait: bool) -> Self {
        Self { wait_for_ready: wait, ..self }
    }

    /// Whether the first failed call cancels the others. Defaults to false.
    pub fn stop_on_error(self, stop: bool) -> Self {
        Self { stop_on_error: stop, ..self }
    }

    /// Whether outcomes are yielded as they finish, rather than in input order. Defaults to false.
    pub fn unordered(self, unordered: bool) -> Self {
        Self { unordered, ..self }
    }

    /// Whether a batch that has stopped still reads the rest of its input, to give each call an
    /// unsent outcome. Defaults to true for an input that states an upper bound on its length.
    pub fn finish_input(self, finish: bool) -> Self {
        Self { finish_input: Some(finish), ..self }
    }

    /// Whether requests are compressed. Defaults to false.
    pub fn gzip(self, gzip: bool) -> Self {
        Self { gzip, ..self }
    }

    /// Whether a successful outcome keeps the server's headers and trailers, at the cost of copying
    /// them. Defaults to false.
    pub fn keep_metadata(self, keep: bool) -> Self {
        Self { keep_metadata: keep, ..self }
    }

    /// Headers for every call.
    pub fn metadata(self, metadata: Metadata) -> Self {
        Self { metadata, ..self }
    }

    /// Asks `source` for headers before each attempt, so that tokens can expire during a batch.
    ///
    /// They replace [`metadata`](Options::metadata) of the same names. An error fails the call, unsent.
    pub fn metadata_with<Fetch>(self, source: impl Fn() -> Fetch + MaybeSendSync + 'static) -> Self
    where
        Fetch: Future<Output = Result<Metadata, Status>> + MaybeSend + 'static,
    {
        Self { metadata_source: Some(Arc::new(source)), ..self }
    }

    /// Sends `authorization: Bearer TOKEN`, with a token from `source` that all calls and batches with these options share.
    ///
    /// `source` is asked when a call first needs a token, and again when one ends as UNAUTHENTICATED: once for all the
    /// calls that had the same token. Each of those is then sent once more, whatever [`retries`](Options::retries)
    /// says, unless a message of a stream has already passed. An error from `source` fails the calls that wait for it.
    ///
    /// A call with its own `authorization` header keeps it.
    pub fn token_with<Fetch>(self, source: impl Fn() -> Fetch + MaybeSendSync + 'static) -> Self
    where
        Fetch: Future<Output = Result<String, Status>> + MaybeSend + 'static,
    {
        Self { token: Some(Arc::new(SharedToken::new(source))), ..self }
    }

    /// How many further attempts a failed call may make, after gRFC A6. Defaults to 0, because a
    /// call that failed may have run.
    ///
    /// The wait doubles from 100 ms to at most 10 s, with 20% jitter, unless the server names one.
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// The codes that are retried. Defaults to UNAVAILABLE.
    pub fn retry_on(self, codes: impl IntoIterator<Item = Code>) -> Self {
        Self { retry_on: codes.into_iter().fold(0, |bits, code| bits | 1 << code as u32), ..self }
    }

    /// Whether retries and hedges to an address pause while its retryable failures outnumber its
    /// successes by 500. Defaults to true.
    pub fn retry_throttle(self, throttle: bool) -> Self {
        Self { retry_throttle: throttle, ..self }
    }

    /// Most attempts started in a second, evenly paced, with retries and hedges. Defaults to no
    /// limit, as does any rate that is not above zero.
    pub fn rate(self, per_second: f64) -> Self {
        // The cast saturates, so the slowest rate is one attempt in 584 years.
        let start_interval = (per_second > 0.0).then(|| Duration::from_nanos((1e9 / per_second) as u64));
        Self { start_interval, ..self }
    }

    /// Sends a second copy of a unary call that has not ended after `delay`, to another replica if
    /// there is one. The first success wins. Defaults to none, because both copies may run.
    ///
    /// An eighth of the permits under `concurrency` and `per_address` is kept for the copies. Under a
    /// concurrency of 1, a copy runs beside its call.
    pub fn hedge(self, delay: impl Into<Option<Duration>>) -> Self {
        Self { hedge: delay.into(), ..self }
    }

    /// Stops the batch once this many calls have succeeded, or once that is out of reach. The rest
    /// end as CANCELLED. Defaults to none.
    pub fn quorum(self, successes: impl Into<Option<u64>>) -> Self {
        Self { quorum: successes.into(), ..self }
    }

    /// Stops the batch when `cancel` is given. Unfinished calls end as CANCELLED.
    pub fn cancel(self, cancel: Cancel) -> Self {
        Self { cancel: Some(cancel), ..self }
    }

    /// The options for calls that a batch needs on the side, such as reflection. They keep what it takes to reach the
    /// servers: the headers, time limits, retries and cancel. The rest have their defaults.
    #[doc(hidden)]
    pub fn for_side_calls(self) -> Self {
        let Self { wait_for_ready, timeout, deadline, retries, .. } = self;
        let (retry_on, cancel) = (self.retry_on | Self::new().retry_on, self.cancel.clone());
        let (poll, usual_timeout) = (self.fleet().and_then(|fleet| fleet.poll), self.usual_timeout());
        let side = Self { wait_for_ready, timeout, deadline, retries, retry_on, cancel, ..self.with_only_headers() };
        if poll.is_none() {
            return side;
        }
        // A batch that polls waits for its servers to come up, but an answer such as "no reflection" is final.
        let side = Self { wait_for_ready: true, timeout: timeout.or(Some(usual_timeout)), ..side };
        side.with_fleet(|fleet| fleet.longest_redial_wait = poll)
    }

    /// The defaults, with these options' headers, header callback and token.
    #[doc(hidden)]
    pub fn with_only_headers(self) -> Self {
        Self { metadata: self.metadata, metadata_source: self.metadata_source, token: self.token, ..Self::new() }
    }

    /// The timeout of a unary call that was given none.
    pub(crate) fn usual_timeout(&self) -> Option<Duration> {
        let polls_until_deadline = self.deadline.is_some() && self.fleet().is_some_and(|fleet| fleet.poll.is_some());
        (!polls_until_deadline).then_some(Self::UNARY_TIMEOUT)
    }

    pub(crate) fn retries_code(&self, code: Code) -> bool {
        self.retry_on >> code as u32 & 1 == 1
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("concurrency", &self.concurrency)
            .field("timeout", &self.timeout)
            .field("deadline", &self.deadline)
            .field("retries", &self.retries)
            .finish_non_exhaustive()
    }
}
