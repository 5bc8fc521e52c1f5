//! The background future of a link: waits for room, dials, and polls the connection until it is no longer needed.

use super::connection::Connection;
use super::lease::lost_connection;
use super::link::{Link, Load};
use super::room::{Room, Seat};
use crate::native::{Alpn, Dialer};
use allcall_core::transport::{Endpoint, Stage};
use allcall_core::{Code, Status};
use futures_util::FutureExt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, Sleep, sleep};

/// A connection without calls for this long is closed.
const IDLE: Duration = Duration::from_secs(60);
/// A connection without calls for this long may have closed unnoticed.
const STALE: Duration = Duration::from_millis(100);
/// Server streams may never end. Once they have filled a connection for this long, the calls
/// behind them get another.
const CROWDED: Duration = Duration::from_millis(500);

pub(super) struct Keeper {
    link: Arc<Link>,
    endpoint: Endpoint,
    dialer: Dialer,
    room: Arc<Room>,
}

impl Keeper {
    pub(super) fn new(link: Arc<Link>, endpoint: Endpoint, dialer: Dialer, room: Arc<Room>) -> Self {
        Self { link, endpoint, dialer, room }
    }

    pub(super) async fn run(self) {
        self.dial_and_serve().await;
        self.link.close();
    }

    async fn dial_and_serve(&self) {
        while let Some(mut seat) = self.take_seat().await {
            let greet = |socket| Connection::greet(socket, self.link.writes.clone());
            // Boxed, so that its memory is freed for the rest of the connection's life.
            let mut dial = Box::pin(self.dialer.connect_then(&self.endpoint, Alpn::Http2, greet));
            let dialled = poll_fn(|cx| match self.is_dispensable(cx, &mut seat) {
                true => Poll::Ready(None),
                false => dial.poll_unpin(cx).map(Some),
            });
            let dialled = dialled.await;
            drop(dial);
            match dialled {
                Some(Ok((sender, connection))) => {
                    self.link.connected(sender);
                    return self.serve(connection, &mut seat).await;
                }
                Some(Err(fault)) if fault.is_out_of_descriptors() && seat.shrink_room() => {}
                Some(Err(fault)) => return self.link.fail(|| self.dialer.explain(&self.endpoint, &fault)),
                None => return,
            }
        }
    }

    /// `None` if every attempt has left before there is room.
    async fn take_seat(&self) -> Option<Seat> {
        let mut coming = match self.room.enter() {
            Ok(seat) => return Some(seat),
            Err(coming) => coming,
        };
        self.link.set_stage(Stage::Queued);
        let seat = poll_fn(|cx| match self.link.review(cx, 0).waiting {
            0 => Poll::Ready(None),
            _ => coming.poll_unpin(cx).map(Result::ok),
        });
        seat.await.inspect(|_| self.link.set_stage(Stage::Connecting))
    }

    /// A dial goes on after its attempts have given up, since later ones gain by it, unless its seat is needed.
    fn is_dispensable(&self, cx: &mut Context<'_>, seat: &mut Seat) -> bool {
        let load = self.link.review(cx, 0);
        self.gives_way(cx, seat, &load)
    }

    fn gives_way(&self, cx: &mut Context<'_>, seat: &mut Seat, load: &Load) -> bool {
        if load.streams == 0 && self.link.is_closed() {
            return true;
        }
        if load.streams == 0 && load.waiting == 0 {
            return seat.offer(cx.waker());
        }
        seat.keep();
        false
    }

    async fn serve(&self, mut connection: Connection, seat: &mut Seat) {
        let mut lull = Lull::new();
        let mut idle_since: Option<Instant> = None;
        poll_fn(|cx| {
            // A runtime that has stood still between batches does not know yet that the server has
            // gone. Once it has looked at its sockets, the new calls are found unsent and move on.
            if idle_since.take().is_some_and(|since| since.elapsed() > STALE) {
                let _ = pin!(tokio::task::yield_now()).poll(cx);
                return Poll::Pending;
            }
            // First, so that a smaller window reaches the server ahead of the calls that it is for.
            connection.fit(&self.link.load(), &self.link.intake);
            if let Poll::Ready(ended) = connection.poll(cx) {
                self.link.fail(|| lost_connection(&self.link, ended.as_ref().err()));
                return Poll::Ready(());
            }
            let load = self.link.review(cx, connection.max_streams());
            self.link.probe(cx, || connection.send_probe());
            idle_since = (load.streams == 0).then(Instant::now);
            let patience = match load {
                Load { streams: 0, waiting: 0, .. } => Some(IDLE),
                Load { waiting: 1.., server_streams: 1.., .. } if load.server_streams >= load.limit => Some(CROWDED),
                _ => None,
            };
            if self.gives_way(cx, seat, &load) || lull.has_lasted(cx, patience, load.opened) {
                // An attempt on another thread may have opened a stream since the review.
                self.link.close();
                if self.link.load().streams == 0 {
                    self.link.forget_streams();
                    connection.say_goodbye(cx);
                    return Poll::Ready(());
                }
            }
            Poll::Pending
        })
        .await;
    }
}

/// A keeper that panics or goes with its runtime fails those who wait, since the next would end the same way.
impl Drop for Keeper {
    fn drop(&mut self) {
        let cause = "the dial panicked, or its runtime shut down";
        self.link.fail(|| Status::new(Code::Unavailable, format!("cannot connect to {}: {cause}", self.link.address)));
        self.link.forget_streams();
    }
}

/// Times how long a link has been in one state without opening a stream.
struct Lull {
    timer: Pin<Box<Sleep>>,
    state: Option<(Duration, u64)>,
}

impl Lull {
    fn new() -> Self {
        Self { timer: Box::pin(sleep(IDLE)), state: None }
    }

    /// True once, when both arguments have stayed the same for `patience`.
    fn has_lasted(&mut self, cx: &mut Context<'_>, patience: Option<Duration>, opened: u64) -> bool {
        let state = patience.map(|patience| (patience, opened));
        let changed = std::mem::replace(&mut self.state, state) != state;
        let Some(patience) = patience else { return false };
        if changed {
            self.timer.as_mut().reset(Instant::now() + patience);
        }
        self.timer.poll_unpin(cx).is_ready() && self.state.take().is_some()
    }
}
