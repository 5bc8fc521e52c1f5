//! Copies one stream of messages to several readers, in bounded memory, at the pace of the slowest.

use allcall_batch::support::lock;
use allcall_batch::{BoxStream, Bytes, Status};
use futures_util::{Stream, StreamExt};
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

/// How many bytes the fastest reader may be ahead of the slowest.
const LONGEST_LEAD: usize = 4 << 20;
/// What a message costs besides its bytes.
const MESSAGE_SIZE: usize = 96;

/// `count` readers, each of which yields every item of `source`. One that is dropped holds up no other.
pub(super) fn fan_out(source: BoxStream<'static, Result<Bytes, Status>>, count: usize) -> impl Iterator<Item = Reader> {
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
    };
    let shared = Arc::new(Mutex::new(shared));
    (0..count).map(move |reader| Reader { shared: shared.clone(), reader, next: 0 })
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
}

impl Shared {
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
            // The source wakes only the reader that polled it last, which then wakes the others.
            match if shared.size < LONGEST_LEAD { shared.source.poll_next_unpin(cx) } else { Poll::Pending } {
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
        shared.readers -= 1;
        for (_, unread) in shared.held.range_mut((self.next - shared.first) as usize..) {
            *unread -= 1;
        }
        shared.drop_taken();
        // The source may have had this reader's waker, so another must poll it.
        shared.wake_all();
    }
}
