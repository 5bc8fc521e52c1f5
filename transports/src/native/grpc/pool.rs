//! The current link to each address.

use super::heads::Heads;
use super::intake::Intake;
use super::keeper::Keeper;
use super::lease::Lease;
use super::link::{Kind, Link, Waiter};
use super::room::Room;
use crate::native::{Backoff, Dialer, Executor, lock};
use allcall_core::transport::{Attempt, Failure, Progress};
use allcall_core::{Address, Spawner};
use foldhash::HashMap;
use std::sync::{Arc, Mutex, atomic::AtomicUsize};

/// Fewer links than this are not worth sweeping.
const FIRST_SWEEP: usize = 1024;

pub(super) struct Pool {
    dialer: Dialer,
    executor: Executor,
    room: Arc<Room>,
    /// The open streams of all links.
    streams: Arc<AtomicUsize>,
    links: Mutex<Links>,
}

struct Links {
    by_address: HashMap<Address, Arc<Link>>,
    /// The size at which closed links are next removed.
    sweep_at: usize,
}

impl Pool {
    pub(super) fn new(dialer: Dialer, executor: Executor, max_connections: usize) -> Self {
        let links = Mutex::new(Links { by_address: HashMap::default(), sweep_at: FIRST_SWEEP });
        Self { dialer, executor, room: Room::new(max_connections), streams: Arc::default(), links }
    }

    /// Whether it has any connection or dial.
    pub(super) fn is_in_use(&self) -> bool {
        !self.room.is_empty()
    }

    /// Sends the attempt's request, after waiting for a connection and a place on it.
    pub(super) async fn send(&self, attempt: &mut Attempt, kind: Kind) -> Result<Lease, Failure> {
        let ready = lock(&self.links).by_address.get(&attempt.address).filter(|link| link.try_take_place()).cloned();
        if let Some(link) = ready
            && let Some(lease) = link.open(attempt, kind)?
        {
            return Ok(lease);
        }
        // Boxed, so that the futures of the calls that need not wait stay small.
        Box::pin(self.wait_and_send(attempt, kind)).await
    }

    async fn wait_and_send(&self, attempt: &mut Attempt, kind: Kind) -> Result<Lease, Failure> {
        loop {
            let waiter = self.join(&attempt.address)?;
            if waiter.take_place(attempt).await?
                && let Some(lease) = waiter.link().clone().open(attempt, kind)?
            {
                return Ok(lease);
            }
        }
    }

    /// Joins the address's link. One that has closed is replaced, unless its backoff still runs.
    fn join(&self, address: &Address) -> Result<Waiter, Failure> {
        let endpoint = address.endpoint().map_err(|status| Failure::new(status, Progress::Rejected))?;
        let mut links = lock(&self.links);
        let backoff = match links.by_address.get(address) {
            Some(link) if !link.is_closed() => return Ok(Waiter::new(link.clone())),
            Some(link) => link.backoff_unless_down()?,
            None => Backoff::default(),
        };
        if links.by_address.len() >= links.sweep_at {
            links.by_address.retain(|_, link| !link.is_closed() || link.backoff_unless_down().is_err());
            links.sweep_at = FIRST_SWEEP.max(2 * links.by_address.len());
        }
        let heads = Heads::new(endpoint, self.dialer.uses_tls(endpoint));
        let link = Arc::new(Link::new(address.clone(), heads, Intake::new(self.streams.clone()), backoff));
        links.by_address.insert(address.clone(), link.clone());
        drop(links);
        // The keeper gives up on a link that nobody waits at, so the waiter comes first.
        let waiter = Waiter::new(link.clone());
        let keeper = Keeper::new(link, endpoint.clone(), self.dialer.clone(), self.room.clone());
        self.executor.spawn(Box::pin(keeper.run()));
        Ok(waiter)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        lock(&self.links).by_address.values().for_each(|link| link.close());
    }
}
