//! gRPC over HTTP/2, on the `h2` crate.
//!
//! ```text
//! Grpc → Pool → Link ⇄ Keeper → Connection → Cork → Socket
//!                ↓
//!              Lease → Incoming → core's wire rules
//! ```
//!
//! The pool has one link for each address. Attempts wait at the link and open streams through it,
//! while its keeper, a background future, dials and then polls the connection.

mod buffer;
mod connection;
mod cork;
mod heads;
mod incoming;
mod intake;
mod keeper;
mod lease;
mod link;
mod pool;
mod pump;
mod ration;
mod resets;
mod room;

use super::{Dialer, Executor, lock};
use allcall_core::transport::{Attempt, Failure, Replies, Reply, async_trait};
use allcall_core::wire::{Protocol, Response};
use allcall_core::{Spawner, Transport};
use incoming::{Incoming, Unary};
use link::Kind;
use pool::Pool;
use std::fmt;
use std::sync::{Arc, Mutex};
use tokio::runtime::{self, Handle};

/// Above this, idle connections would cost more memory than dialling again costs time.
const MOST_CONNECTIONS_BY_DEFAULT: u64 = 4096;

/// The `grpc` protocol: one HTTP/2 connection to each address, from a bounded pool.
///
/// Dropping it closes its connections, once their server streams have ended.
pub struct Grpc {
    dialer: Dialer,
    executor: Executor,
    max_connections: usize,
    /// A socket only works while the runtime that made it runs, so each runtime has a pool.
    pools: Mutex<Vec<(runtime::Id, Arc<Pool>)>>,
}

impl Grpc {
    /// A transport whose connections run on `executor`. It is fastest when the batches run there too.
    pub fn new(dialer: Dialer, executor: Executor) -> Self {
        let max_connections = (descriptor_limit() / 4 * 3).clamp(1, MOST_CONNECTIONS_BY_DEFAULT) as usize;
        Self { dialer, executor, max_connections, pools: Mutex::default() }
    }

    /// Most connections open at once, at least 1. Defaults to three quarters of the process's
    /// limit on open files, and no more than 4,096.
    ///
    /// At the limit, a call to a new address closes an idle connection, or waits for one.
    #[must_use]
    pub fn max_connections(self, limit: usize) -> Self {
        Self { max_connections: limit.max(1), ..self }
    }

    fn pool(&self) -> Arc<Pool> {
        let runtime = Handle::current().id();
        let mut pools = lock(&self.pools);
        if let Some((_, pool)) = pools.iter().find(|(owner, _)| *owner == runtime) {
            return pool.clone();
        }
        pools.retain(|(_, pool)| Arc::strong_count(pool) > 1 || pool.is_in_use());
        let pool = Arc::new(Pool::new(self.dialer.clone(), self.executor.clone(), self.max_connections));
        pools.push((runtime, pool.clone()));
        pool
    }
}

#[async_trait]
impl Transport for Grpc {
    async fn unary(&self, mut attempt: Attempt) -> Result<Reply, Failure> {
        let mut lease = self.pool().send(&mut attempt, Kind::Unary).await?;
        let mut response = {
            let (head, body) = lease.response().await?.into_parts();
            let body = Unary::new(Incoming::new(body, lease), &attempt);
            Response::new(Protocol::Grpc, &attempt, head.status.as_u16(), head.headers, body)?
        };
        std::future::poll_fn(|cx| response.poll_unary(cx)).await
    }

    async fn server_stream(&self, mut attempt: Attempt) -> Result<Replies, Failure> {
        let mut lease = self.pool().send(&mut attempt, Kind::ServerStream).await?;
        let (head, body) = lease.response().await?.into_parts();
        let (pump, pumped) = pump::split(Incoming::new(body, lease));
        self.executor.spawn(Box::pin(pump));
        Ok(Response::new(Protocol::Grpc, &attempt, head.status.as_u16(), head.headers, pumped)?.stream())
    }
}

impl fmt::Debug for Grpc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grpc").field("max_connections", &self.max_connections).finish_non_exhaustive()
    }
}

fn descriptor_limit() -> u64 {
    #[cfg(unix)]
    if let Ok((soft, _)) = rlimit::Resource::NOFILE.get() {
        return soft;
    }
    u64::MAX
}
