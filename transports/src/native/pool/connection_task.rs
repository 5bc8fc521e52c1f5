//! One connection's life: it waits under the limit on connections, dials, is polled, and closes.

use super::connection_limit::ConnectionPermit;
use super::permits::Demand;
use super::{Connection, Connector, Health, Pooled, Server, Target};
use crate::lock;
use allcall_core::transport::Endpoint;
use allcall_core::{Code, Status};
use futures_util::FutureExt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// A connection without calls for this long is closed.
const IDLE: Duration = Duration::from_secs(60);
/// A connection without calls for this long may have closed unnoticed.
const STALE: Duration = Duration::from_millis(100);

pub(super) struct ConnectionTask<C: Connector> {
    server: Arc<Server<C>>,
    key: usize,
    keepalive: Option<Duration>,
    dial: Dial,
}

/// How far a task got with its dial.
enum Dial {
    Unfinished,
    Failed(Status),
    /// It succeeded, or nobody wanted it any more.
    Finished,
}

impl<C: Connector> ConnectionTask<C> {
    pub(super) fn new(server: Arc<Server<C>>, key: usize) -> Self {
        let keepalive = lock(&server.permits).keepalive();
        Self { server, key, keepalive, dial: Dial::Unfinished }
    }

    pub(super) async fn run(mut self) {
        // Boxed, so that the dial's memory is freed for the rest of the connection's life.
        match Box::pin(self.connect()).await {
            Ok(Some((connection, permit))) => {
                self.dial = Dial::Finished;
                self.serve(connection, permit).await;
            }
            Ok(None) => self.dial = Dial::Finished,
            Err(status) => self.dial = Dial::Failed(status),
        }
    }

    /// `None` if the connection stops being wanted before it is ready.
    async fn connect(&self) -> Result<Option<(C::Connection, ConnectionPermit)>, Status> {
        let (shared, endpoint) = (&self.server.shared, self.server.address.endpoint()?);
        let target = self.target(endpoint);
        while let Some(mut permit) = self.wait_under_limit().await {
            let greet = |socket| shared.connector.greet(socket, &target);
            let mut dial = pin!(shared.dialer.connect_then(endpoint, C::ALPN, greet));
            // A dial goes on after its attempts have given up, since later ones gain by it.
            let dialled = poll_fn(|cx| {
                let demand = self.server.edit(|permits| permits.demand(self.key, cx.waker()));
                if gives_way(cx, demand, &mut permit) { Poll::Ready(None) } else { dial.poll_unpin(cx).map(Some) }
            });
            match dialled.await {
                Some(Ok((handle, connection))) => {
                    let pooled = Arc::new(Pooled { server: self.server.clone(), key: self.key, handle });
                    self.server.edit(|permits| permits.connected(self.key, pooled));
                    return Ok(Some((connection, permit)));
                }
                Some(Err(fault)) if fault.is_out_of_descriptors() && permit.lower_limit() => {}
                Some(Err(fault)) => return Err(shared.dialer.explain(endpoint, &fault)),
                None => break,
            }
        }
        Ok(None)
    }

    fn target<'a>(&'a self, endpoint: &'a Endpoint) -> Target<'a> {
        let dialer = &self.server.shared.dialer;
        Target {
            address: &self.server.address,
            uses_tls: dialer.uses_tls(endpoint),
            authority: dialer.authority(endpoint),
            path_prefix: endpoint.path_prefix(),
            keepalive: self.keepalive,
        }
    }

    /// `None` if every attempt has left before there is room.
    async fn wait_under_limit(&self) -> Option<ConnectionPermit> {
        let mut coming = match self.server.limit.acquire() {
            Ok(permit) => return Some(permit),
            Err(coming) => coming,
        };
        self.server.edit(|permits| permits.set_held_back(self.key, true));
        let permit = poll_fn(|cx| match self.server.edit(|permits| permits.demand(self.key, cx.waker())) {
            Demand::Needed => coming.poll_unpin(cx).map(Result::ok),
            Demand::Idle | Demand::Close => Poll::Ready(None),
        });
        let permit = permit.await?;
        self.server.edit(|permits| permits.set_held_back(self.key, false));
        Some(permit)
    }

    async fn serve(&self, mut connection: C::Connection, mut permit: ConnectionPermit) {
        let born = Instant::now();
        let mut timer = pin!(sleep(IDLE));
        let mut timer_at = Duration::MAX;
        let mut idle_since: Option<Duration> = None;
        let mut last_turn = Duration::ZERO;
        let mut log = self.server.shared.dialer.log();
        poll_fn(|cx| {
            let now = born.elapsed();
            // A runtime that has stood still between batches does not know yet that the server has gone. Once it has
            // looked at its sockets, the new calls are found unsent and move on.
            if now > std::mem::replace(&mut last_turn, now) + STALE && idle_since.is_some() {
                let _ = pin!(tokio::task::yield_now()).poll(cx);
                return Poll::Pending;
            }
            let report = connection.poll(cx, now, self.server.shared.attempts.load(Relaxed));
            let (demand, was_used) = self.server.edit(|permits| {
                if let Some(refused) = self.keepalive.filter(|_| report.pings_too_often) {
                    permits.slow_down_pings(refused);
                }
                permits.report(self.key, &report, || connection.refusal());
                (permits.demand(self.key, cx.waker()), permits.take_was_used(self.key))
            });
            if let Some(log) = log.take_if(|_| matches!(report.health, Health::Draining | Health::Ended)) {
                log(&format!(
                    "connection to {}: no more calls: {}",
                    self.server.address,
                    connection.refusal().message()
                ));
            }
            if report.health == Health::Ended {
                return Poll::Ready(());
            }
            idle_since = (demand == Demand::Idle).then(|| idle_since.filter(|_| !was_used).unwrap_or(now));
            if gives_way(cx, demand, &mut permit) || idle_since.is_some_and(|since| now >= since + IDLE) {
                // An attempt on another thread may have just taken a permit, and then goes first.
                let demand = self.server.edit(|permits| {
                    permits.retire(self.key);
                    permits.demand(self.key, cx.waker())
                });
                if demand == Demand::Close {
                    connection.say_goodbye(cx);
                    return Poll::Ready(());
                }
            }
            // A timer that is set for earlier is left to fire, since moving it at every turn would cost more.
            let wake_at = report.next_wake.unwrap_or(Duration::MAX).min(idle_since.unwrap_or(now) + IDLE);
            if wake_at < timer_at || timer.is_elapsed() {
                timer_at = wake_at;
                timer.as_mut().reset(born + wake_at);
                // The executor polls a task with the same waker each time, so the timer need not be polled again.
                if timer.poll_unpin(cx).is_ready() {
                    cx.waker().wake_by_ref();
                }
            }
            Poll::Pending
        })
        .await;
    }
}

/// Whether a connection or its dial should end, because it is of no use or another needs its permit.
fn gives_way(cx: &mut Context<'_>, demand: Demand, permit: &mut ConnectionPermit) -> bool {
    match demand {
        Demand::Close => true,
        Demand::Idle => permit.offer(cx.waker()),
        Demand::Needed => {
            permit.keep();
            false
        }
    }
}

impl<C: Connector> Drop for ConnectionTask<C> {
    fn drop(&mut self) {
        let failure = match std::mem::replace(&mut self.dial, Dial::Finished) {
            // Those who wait must fail, since the next dial would end the same way.
            Dial::Unfinished => {
                let cause = "the dial panicked, or its runtime shut down";
                Some(Status::new(Code::Unavailable, format!("cannot connect to {}: {cause}", self.server.address)))
            }
            Dial::Failed(status) => Some(status),
            Dial::Finished => None,
        };
        self.server.edit(|permits| permits.gone(self.key, failure));
    }
}
