//! What attempts share with the keeper of one connection, from before its dial until it closes.

use super::heads::Heads;
use super::intake::Intake;
use super::lease::{Lease, Ticket};
use super::resets::Resets;
use crate::native::{Backoff, lock};
use allcall_core::transport::{Attempt, Failure, Progress, Stage};
use allcall_core::wire::RequestBody;
use allcall_core::{Address, Code, Status};
use bytes::Buf;
use futures_util::future::{Either, select};
use h2::client::{ResponseFuture, SendRequest};
use http::Request;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Waker};
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

/// The most that h2 takes in one piece.
const MAX_REQUEST_SIZE: usize = i32::MAX as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Unary,
    ServerStream,
}

pub(super) struct Link {
    pub(super) address: Address,
    /// A permit for each stream that may still be opened. Attempts queue here and not inside h2,
    /// where they could not be told from those that are sent. Closed once the link takes no more.
    places: Semaphore,
    /// What waiting for a place means at the moment.
    stage: watch::Sender<Stage>,
    /// How many writes to the socket have begun.
    pub(super) writes: Arc<AtomicU64>,
    pub(super) intake: Intake,
    /// The number of the last stream that the server has answered on.
    last_answered: AtomicU64,
    state: Mutex<State>,
}

struct State {
    sender: Option<SendRequest<RequestBody>>,
    heads: Heads,
    backoff: Backoff,
    /// Why the dial failed, and when the next may start.
    down: Option<(Status, Instant)>,
    load: Load,
    /// The places that exist, free or taken. It is above the limit for a while after that is lowered.
    places: usize,
    resets: Resets,
    keeper: Option<Waker>,
}

/// How a link is being used.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    /// Most streams open at once.
    pub(super) limit: usize,
    /// Attempts that wait for a place.
    pub(super) waiting: usize,
    /// Streams that somebody still wants.
    pub(super) streams: usize,
    /// Those of them that are server streams.
    pub(super) server_streams: usize,
    /// Streams opened so far.
    pub(super) opened: u64,
}

impl State {
    fn wake_keeper(&mut self) {
        self.keeper.take().into_iter().for_each(Waker::wake);
    }
}

impl Link {
    pub(super) fn new(address: Address, heads: Heads, intake: Intake, backoff: Backoff) -> Self {
        let (load, resets) = (Load::default(), Resets::default());
        let state = State { sender: None, heads, backoff, down: None, load, places: 0, resets, keeper: None };
        Self {
            address,
            places: Semaphore::new(0),
            stage: watch::Sender::new(Stage::Connecting),
            writes: Arc::default(),
            intake,
            last_answered: AtomicU64::new(0),
            state: Mutex::new(state),
        }
    }

    /// Whether it takes no more attempts. Its open streams may still run.
    pub(super) fn is_closed(&self) -> bool {
        self.places.is_closed()
    }

    pub(super) fn load(&self) -> Load {
        lock(&self.state).load
    }

    /// The backoff for the address's next link, unless it is too early to dial again.
    pub(super) fn backoff_unless_down(&self) -> Result<Backoff, Failure> {
        let state = lock(&self.state);
        match &state.down {
            Some((status, until)) if *until > Instant::now() => Err(not_connected(status, *until)),
            _ => Ok(state.backoff),
        }
    }

    /// Takes a place, for [`open`](Self::open), if one is free.
    pub(super) fn try_take_place(&self) -> bool {
        self.places.try_acquire().map(|place| place.forget()).is_ok()
    }

    /// Sends the request, in the place that the caller has taken. `None` if the link has closed
    /// since, and nothing was sent.
    pub(super) fn open(self: Arc<Self>, attempt: &Attempt, kind: Kind) -> Result<Option<Lease>, Failure> {
        let body = body(attempt);
        let mut state = lock(&self.state);
        let parts = body.and_then(|body| Ok((state.heads.of(attempt)?, body)));
        let (request, body) = parts.inspect_err(|_| self.free_places(&mut state, 1))?;
        let writes = self.writes.load(Ordering::SeqCst);
        attempt.report(Stage::Sent);
        let Some(response) = state.sender.as_mut().and_then(|sender| send(sender, request, body)) else {
            attempt.report(Stage::Connecting);
            self.lost(state, || Status::new(Code::Unavailable, format!("{} took no call", self.address)));
            return Ok(None);
        };
        state.load.opened += 1;
        state.load.streams += 1;
        state.load.server_streams += usize::from(kind == Kind::ServerStream);
        let ticket = Ticket { number: state.load.opened, writes, kind };
        drop(state);
        Ok(Some(Lease::new(self, ticket, response)))
    }

    /// Ends a lease. `unanswered` is its stream, if the server has not been heard from on it.
    pub(super) fn release(&self, ticket: Ticket, unanswered: Option<ResponseFuture>) {
        let mut state = lock(&self.state);
        state.load.streams -= 1;
        state.load.server_streams -= usize::from(ticket.kind == Kind::ServerStream);
        match unanswered {
            Some(stream) => state.resets.abandon(ticket.number, stream),
            None => self.free_places(&mut state, 1),
        }
        if state.load.streams == 0 || state.resets.is_holding() {
            state.wake_keeper();
        }
    }

    /// Notes that the server has answered on a stream.
    pub(super) fn answered(&self, ticket: Ticket) {
        self.last_answered.fetch_max(ticket.number, Ordering::Relaxed);
    }

    fn free_places(&self, state: &mut State, count: usize) {
        let surplus = state.places.saturating_sub(state.load.limit).min(count);
        state.places -= surplus;
        self.places.add_permits(count - surplus);
    }

    /// Tells those who wait what they are waiting for.
    pub(super) fn set_stage(&self, stage: Stage) {
        self.stage.send_if_modified(|known| std::mem::replace(known, stage) != stage);
    }

    /// Hands over a connection that is ready. [`review`](Self::review) then makes its places.
    pub(super) fn connected(&self, sender: SendRequest<RequestBody>) {
        lock(&self.state).sender = Some(sender).filter(|_| !self.is_closed());
    }

    /// The keeper's turn: applies the limit on streams and resets abandoned ones.
    ///
    /// The keeper is woken when the link falls idle or closes, and when an attempt starts to wait.
    pub(super) fn review(&self, cx: &mut Context<'_>, limit: usize) -> Load {
        let mut state = lock(&self.state);
        state.keeper = Some(cx.waker().clone());
        if state.load.limit != limit {
            state.load.limit = limit;
            self.places.add_permits(limit.saturating_sub(state.places));
            state.places = state.places.max(limit) - self.places.forget_permits(state.places.saturating_sub(limit));
            // No call is ahead of those who wait for a server that takes none, so their clocks must run.
            self.set_stage(if limit == 0 { Stage::Connecting } else { Stage::Queued });
        }
        state.resets.accepted(self.last_answered.load(Ordering::Relaxed));
        let ended = state.resets.reset(cx);
        self.free_places(&mut state, ended);
        if state.sender.as_mut().is_some_and(|sender| matches!(sender.poll_ready(cx), std::task::Poll::Ready(Err(_)))) {
            let load = state.load;
            self.lost(state, || Status::new(Code::Unavailable, format!("{} is going away", self.address)));
            return load;
        }
        state.load
    }

    /// Probes the server about abandoned streams, and closes if it does not answer: the connection may be dead.
    pub(super) fn probe(&self, cx: &mut Context<'_>, send_probe: impl FnMut() -> bool) {
        let mut state = lock(&self.state);
        if state.resets.poll_unresponsive(cx, send_probe).is_ready() && !self.is_closed() {
            self.shut(state);
        }
    }

    /// Takes no more attempts, and sends those that wait to the address's next link.
    pub(super) fn close(&self) {
        self.shut(lock(&self.state));
    }

    /// Closes, because the dial failed or the connection can take no more.
    pub(super) fn fail(&self, why: impl FnOnce() -> Status) {
        self.lost(lock(&self.state), why);
    }

    fn lost(&self, mut state: MutexGuard<'_, State>, why: impl FnOnce() -> Status) {
        // A server that greets and then takes no call must not be dialled in a tight loop.
        let was_in_vain = state.load.opened == 0 && (state.load.waiting > 0 || state.sender.is_none());
        if was_in_vain && !self.is_closed() {
            state.down = Some((why(), Instant::now() + state.backoff.next_wait()));
        }
        self.shut(state);
    }

    fn shut(&self, mut state: MutexGuard<'_, State>) {
        if state.load.opened > 0 {
            state.backoff = Backoff::default();
        }
        state.sender = None;
        self.places.close();
        state.wake_keeper();
    }

    /// Lets go of the connection's last streams, once it is gone.
    pub(super) fn forget_streams(&self) {
        lock(&self.state).resets = Resets::default();
    }
}

fn body(attempt: &Attempt) -> Result<RequestBody, Failure> {
    let body = RequestBody::new(attempt)?;
    if body.remaining() > MAX_REQUEST_SIZE {
        let status = Status::new(Code::ResourceExhausted, "a request must be smaller than 2 GiB");
        return Err(Failure::new(status, Progress::Rejected));
    }
    Ok(body)
}

/// `None` after a GOAWAY, a broken connection or the last stream id.
fn send(sender: &mut SendRequest<RequestBody>, request: Request<()>, body: RequestBody) -> Option<ResponseFuture> {
    let (response, mut stream) = sender.send_request(request, false).ok()?;
    // A sender that has filled the server's last place refuses more until that stream has left. A clone does not.
    if sender.poll_ready(&mut Context::from_waker(Waker::noop())).is_pending() {
        *sender = sender.clone();
    }
    // If the stream has failed already, its response tells why.
    let _ = stream.send_data(body, true);
    Some(response)
}

fn not_connected(status: &Status, until: Instant) -> Failure {
    let mut failure = Failure::new(status.clone(), Progress::NotConnected);
    failure.redial_after = Some(until.saturating_duration_since(Instant::now()));
    failure
}

/// An attempt that waits at a link, and so keeps it from being closed as idle.
pub(super) struct Waiter(Arc<Link>);

impl Waiter {
    pub(super) fn new(link: Arc<Link>) -> Self {
        let mut state = lock(&link.state);
        state.load.waiting += 1;
        if state.load.waiting == 1 {
            state.wake_keeper();
        }
        drop(state);
        Self(link)
    }

    pub(super) fn link(&self) -> &Arc<Link> {
        &self.0
    }

    /// Takes a place, in order of arrival. False if the link closed and the next should be tried.
    pub(super) async fn take_place(&self, attempt: &mut Attempt) -> Result<bool, Failure> {
        let mut stages = self.0.stage.subscribe();
        let mut place = pin!(self.0.places.acquire());
        let place = loop {
            let (stage, since) = (*stages.borrow_and_update(), Instant::now());
            attempt.report(stage);
            let event = match select(&mut place, pin!(stages.changed())).await {
                Either::Left((place, _)) => Some(place),
                Either::Right(_) => None,
            };
            if stage == Stage::Connecting {
                attempt.timeout = attempt.timeout.map(|left| left.saturating_sub(since.elapsed()));
            }
            if let Some(place) = event {
                break place;
            }
        };
        if let Ok(place) = place {
            place.forget();
            return Ok(true);
        }
        lock(&self.0.state).down.as_ref().map_or(Ok(false), |(status, until)| Err(not_connected(status, *until)))
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.load.waiting -= 1;
        if state.load.waiting == 0 {
            state.wake_keeper();
        }
    }
}
