//! Limits that hold for several batches together. Each step has its own policies, and so a batch of its own.
//!
//! An attempt waits here as it would for a full connection: it is queued, and its call's clock stands still.

use allcall_batch::support::{lock, sleep_until};
use allcall_batch::transport::{Attempt, Failure, Replies, Reply, Requests, Stage, async_trait};
use allcall_batch::{Address, Clock, Transport};
use futures_channel::oneshot;
use futures_util::StreamExt;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

/// Timers fire late by about this much. Making up for it keeps high rates within reach.
const CATCH_UP: Duration = Duration::from_millis(5);

pub(super) struct SharedLimits {
    clock: Arc<dyn Clock>,
    running: Option<Arc<Permits>>,
    counts_streams: bool,
    per_address: Option<usize>,
    by_address: Mutex<HashMap<Address, Weak<Permits>>>,
    interval: Option<Duration>,
    next_start: Mutex<Option<Duration>>,
}

impl SharedLimits {
    pub(super) fn new(
        clock: &Arc<dyn Clock>,
        concurrency: Option<usize>,
        per_address: Option<usize>,
        rate: Option<f64>,
    ) -> Self {
        Self {
            clock: clock.clone(),
            running: concurrency.map(Permits::new),
            counts_streams: true,
            per_address,
            by_address: Mutex::default(),
            interval: rate.map(|rate| Duration::from_nanos((1e9 / rate) as u64)),
            next_start: Mutex::default(),
        }
    }

    /// Whether an open stream counts towards the concurrency.
    pub(super) fn counting_streams(self, counts_streams: bool) -> Self {
        Self { counts_streams, ..self }
    }

    /// `transport`, under these limits.
    pub(super) fn over(self: &Arc<Self>, transport: Arc<dyn Transport>) -> Arc<dyn Transport> {
        Arc::new(Limited { limits: self.clone(), transport })
    }

    /// Waits until `attempt` may start. It may run for as long as the permits are held.
    async fn admit(&self, attempt: &Attempt, is_stream: bool) -> [Option<Permit>; 2] {
        let running = self.running.clone().filter(|_| self.counts_streams || !is_stream);
        let mut permits = [None, None];
        // An attempt that waits for its address holds up no other.
        for (permit, of) in permits.iter_mut().zip([self.permits_at(&attempt.address), running]) {
            *permit = match of.map(Permits::take) {
                Some(Ok(permit)) => Some(permit),
                Some(Err(turn)) => {
                    attempt.report(Stage::Queued);
                    turn.await.ok()
                }
                None => None,
            };
        }
        if let Some(start) = self.reserve_start() {
            attempt.report(Stage::Queued);
            sleep_until(&*self.clock, start).await;
        }
        attempt.report(Stage::Sent);
        permits
    }

    fn permits_at(&self, address: &Address) -> Option<Arc<Permits>> {
        let (limit, mut known) = (self.per_address?, lock(&self.by_address));
        if let Some(permits) = known.get(address).and_then(Weak::upgrade) {
            return Some(permits);
        }
        if known.len() == known.capacity() {
            known.retain(|_, permits| permits.strong_count() > 0);
            let in_use = known.len();
            known.reserve(in_use);
        }
        let permits = Permits::new(limit);
        known.insert(address.clone(), Arc::downgrade(&permits));
        Some(permits)
    }

    /// The time at which one more attempt may start, unless that is now.
    fn reserve_start(&self) -> Option<Duration> {
        let (interval, now, mut next) = (self.interval?, self.clock.now(), lock(&self.next_start));
        let start = next.map_or(now, |next| next.max(now.saturating_sub(CATCH_UP)));
        *next = Some(start.saturating_add(interval));
        (start > now).then_some(start)
    }
}

/// The number of permits that are free, and those who wait for one, in order.
struct Permits(Mutex<(usize, VecDeque<oneshot::Sender<Permit>>)>);

struct Permit(Option<Arc<Permits>>);

impl Permits {
    fn new(count: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new((count, VecDeque::new()))))
    }

    fn take(self: Arc<Self>) -> Result<Permit, oneshot::Receiver<Permit>> {
        let mut state = lock(&self.0);
        if state.0 == 0 {
            let (sender, turn) = oneshot::channel();
            state.1.push_back(sender);
            return Err(turn);
        }
        state.0 -= 1;
        drop(state);
        Ok(Permit(Some(self)))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        while let Some(permits) = self.0.take() {
            let mut state = lock(&permits.0);
            let Some(next) = state.1.pop_front() else { return state.0 += 1 };
            drop(state);
            // An attempt that has been aborted hands the permit back.
            self.0 = next.send(Self(Some(permits))).err().and_then(|mut unwanted| unwanted.0.take());
        }
    }
}

struct Limited {
    limits: Arc<SharedLimits>,
    transport: Arc<dyn Transport>,
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Transport for Limited {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        let _permits = self.limits.admit(&attempt, false).await;
        self.transport.unary(attempt).await
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        let permits = self.limits.admit(&attempt, true).await;
        Ok(holding(self.transport.server_stream(attempt).await?, permits))
    }

    async fn request_stream(&self, attempt: Attempt, requests: Requests) -> Result<Replies, Failure> {
        let permits = self.limits.admit(&attempt, true).await;
        Ok(holding(self.transport.request_stream(attempt, requests).await?, permits))
    }
}

fn holding(replies: Replies, permits: [Option<Permit>; 2]) -> Replies {
    Box::pin(replies.inspect(move |_| {
        let _held = &permits;
    }))
}
