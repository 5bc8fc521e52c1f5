//! The connections of every native adapter: when to dial, which one an attempt uses, and when to close one.
//!
//! ```text
//! Pool → Server (one for each address) → Permits ⇄ ConnectionTask → the adapter's Connection
//!                                           ↓
//!                                        Permit → the adapter's Handle
//! ```
//!
//! An attempt needs a *permit*: the right to have one request open on one connection. [`Permits`] hands them out, and
//! decides when an address needs another connection. Each connection has a task, which dials and then polls it.

mod connection_limit;
mod connection_task;
mod connector;
mod permits;

pub(super) use connector::{Connection, Connector, Health, Report, StreamLimit, Target};

use super::{Dialer, Executor};
use crate::http2::Kind;
use crate::lock;
use allcall_core::transport::{Attempt, Failure, Progress, Stage};
use allcall_core::{Address, Spawner};
use connection_limit::ConnectionLimit;
use connection_task::ConnectionTask;
use foldhash::HashMap;
use permits::{Permits, Ticket};
use std::future::poll_fn;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{task::Poll, time::Duration};
use tokio::{runtime, time::Instant};

/// Above this, idle connections would cost more memory than dialling again costs time.
const MOST_CONNECTIONS_BY_DEFAULT: u64 = 16_384;
/// Fewer addresses than this are not worth sweeping.
const FIRST_SWEEP: usize = 1024;

/// How many connections a transport has, and how it watches them.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PoolOptions {
    /// Most connections open at once. Defaults to three quarters of the limit on open files, and at most 16,384.
    pub max_connections: Option<NonZeroUsize>,
    /// The number of connections to each address. By default there is one, and more while calls wait for them.
    pub per_address: Option<NonZeroUsize>,
    /// The silence after which an HTTP/2 server is pinged. By default it never is.
    pub keepalive: Option<Duration>,
}

/// Dropping it closes its connections, once their calls have ended.
pub(super) struct Pool<C: Connector> {
    shared: Arc<Shared<C>>,
    /// A socket only works while the runtime that made it runs, so runtimes share no connections.
    runtimes: Mutex<Vec<Runtime<C>>>,
}

struct Shared<C> {
    connector: C,
    dialer: Dialer,
    executor: Executor,
    options: PoolOptions,
    /// The attempts that have a permit or wait for one.
    attempts: AtomicUsize,
}

struct Runtime<C: Connector> {
    id: runtime::Id,
    limit: Arc<ConnectionLimit>,
    servers: HashMap<Address, Arc<Server<C>>>,
    /// The number of servers at which those with nothing to remember are next removed.
    sweep_at: usize,
}

/// One address.
struct Server<C: Connector> {
    shared: Arc<Shared<C>>,
    address: Address,
    runtime: runtime::Handle,
    limit: Arc<ConnectionLimit>,
    permits: Mutex<Permits<Arc<Pooled<C>>>>,
}

/// One connection that is ready.
struct Pooled<C: Connector> {
    server: Arc<Server<C>>,
    key: usize,
    handle: C::Handle,
}

impl<C: Connector> Pool<C> {
    /// A pool whose connections run on `executor`.
    pub(super) fn new(connector: C, dialer: Dialer, executor: Executor, options: PoolOptions) -> Self {
        let shared = Arc::new(Shared { connector, dialer, executor, options, attempts: AtomicUsize::new(0) });
        Self { shared, runtimes: Mutex::default() }
    }

    /// Waits for a permit at the attempt's address. It reports the attempt's stage meanwhile, and takes the time that
    /// its clock has run off its timeout.
    pub(super) async fn permit(&self, attempt: &mut Attempt, kind: Kind) -> Result<Permit<C>, Failure> {
        match self.free_permit(&attempt.address, kind) {
            Some(permit) => Ok(permit),
            // Boxed, so that the futures of the calls that need not wait stay small.
            None => Box::pin(self.wait_for_permit(attempt, kind)).await,
        }
    }

    #[inline]
    fn free_permit(&self, address: &Address, kind: Kind) -> Option<Permit<C>> {
        let id = runtime::Handle::current().id();
        let runtimes = lock(&self.runtimes);
        let server = runtimes.iter().find(|runtime| runtime.id == id)?.servers.get(address)?;
        let pooled = lock(&server.permits).take_free(kind)?;
        self.shared.attempts.fetch_add(1, Relaxed);
        Some(Permit { pooled, kind, is_returned: true })
    }

    async fn wait_for_permit(&self, attempt: &mut Attempt, kind: Kind) -> Result<Permit<C>, Failure> {
        attempt.address.endpoint().map_err(|status| Failure::new(status, Progress::Rejected))?;
        let server = self.server(&attempt.address);
        if let Some(longest) = attempt.longest_redial_wait {
            lock(&server.permits).shorten_backoff(longest);
        }
        let mut waiter = Waiter::join(server, kind, attempt.is_unlimited);
        let mut connecting_since: Option<Instant> = None;
        let pooled = poll_fn(|cx| {
            if let Some(since) = connecting_since.take() {
                attempt.timeout = attempt.timeout.map(|left| left.saturating_sub(since.elapsed()));
            }
            let mut permits = lock(&waiter.server.permits);
            if let Some(answer) = permits.answer(waiter.ticket, cx.waker()) {
                waiter.is_answered = true;
                return Poll::Ready(answer);
            }
            attempt.report(permits.stage());
            if permits.stage() == Stage::Connecting {
                connecting_since = Some(Instant::now());
            }
            Poll::Pending
        });
        let pooled = pooled.await?;
        self.shared.attempts.fetch_add(1, Relaxed);
        Ok(Permit { pooled, kind, is_returned: true })
    }

    fn server(&self, address: &Address) -> Arc<Server<C>> {
        let (handle, options) = (runtime::Handle::current(), self.shared.options);
        let mut runtimes = lock(&self.runtimes);
        if !runtimes.iter().any(|runtime| runtime.id == handle.id()) {
            runtimes.retain_mut(|runtime| runtime.sweep() > 0);
            let limit = ConnectionLimit::new(options.max_connections.map_or_else(default_limit, NonZeroUsize::get));
            runtimes.push(Runtime { id: handle.id(), limit, servers: HashMap::default(), sweep_at: FIRST_SWEEP });
        }
        let runtime = runtimes.iter_mut().find(|runtime| runtime.id == handle.id()).expect("it was just added");
        if runtime.servers.len() >= runtime.sweep_at {
            runtime.sweep();
        }
        let per_address = options.per_address.and_then(|count| NonZeroUsize::new(count.get().min(runtime.limit.size)));
        let server = runtime.servers.entry(address.clone()).or_insert_with(|| {
            Arc::new(Server {
                shared: self.shared.clone(),
                address: address.clone(),
                runtime: handle,
                limit: runtime.limit.clone(),
                permits: Mutex::new(Permits::new(per_address, options.keepalive)),
            })
        });
        server.clone()
    }
}

impl<C: Connector> Drop for Pool<C> {
    fn drop(&mut self) {
        for server in lock(&self.runtimes).iter().flat_map(|runtime| runtime.servers.values()) {
            lock(&server.permits).retire_all();
        }
    }
}

impl<C: Connector> Runtime<C> {
    /// Forgets the servers that have no connection, attempt or backoff. Returns how many are left.
    fn sweep(&mut self) -> usize {
        self.servers.retain(|_, server| Arc::strong_count(server) > 1 || lock(&server.permits).is_backing_off());
        self.sweep_at = FIRST_SWEEP.max(2 * self.servers.len());
        self.servers.len()
    }
}

impl<C: Connector> Server<C> {
    /// Changes the permits, and then starts the dials that they call for.
    #[inline]
    fn edit<T>(self: &Arc<Self>, change: impl FnOnce(&mut Permits<Arc<Pooled<C>>>) -> T) -> T {
        let mut permits = lock(&self.permits);
        let result = change(&mut permits);
        if let Some(dials) = permits.take_new_dials() {
            // A runtime that is shutting down drops a new task at once, which takes this lock.
            drop(permits);
            self.start(dials);
        }
        result
    }

    fn start(self: &Arc<Self>, dials: Vec<usize>) {
        // A permit may be dropped on any thread.
        let _entered = self.runtime.enter();
        for key in dials {
            self.shared.executor.spawn(Box::pin(ConnectionTask::new(self.clone(), key).run()));
        }
    }
}

/// An attempt in a server's queue. Dropping it leaves the queue.
struct Waiter<C: Connector> {
    server: Arc<Server<C>>,
    ticket: Ticket,
    is_answered: bool,
}

impl<C: Connector> Waiter<C> {
    fn join(server: Arc<Server<C>>, kind: Kind, is_unlimited: bool) -> Self {
        server.shared.attempts.fetch_add(1, Relaxed);
        let ticket = server.edit(|permits| permits.join(kind, is_unlimited));
        Self { server, ticket, is_answered: false }
    }
}

impl<C: Connector> Drop for Waiter<C> {
    fn drop(&mut self) {
        self.server.shared.attempts.fetch_sub(1, Relaxed);
        if !self.is_answered {
            self.server.edit(|permits| permits.leave(self.ticket));
        }
    }
}

/// The right to have one request open on a connection. Dropping it passes it on.
pub(super) struct Permit<C: Connector> {
    pooled: Arc<Pooled<C>>,
    kind: Kind,
    /// False if the connection keeps it.
    is_returned: bool,
}

impl<C: Connector> Permit<C> {
    #[inline]
    pub(super) fn handle(&self) -> &C::Handle {
        &self.pooled.handle
    }

    /// The request is cancelled but still open, so the connection keeps the permit until it reports it as freed.
    pub(super) fn leave_with_connection(&mut self) {
        self.is_returned = false;
    }

    /// Sends later attempts to another connection.
    #[cfg(any(feature = "grpc-tonic", feature = "grpc-web"))]
    pub(super) fn retire_connection(&self) {
        self.pooled.server.edit(|permits| permits.retire(self.pooled.key));
    }
}

impl<C: Connector> Drop for Permit<C> {
    #[inline]
    fn drop(&mut self) {
        let Pooled { server, key, .. } = &*self.pooled;
        server.shared.attempts.fetch_sub(1, Relaxed);
        server.edit(|permits| permits.give_back(*key, self.kind, self.is_returned));
    }
}

fn default_limit() -> usize {
    #[cfg(unix)]
    let open_files = rlimit::Resource::NOFILE.get_soft().unwrap_or(u64::MAX);
    #[cfg(not(unix))]
    let open_files = u64::MAX;
    (open_files / 4 * 3).clamp(1, MOST_CONNECTIONS_BY_DEFAULT) as usize
}
