//! Moves bytes between a socket and its HTTP/2 state machine, in few and large system calls.

use crate::http2::{self, GoAway, Memory, Origin, frame};
use crate::lock;
use crate::native::dial::Fault;
use crate::native::pool::{Connection, Connector, Health, Report, StreamLimit, Target};
use crate::native::{Alpn, Socket};
use allcall_core::Status;
use allcall_core::wire::Protocol;
use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// The most that is read in one turn.
const READ_SIZE: usize = 128 << 10;
/// Writes wait while replies keep coming, to go out with the calls that follow those. They wait for this many bytes.
const READ_BETWEEN_WRITES: usize = 64 << 10;
/// After this many bytes the consumer gets a turn, so that it uses replies while they are in the processor's cache.
const READ_BETWEEN_PAUSES: usize = 256 << 10;
/// The most that is written in one turn.
const WRITE_SIZE: usize = 256 << 10;
/// Enough of the server's first bytes to tell its protocol.
const START_SIZE: usize = 4;

thread_local! {
    /// No connection keeps anything in it between turns, so all on a thread share one.
    static READ_BUFFER: RefCell<Box<[u8]>> = RefCell::new(vec![0; READ_SIZE].into());
}

pub(super) struct Http2Connector {
    pub(super) protocol: Protocol,
    pub(super) memory: Memory,
}

impl Connector for Http2Connector {
    const ALPN: Alpn = Alpn::Http2;
    type Handle = Handle;
    type Connection = SocketIo;

    /// Waits for the server's settings, which show that it is there and how many streams it takes.
    async fn greet(&self, socket: Socket, target: &Target<'_>) -> io::Result<(Handle, SocketIo)> {
        let origin = Origin {
            name: target.address.to_string(),
            uses_tls: target.uses_tls,
            authority: target.authority.to_owned(),
            path_prefix: target.path_prefix.to_owned(),
        };
        let connection = http2::Connection::new(self.protocol, origin, self.memory.clone(), target.keepalive);
        let handle = Handle(Arc::new(Mutex::new(Shared { connection, task: None })));
        let writer = Writer { needs_flush: false, is_broken: false };
        let mut io = SocketIo { socket, handle: handle.clone(), writer, read_since_write: 0, read_since_pause: 0 };
        let mut start = Vec::new();
        poll_fn(|cx| io.poll_settings(cx, &mut start)).await?;
        Ok((handle, io))
    }
}

/// A connection's state machine, as its calls reach it.
#[derive(Clone)]
pub(super) struct Handle(Arc<Mutex<Shared>>);

struct Shared {
    connection: http2::Connection,
    /// Absent once it has been woken.
    task: Option<Waker>,
}

impl Handle {
    /// For what may leave the connection with something to write.
    #[inline]
    pub(super) fn edit<T>(&self, change: impl FnOnce(&mut http2::Connection) -> T) -> T {
        let shared = &mut *lock(&self.0);
        let result = change(&mut shared.connection);
        if let Some(task) = shared.task.take_if(|_| shared.connection.has_work()) {
            task.wake();
        }
        result
    }

    pub(super) fn has_reliable_limit(&self) -> bool {
        self.view(|connection| StreamLimit::new(connection.max_streams()).is_reliable(connection.is_c_core()))
    }

    /// For what leaves it nothing to write.
    #[inline]
    pub(super) fn view<T>(&self, look: impl FnOnce(&mut http2::Connection) -> T) -> T {
        look(&mut lock(&self.0).connection)
    }
}

pub(super) struct SocketIo {
    socket: Socket,
    handle: Handle,
    writer: Writer,
    read_since_write: usize,
    read_since_pause: usize,
}

impl SocketIo {
    /// `start` collects the server's first bytes.
    fn poll_settings(&mut self, cx: &mut Context<'_>, start: &mut Vec<u8>) -> Poll<io::Result<()>> {
        let connection = &mut lock(&self.handle.0).connection;
        self.writer.write(cx, &mut self.socket, connection);
        let (count, end) = read(cx, &mut self.socket, |bytes| {
            start.extend(bytes.iter().take(START_SIZE - start.len()));
            connection.receive(bytes);
        });
        // A frame's fourth byte is its type.
        if start.get(3).is_some_and(|&kind| kind != frame::kind::SETTINGS) {
            return Poll::Ready(Err(Fault::not_http2(start)));
        }
        if let Some(go_away) = connection.go_away() {
            return Poll::Ready(Err(io::Error::other(go_away.to_string())));
        }
        Poll::Ready(match (connection.ended(), end) {
            (Some(status), _) => Err(io::Error::other(status.message().to_owned())),
            (None, Some(_)) if connection.has_settings() => {
                Err(io::Error::other("the server hung up after its settings"))
            }
            (None, Some(error)) => Err(error),
            (None, None) if connection.has_settings() => Ok(()),
            (None, None) => {
                if count == READ_SIZE {
                    cx.waker().wake_by_ref();
                }
                return Poll::Pending;
            }
        })
    }
}

impl Connection for SocketIo {
    fn poll(&mut self, cx: &mut Context<'_>, now: Duration, attempts: usize) -> Report {
        let Shared { connection, task } = &mut *lock(&self.handle.0);
        if self.read_since_pause >= READ_BETWEEN_PAUSES {
            // Until the runtime wakes the task again, no call may.
            (self.read_since_pause, *task) = (0, None);
            let _ = pin!(tokio::task::yield_now()).poll(cx);
            return report(connection, &self.writer);
        }
        let (count, end) = read(cx, &mut self.socket, |bytes| connection.receive(bytes));
        if let Some(error) = end {
            // The second is how rustls reports the end of the input.
            let is_closed = matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::UnexpectedEof);
            connection.lose(&if is_closed { "the server closed it".to_owned() } else { error.to_string() });
        }
        connection.advance(now, attempts);
        self.read_since_write += count;
        self.read_since_pause += count;
        let mut needs_turn = count == READ_SIZE;
        if count > 0 && self.read_since_write < READ_BETWEEN_WRITES && connection.ended().is_none() {
            needs_turn |= connection.has_work() || self.writer.needs_flush;
        } else {
            self.read_since_write = 0;
            self.writer.write(cx, &mut self.socket, connection);
        }
        if needs_turn {
            cx.waker().wake_by_ref();
        }
        task.get_or_insert_with(|| cx.waker().clone()).clone_from(cx.waker());
        report(connection, &self.writer)
    }

    fn refusal(&self) -> Status {
        self.handle.view(|connection| connection.refusal())
    }

    /// One try, since a server that has stopped reading must not keep the connection open.
    fn say_goodbye(&mut self, cx: &mut Context<'_>) {
        let connection = &mut lock(&self.handle.0).connection;
        connection.close();
        self.writer.write(cx, &mut self.socket, connection);
        let _ = Pin::new(&mut self.socket).poll_shutdown(cx);
    }
}

/// A connection that goes with its runtime must not leave its calls waiting.
impl Drop for SocketIo {
    fn drop(&mut self) {
        self.handle.view(|connection| connection.lose("its runtime shut down"));
    }
}

fn report(connection: &mut http2::Connection, writer: &Writer) -> Report {
    let health = if connection.ended().is_some() {
        Health::Ended
    } else if !connection.takes_streams() || connection.is_spent() || writer.is_broken {
        Health::Draining
    } else if connection.is_worn() {
        Health::Worn
    } else {
        Health::Fit
    };
    Report {
        health,
        limit: StreamLimit::new(connection.max_streams()),
        freed: connection.take_freed(),
        next_wake: connection.next_wake(),
        pings_too_often: connection.go_away().is_some_and(GoAway::is_for_too_many_pings),
    }
}

/// Gives `receive` what has arrived. Returns its size, and the error if the input has ended.
///
/// Unless that size is [`READ_SIZE`], the task is woken when more arrives.
fn read(cx: &mut Context<'_>, socket: &mut Socket, receive: impl FnOnce(&[u8])) -> (usize, Option<io::Error>) {
    READ_BUFFER.with_borrow_mut(|buffer| {
        let mut buffer = ReadBuf::new(buffer);
        let end = loop {
            let room = buffer.remaining();
            match Pin::new(&mut *socket).poll_read(cx, &mut buffer) {
                Poll::Pending => break None,
                Poll::Ready(Err(error)) => break Some(error),
                Poll::Ready(Ok(())) if buffer.remaining() == room => break Some(ErrorKind::UnexpectedEof.into()),
                Poll::Ready(Ok(())) if buffer.remaining() == 0 => break None,
                Poll::Ready(Ok(())) => {}
            }
        };
        if !buffer.filled().is_empty() {
            receive(buffer.filled());
        }
        (buffer.filled().len(), end)
    })
}

struct Writer {
    /// Whether TLS may still hold bytes that it has taken.
    needs_flush: bool,
    is_broken: bool,
}

impl Writer {
    /// Writes the connection's output, or has the task woken to go on later.
    ///
    /// A failed write ends nothing. Reading goes on to the end, since what the server sent last may be replies, a
    /// GOAWAY that clears the other calls, or a TLS alert that says why.
    fn write(&mut self, cx: &mut Context<'_>, socket: &mut Socket, connection: &mut http2::Connection) {
        let mut written = 0;
        while !self.is_broken
            && let output @ [_, ..] = connection.output()
        {
            if written >= WRITE_SIZE {
                return cx.waker().wake_by_ref();
            }
            match Pin::new(&mut *socket).poll_write(cx, output) {
                Poll::Pending => return,
                Poll::Ready(Ok(0) | Err(_)) => self.is_broken = true,
                Poll::Ready(Ok(count)) => {
                    connection.wrote(count);
                    written += count;
                    self.needs_flush = true;
                }
            }
        }
        if self.needs_flush
            && let Poll::Ready(flushed) = Pin::new(socket).poll_flush(cx)
        {
            self.needs_flush = false;
            self.is_broken |= flushed.is_err();
        }
    }
}
