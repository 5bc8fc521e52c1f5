//! The entry point: runs batches over a transport.

use crate::container::{Consumer, Events, Outcomes};
use crate::{Call, Clock, Options, Outcome, Registry, Spawner, Status, Transport};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use std::{fmt, sync::Arc};

/// Runs batches of calls. It is cheap to clone, and clones share their connections.
///
/// Nothing is sent until the returned future or stream is polled. Dropping it aborts its calls.
#[derive(Clone)]
pub struct Dispatcher {
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) spawner: Option<Arc<dyn Spawner>>,
    pub(crate) options: Arc<Options>,
    registry: Arc<Registry>,
}

impl Dispatcher {
    /// A dispatcher with the default options, whose calls go over `protocol`.
    pub fn new(registry: Registry, protocol: &str, clock: Arc<dyn Clock>) -> Result<Self, Status> {
        let transport = registry.get(protocol)?;
        Ok(Self { transport, clock, spawner: None, options: Arc::default(), registry: Arc::new(registry) })
    }

    /// A dispatcher with one transport and no named protocols, which spares the npm package the registry's code.
    #[doc(hidden)]
    pub fn over(transport: Arc<dyn Transport>, clock: Arc<dyn Clock>) -> Self {
        Self { transport, clock, spawner: None, options: Arc::default(), registry: Arc::new(Registry::new()) }
    }

    /// Runs attempts on `spawner`. Without one, they only advance while their batch is being polled.
    #[must_use]
    pub fn with_spawner(&self, spawner: Arc<dyn Spawner>) -> Self {
        Self { spawner: Some(spawner), ..self.clone() }
    }

    /// The same dispatcher, but its attempts only advance while their batch is being polled, and end as it is dropped.
    #[must_use]
    #[doc(hidden)]
    pub fn without_spawner(&self) -> Self {
        Self { spawner: None, ..self.clone() }
    }

    /// The same dispatcher, with its calls going over `transport`.
    #[must_use]
    pub fn with_transport(&self, transport: Arc<dyn Transport>) -> Self {
        Self { transport, ..self.clone() }
    }

    /// A dispatcher on the same connections, with its options changed by `change`.
    #[must_use]
    pub fn with(&self, change: impl FnOnce(Options) -> Options) -> Self {
        Self { options: Arc::new(change(Options::clone(&self.options))), ..self.clone() }
    }

    /// The limits and policies of its batches.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The transport of the calls that name no other.
    pub fn transport(&self) -> &Arc<dyn Transport> {
        &self.transport
    }

    /// What runs its attempts in the background, if anything does.
    pub fn spawner(&self) -> Option<&Arc<dyn Spawner>> {
        self.spawner.as_ref()
    }

    /// The protocols that calls can use.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// The clock that calls are timed by.
    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.clock
    }

    /// Makes one call, under the same timeout and policies as any other.
    pub async fn call(&self, call: Call) -> Outcome {
        let only = Events::new(self, stream::iter([call]), Consumer::Gathers);
        Outcomes::new(only).next().await.expect("an admitted call gets an outcome")
    }

    /// Makes every call and returns its outcome, in input order. This is TensorFlow's `TryRpc`.
    pub async fn gather(&self, calls: impl IntoIterator<Item = Call>) -> Vec<Outcome> {
        let (mut ending, capacity) = self.in_order_of_ending(calls);
        let mut outcomes = Vec::with_capacity(capacity);
        while let Some(outcome) = ending.next().await {
            outcomes.push(outcome);
        }
        // The indices are a permutation of the positions, so each swap puts one outcome in place.
        for position in 0..outcomes.len() {
            while outcomes[position].index as usize != position {
                let home = outcomes[position].index as usize;
                outcomes.swap(position, home);
            }
        }
        outcomes
    }

    /// Makes every call and returns all the responses in input order, or the status of the call
    /// that failed first in time. This is TensorFlow's `Rpc`.
    ///
    /// The other calls still finish, unless [`Options::stop_on_error`] is set. A batch that stops before it has
    /// read all of `calls` is an error, even if those that it made succeeded.
    pub async fn responses(&self, calls: impl IntoIterator<Item = Call>) -> Result<Vec<Bytes>, Status> {
        let mut calls = calls.into_iter().fuse();
        let (mut outcomes, capacity) = self.in_order_of_ending(calls.by_ref());
        let (mut responses, mut failure) = (Vec::with_capacity(capacity), None);
        while let Some(outcome) = outcomes.next().await {
            let index = outcome.index as usize;
            responses.resize(responses.len().max(index + 1), Bytes::new());
            match outcome.result {
                Ok(response) => responses[index] = response,
                Err(status) => failure = failure.or(Some(status)),
            }
        }
        let stopped = outcomes.stopped();
        drop(outcomes);
        match (failure, stopped) {
            (Some(status), _) => Err(status),
            (None, Some(stop)) if calls.next().is_some() => Err(stop.status()),
            (None, _) => Ok(responses),
        }
    }

    /// Yields each call's outcome, in input order unless [`Options::unordered`] is set.
    ///
    /// The calls are read as they are needed, so memory follows [`Options::window`].
    pub fn scatter<I: IntoIterator<Item = Call>>(&self, calls: I) -> Outcomes<stream::Iter<I::IntoIter>> {
        self.scatter_from(stream::iter(calls))
    }

    /// As [`scatter`](Self::scatter), for calls that arrive over time.
    pub fn scatter_from<S: Stream<Item = Call>>(&self, calls: S) -> Outcomes<S> {
        Outcomes::new(Events::new(self, calls, Consumer::TakesOutcomes))
    }

    /// Opens each call as a server stream, unless it has another [kind](Call::kind), and yields messages and outcomes as they come.
    ///
    /// A consumer that falls behind slows the servers down. Streams are not hedged, and are only
    /// retried before the server has answered.
    pub fn streams<I: IntoIterator<Item = Call>>(&self, calls: I) -> Events<stream::Iter<I::IntoIter>> {
        self.streams_from(stream::iter(calls))
    }

    /// As [`streams`](Self::streams), for calls that arrive over time.
    pub fn streams_from<S: Stream<Item = Call>>(&self, calls: S) -> Events<S> {
        Events::new(self, calls, Consumer::TakesEvents)
    }

    /// The outcomes, and how many to make room for.
    fn in_order_of_ending<I: IntoIterator<Item = Call>>(
        &self,
        calls: I,
    ) -> (Outcomes<stream::Iter<I::IntoIter>>, usize) {
        let calls = calls.into_iter();
        // An endless input, to be ended by a deadline or a quorum, claims a huge length.
        let capacity = calls.size_hint().0.min(1 << 20);
        (Outcomes::new(Events::new(self, stream::iter(calls), Consumer::Gathers)), capacity)
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher").field("options", &self.options).field("protocols", &self.registry).finish()
    }
}
