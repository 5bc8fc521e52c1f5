//! The connections of a stock client, and the one dial that all calls to an unproven address share.

use crate::native::{Backoff, Dialer, lock};
use allcall_core::transport::{Attempt, Endpoint, Failure, Progress, Stage};
use allcall_core::{Address, BoxFuture, Code, Status};
use futures_util::future::{FutureExt, Shared};
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::{pin::pin, time::Duration};
use tokio::runtime::{self, Handle};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, TryAcquireError};
use tokio::time::Instant;

/// Half of the usual limit on open files.
pub(super) const DEFAULT_SIZE: usize = 512;
/// A connection is closed once it has had no new call for this long, and has none left.
const IDLE: Duration = Duration::from_secs(60);

/// How often a queued call checks that its connection is still worth waiting for.
const REVIEW: Duration = Duration::from_millis(500);

/// Whether a request is expected to end by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Unary,
    Stream,
}

/// One connection of a stock client.
pub(super) trait Client: Send + Sync + Sized + 'static {
    /// Whether calls queue for an address's one connection, rather than open more.
    const MULTIPLEXES: bool;

    /// Connects, and adds a permit to `places` for each request that may be open at once.
    /// The client closes `places` when the connection takes no more.
    fn dial(
        dialer: &Dialer,
        to: &Endpoint,
        places: Arc<Semaphore>,
    ) -> impl Future<Output = Result<Self, Status>> + Send;
}

struct Connection<C> {
    client: C,
    places: Arc<Semaphore>,
    /// The places that server streams do not hold.
    beside_streams: AtomicUsize,
    last_used: Mutex<Instant>,
}

impl<C: Client> Connection<C> {
    /// Server streams may never end, so calls do not queue behind them alone.
    fn is_worth_waiting_for(&self) -> bool {
        C::MULTIPLEXES && self.beside_streams.load(Ordering::Relaxed) > 0
    }

    /// `None` once the connection has closed, or has filled with server streams.
    async fn wait_for_place(&self) -> Option<OwnedSemaphorePermit> {
        let mut place = pin!(self.places.clone().acquire_owned());
        while self.is_worth_waiting_for() {
            if let Ok(place) = tokio::time::timeout(REVIEW, &mut place).await {
                return place.ok();
            }
        }
        None
    }
}

/// The right to have one request open on a connection.
pub(super) struct Lease<C> {
    connection: Arc<Connection<C>>,
    kind: Kind,
    _place: OwnedSemaphorePermit,
}

impl<C> Lease<C> {
    fn new(connection: Arc<Connection<C>>, kind: Kind, place: OwnedSemaphorePermit) -> Self {
        *lock(&connection.last_used) = Instant::now();
        connection.beside_streams.fetch_sub((kind == Kind::Stream).into(), Ordering::Relaxed);
        Self { connection, kind, _place: place }
    }

    pub(super) fn client(&self) -> &C {
        &self.connection.client
    }

    /// Sends later calls, and those that wait, to another connection.
    pub(super) fn retire(&self) {
        self.connection.places.close();
    }
}

impl<C> Drop for Lease<C> {
    fn drop(&mut self) {
        self.connection.beside_streams.fetch_add((self.kind == Kind::Stream).into(), Ordering::Relaxed);
    }
}

/// A socket only works while the runtime that made it runs.
type Key = (runtime::Id, Address);
type Dial<C> = Shared<BoxFuture<'static, Result<Arc<Connection<C>>, Failure>>>;

enum Health<C> {
    Unproven,
    Dialling(Dial<C>),
    Up,
    Down { status: Status, until: Instant },
}

struct Site<C> {
    health: Health<C>,
    backoff: Backoff,
    connections: Vec<Arc<Connection<C>>>,
}

/// What a call does next for a connection.
enum Next<C> {
    Use(Arc<Connection<C>>, OwnedSemaphorePermit),
    Queue(Arc<Connection<C>>),
    Share(Dial<C>),
    DialAlone,
}

pub(super) struct Pool<C> {
    dialer: Dialer,
    /// Unused connections are closed to keep to this many. Those in use follow the batches' concurrency.
    size: usize,
    sites: Mutex<HashMap<Key, Site<C>>>,
}

impl<C: Client> Pool<C> {
    pub(super) fn new(dialer: Dialer, size: usize) -> Arc<Self> {
        Arc::new(Self { dialer, size, sites: Mutex::default() })
    }

    pub(super) fn dialer(&self) -> &Dialer {
        &self.dialer
    }

    /// Waits for a place on a connection to the attempt's address, which must be `endpoint`.
    pub(super) async fn lease(
        self: &Arc<Self>,
        attempt: &Attempt,
        endpoint: &Endpoint,
        kind: Kind,
    ) -> Result<Lease<C>, Failure> {
        let key = (Handle::current().id(), attempt.address.clone());
        loop {
            attempt.report(Stage::Connecting);
            let new = match self.next(&key, endpoint)? {
                Next::Use(connection, place) => return Ok(Lease::new(connection, kind, place)),
                Next::Queue(connection) => {
                    attempt.report(Stage::Queued);
                    let Some(place) = connection.wait_for_place().await else { continue };
                    return Ok(Lease::new(connection, kind, place));
                }
                Next::Share(dial) => dial.await?,
                Next::DialAlone => self.dial(&key, endpoint).await?,
            };
            match new.places.clone().try_acquire_owned() {
                Ok(place) => return Ok(Lease::new(new, kind, place)),
                Err(TryAcquireError::NoPermits) => {}
                // A server that closes each connection at once must not be dialled in a tight loop.
                Err(TryAcquireError::Closed) => {
                    let status = Status::new(Code::Unavailable, "the server closed the connection before the call");
                    return Err(Failure::new(status, Progress::Unprocessed));
                }
            }
        }
    }

    fn next(self: &Arc<Self>, key: &Key, endpoint: &Endpoint) -> Result<Next<C>, Failure> {
        let mut sites = lock(&self.sites);
        let site = sites.entry(key.clone()).or_insert_with(Site::new);
        site.connections.retain(|connection| !connection.places.is_closed());
        for connection in &site.connections {
            match connection.places.clone().try_acquire_owned() {
                Ok(place) => return Ok(Next::Use(connection.clone(), place)),
                Err(_) if connection.is_worth_waiting_for() => return Ok(Next::Queue(connection.clone())),
                Err(_) => {}
            }
        }
        match &site.health {
            Health::Down { status, until } if *until > Instant::now() => Err(not_connected(status.clone(), *until)),
            Health::Dialling(dial) => Ok(Next::Share(dial.clone())),
            Health::Up if !C::MULTIPLEXES && !site.connections.is_empty() => Ok(Next::DialAlone),
            _ => {
                // On a task of its own, the dial outlives the call that started it.
                let (pool, key, endpoint) = (self.clone(), key.clone(), endpoint.clone());
                let task = tokio::spawn(async move { pool.dial(&key, &endpoint).await });
                let stopped = |_| not_connected(Status::new(Code::Unavailable, "the runtime stopped"), Instant::now());
                let dial = task.map(move |ended| ended.map_err(stopped)?).boxed().shared();
                site.health = Health::Dialling(dial.clone());
                Ok(Next::Share(dial))
            }
        }
    }

    async fn dial(self: &Arc<Self>, key: &Key, endpoint: &Endpoint) -> Result<Arc<Connection<C>>, Failure> {
        self.make_room();
        let places = Arc::new(Semaphore::new(0));
        let dialled = C::dial(&self.dialer, endpoint, places.clone()).await;
        let mut sites = lock(&self.sites);
        let site = sites.entry(key.clone()).or_insert_with(Site::new);
        let client = dialled.map_err(|status| site.fail(status))?;
        let beside_streams = places.available_permits().into();
        let connection = Arc::new(Connection { client, places, beside_streams, last_used: Instant::now().into() });
        (site.health, site.backoff) = (Health::Up, Backoff::default());
        site.connections.push(connection.clone());
        tokio::spawn(close_when_idle(Arc::downgrade(self), key.clone(), Arc::downgrade(&connection)));
        Ok(connection)
    }

    /// Forgets the connections that have been unused for longest, and addresses with nothing to remember.
    fn make_room(&self) {
        let mut sites = lock(&self.sites);
        let connections = || sites.values().flat_map(|site| &site.connections);
        let open = connections().count();
        if open < self.size && sites.len() < self.size {
            return;
        }
        let mut unused: Vec<Instant> = connections().filter_map(unused_since).collect();
        unused.sort_unstable();
        let newest_to_close = unused.into_iter().take((open + 1).saturating_sub(self.size)).next_back();
        let now = Instant::now();
        sites.retain(|_, site| {
            site.connections
                .retain(|connection| unused_since(connection).is_none_or(|since| Some(since) > newest_to_close));
            match site.health {
                Health::Dialling(_) => true,
                Health::Down { until, .. } if until > now => true,
                _ => !site.connections.is_empty(),
            }
        });
    }
}

impl<C> Site<C> {
    fn new() -> Self {
        Self { health: Health::Unproven, backoff: Backoff::default(), connections: Vec::new() }
    }

    /// Dials that fail side by side count as one.
    fn fail(&mut self, status: Status) -> Failure {
        let until = match self.health {
            Health::Down { until, .. } => until,
            _ => Instant::now() + self.backoff.next_wait(),
        };
        self.health = Health::Down { status: status.clone(), until };
        not_connected(status, until)
    }
}

fn not_connected(status: Status, until: Instant) -> Failure {
    let mut failure = Failure::new(status, Progress::NotConnected);
    failure.redial_after = Some(until.saturating_duration_since(Instant::now()));
    failure
}

/// `None` while anything but the pool holds the connection.
fn unused_since<C>(connection: &Arc<Connection<C>>) -> Option<Instant> {
    (Arc::strong_count(connection) == 1).then(|| *lock(&connection.last_used))
}

async fn close_when_idle<C>(pool: Weak<Pool<C>>, key: Key, connection: Weak<Connection<C>>) {
    while connection.strong_count() > 0 {
        tokio::time::sleep(IDLE).await;
        let Some(pool) = pool.upgrade() else { return };
        if let Some(site) = lock(&pool.sites).get_mut(&key) {
            site.connections.retain(|connection| unused_since(connection).is_none_or(|since| since.elapsed() < IDLE));
        }
    }
}
