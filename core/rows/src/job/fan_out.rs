//! Copies one stream of messages to several readers, in bounded memory, at the pace of the slowest.

use super::input_progress::InputProgress;
use allcall_batch::support::{lock, sleep_until};
use allcall_batch::{BoxFuture, BoxStream, Bytes, Clock, Code, Status};
use futures_util::{FutureExt, Stream, StreamExt};
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// How many bytes the fastest reader may be ahead of the slowest.
const LONGEST_LEAD: usize = 4 << 20;
/// What a message costs besides its bytes.
const MESSAGE_SIZE: usize = 96;
/// How long the others wait for a reader that has not begun. Its call may be waiting for a connection that they hold.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// `count` readers, each of which yields every item of `source`. One that is dropped holds up no other.
pub(super) fn fan_out(
    source: BoxStream<'static, Result<Bytes, Status>>,
    count: usize,
    clock: Arc<dyn Clock>,
    progress: Arc<InputProgress>,
) -> impl Iterator<Item = Reader> {
    let wakers = vec![None; count];
    let shared = Shared {
        source,
        end: None,
        held: VecDeque::new(),
        first: 0,
        size: 0,
        readers: count,
        waiting: Vec::new(),
        wakers,
        states: vec![State::NotBegun; count],
        not_begun: count,
        patience: None,
        clock,
        progress,
    };
    let shared = Arc::new(Mutex::new(shared));
    (0..count).map(move |reader| Reader { shared: shared.clone(), reader, next: 0 })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    NotBegun,
    Reading,
    /// No message is kept for it any more.
    Left,
}

struct Shared {
    source: BoxStream<'static, Result<Bytes, Status>>,
    /// How the source has ended.
    end: Option<Result<(), Status>>,
    /// The messages that some reader has yet to take, each with the number of those readers.
    held: VecDeque<(Bytes, usize)>,
    /// The position of the first of them in the source.
    first: u64,
    size: usize,
    readers: usize,
    /// The readers that have a waker in `wakers`.
    waiting: Vec<usize>,
    wakers: Vec<Option<Waker>>,
    states: Vec<State>,
    not_begun: usize,
    /// Ends when the readers that have not begun have held up the others for too long.
    patience: Option<BoxFuture<'static, ()>>,
    clock: Arc<dyn Clock>,
    progress: Arc<InputProgress>,
}

impl Shared {
    fn set_state(&mut self, reader: usize, state: State) {
        if self.states[reader] == State::NotBegun {
            self.not_begun -= 1;
        }
        self.states[reader] = state;
    }

    /// Keeps no more messages for a reader, whose next one is at `next`.
    fn leave(&mut self, reader: usize, next: u64) {
        self.set_state(reader, State::Left);
        self.readers -= 1;
        for (_, unread) in self.held.range_mut((next - self.first) as usize..) {
            *unread -= 1;
        }
        self.drop_taken();
    }

    /// While there is no room: finishes once it has given up on the readers that have not begun.
    fn poll_give_up(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.not_begun == 0 {
            return Poll::Pending;
        }
        let patience = self.patience.get_or_insert_with(|| {
            let (clock, until) = (self.clock.clone(), self.clock.now() + LONGEST_WAIT);
            Box::pin(async move { sleep_until(&*clock, until).await })
        });
        std::task::ready!(patience.poll_unpin(cx));
        for reader in 0..self.states.len() {
            if self.states[reader] == State::NotBegun {
                self.leave(reader, 0);
            }
        }
        Poll::Ready(())
    }

    /// Drops the messages that every reader has taken, and wakes the readers that wait for that room.
    fn drop_taken(&mut self) {
        let was_full = self.size >= LONGEST_LEAD;
        while let Some((message, 0)) = self.held.front() {
            self.size -= message.len() + MESSAGE_SIZE;
            self.first += 1;
            self.held.pop_front();
        }
        if was_full && self.size < LONGEST_LEAD {
            self.wake_all();
        }
    }

    fn wake_all(&mut self) {
        for reader in self.waiting.drain(..) {
            if let Some(waker) = self.wakers[reader].take() {
                waker.wake();
            }
        }
    }
}

/// One reader's view of the source.
pub(super) struct Reader {
    shared: Arc<Mutex<Shared>>,
    reader: usize,
    /// The position of its next message in the source.
    next: u64,
}

impl Stream for Reader {
    type Item = Result<Bytes, Status>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { shared, reader, next } = self.get_mut();
        let shared = &mut *lock(shared);
        if shared.states[*reader] == State::Left {
            let cause = "the call got no connection in 30 s, so the upload went on to the other addresses without it";
            return Poll::Ready(Some(Err(Status::new(Code::Unavailable, cause))));
        }
        shared.set_state(*reader, State::Reading);
        loop {
            if let Some((message, unread)) = shared.held.get_mut((*next - shared.first) as usize) {
                let message = message.clone();
                *unread -= 1;
                *next += 1;
                shared.drop_taken();
                return Poll::Ready(Some(Ok(message)));
            }
            if let Some(end) = &shared.end {
                return Poll::Ready(end.clone().err().map(Err));
            }
            if shared.size >= LONGEST_LEAD && shared.poll_give_up(cx).is_ready() {
                continue;
            }
            // The source wakes only the reader that polled it last, which then wakes the others.
            let polled = if shared.size < LONGEST_LEAD { shared.source.poll_next_unpin(cx) } else { Poll::Pending };
            match polled {
                Poll::Ready(Some(Ok(message))) => {
                    shared.size += message.len() + MESSAGE_SIZE;
                    shared.held.push_back((message, shared.readers));
                }
                Poll::Ready(Some(Err(error))) => shared.end = Some(Err(error)),
                Poll::Ready(None) => shared.end = Some(Ok(())),
                Poll::Pending => {
                    if shared.wakers[*reader].replace(cx.waker().clone()).is_none() {
                        shared.waiting.push(*reader);
                    }
                    return Poll::Pending;
                }
            }
            shared.wake_all();
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let shared = &mut *lock(&self.shared);
        if shared.end.is_none() || self.next < shared.first + shared.held.len() as u64 {
            shared.progress.cut_short();
        }
        if shared.states[self.reader] != State::Left {
            shared.leave(self.reader, self.next);
        }
        // The source may have had this reader's waker, so another must poll it.
        shared.wake_all();
    }
}
