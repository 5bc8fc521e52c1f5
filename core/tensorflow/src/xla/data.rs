//! Handles to values on a server, and their release.

use super::Shape;
use super::cleanup_tasks::CleanupTasks;
use super::messages::{Handle, UnregisterRequest};
use super::rpc::Rpc;
use allcall_batch::support::lock;
use allcall_batch::{Address, BoxFuture, Call, Code, Dispatcher, Options, encode};
use futures_util::{FutureExt, StreamExt};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::{fmt, time::Duration};

const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);
const RELEASE_RETRIES: u32 = 2;

/// A value on a server. Dropping the last clone releases it there, in the background.
///
/// [`Server::settled`](super::Server::settled) waits for that.
#[derive(Clone)]
pub struct Data {
    handle: Arc<OwnedHandle>,
    /// Known for an argument that was sent and for a result, so that it can be checked without asking.
    pub(super) shape: Option<Shape>,
}

struct OwnedHandle {
    id: i64,
    owner: Arc<HandleOwner>,
    is_owned: AtomicBool,
}

impl Data {
    /// The server's number for the value.
    pub fn id(&self) -> i64 {
        self.handle.id
    }

    /// Leaves the value on the server for good. [`Server::adopt`](super::Server::adopt) takes it back.
    pub fn keep(self) -> i64 {
        self.disown();
        self.id()
    }

    pub(super) fn disown(&self) {
        self.handle.is_owned.store(false, Ordering::Release);
    }

    pub(super) fn address(&self) -> &Address {
        &self.handle.owner.address
    }
}

impl Drop for OwnedHandle {
    fn drop(&mut self) {
        if *self.is_owned.get_mut() {
            self.owner.release(self.id);
        }
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Data({} at {})", self.id(), self.address())
    }
}

/// Releases the handles of one server.
pub(super) struct HandleOwner {
    pub(super) address: Address,
    /// How long an abandoned call may still answer with a handle.
    pub(super) grace: Duration,
    /// Makes the release calls. It has no deadline or cancellation, since the caller's have often fired by now.
    pub(super) dispatcher: Dispatcher,
    /// The lists that each cleanup task is added to. They are weak, because a task holds this owner.
    waiters: Vec<Weak<CleanupTasks>>,
    /// The dropped handles that wait to be released. It is `Some` while a task is releasing handles.
    dropped: Mutex<Option<Vec<i64>>>,
}

impl HandleOwner {
    /// An owner that adds each of its cleanup tasks to all of `waiters`.
    pub(super) fn new(
        dispatcher: &Dispatcher,
        address: Address,
        grace: Duration,
        waiters: Vec<Weak<CleanupTasks>>,
    ) -> Arc<Self> {
        let dispatcher = dispatcher.with(|callers| {
            let parallel_rpcs = most_at_one_address(&callers);
            let options = callers.with_only_headers().concurrency(parallel_rpcs).unordered(true);
            options.timeout(RELEASE_TIMEOUT).retries(RELEASE_RETRIES)
        });
        Arc::new(Self { address, grace, dispatcher, waiters, dropped: Mutex::new(None) })
    }

    pub(super) fn own(self: &Arc<Self>, id: i64) -> Data {
        Data { handle: Arc::new(OwnedHandle { id, owner: self.clone(), is_owned: AtomicBool::new(true) }), shape: None }
    }

    pub(super) fn start(&self, task: BoxFuture<'static, ()>) {
        let task = task.shared();
        for waiter in self.waiters.iter().filter_map(Weak::upgrade) {
            waiter.add(task.clone());
        }
        if let Some(spawner) = self.dispatcher.spawner() {
            spawner.spawn(Box::pin(task));
        }
    }

    fn release(self: &Arc<Self>, id: i64) {
        let mut dropped = lock(&self.dropped);
        let is_idle = dropped.is_none();
        dropped.get_or_insert_default().push(id);
        drop(dropped);
        if is_idle {
            self.start(Box::pin(self.clone().release_dropped()));
        }
    }

    async fn release_dropped(self: Arc<Self>) {
        while let Some(ids) = self.take_dropped() {
            // The servers of 2018 take one handle in a call.
            let requests = ids.into_iter().map(|handle| encode(&UnregisterRequest { data: vec![Handle { handle }] }));
            let calls: Vec<_> =
                requests.map(|request| Call::new(&self.address, UnregisterRequest::METHOD, request)).collect();
            let mut outcomes = self.dispatcher.scatter(calls);
            while let Some(outcome) = outcomes.next().await {
                // A server that is gone or frozen would cost as much time again for each handle.
                if !outcome.sent || outcome.code() == Code::DeadlineExceeded {
                    break;
                }
            }
        }
    }

    fn take_dropped(&self) -> Option<Vec<i64>> {
        let mut dropped = lock(&self.dropped);
        let ids = dropped.take().filter(|ids| !ids.is_empty())?;
        *dropped = Some(Vec::new());
        Some(ids)
    }
}

/// How many calls `options` let run at one server.
pub(super) fn most_at_one_address(options: &Options) -> usize {
    options.get_concurrency().min(options.get_per_address().unwrap_or(usize::MAX))
}
