//! Watches a socket for the server's HTTP/2 settings.
//!
//! tonic counts a connection as made once it has written to it. Only the settings show that a gRPC
//! server is there, and how many streams it takes.

use crate::native::{Socket, dial::Fault};
use std::io::{self, IoSlice};
use std::task::{Context, Poll, ready};
use std::{pin::Pin, sync::Arc};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{Semaphore, oneshot};

const FRAME_HEADER_SIZE: usize = 9;
const SETTINGS: u8 = 4;
const MAX_CONCURRENT_STREAMS: [u8; 2] = [0, 3];

pub(super) struct Watched {
    socket: Socket,
    /// What has been read so far, until the first frame is whole.
    start: Vec<u8>,
    greeted: Option<oneshot::Sender<io::Result<u32>>>,
    places: Arc<Semaphore>,
}

impl Watched {
    /// Also returns the server's limit on streams, once that has come. `places` is closed with the socket.
    pub(super) fn new(socket: Socket, places: Arc<Semaphore>) -> (Self, impl Future<Output = io::Result<u32>>) {
        let (greeted, greeting) = oneshot::channel();
        let greeting = async { greeting.await.unwrap_or_else(|_| Err(io::ErrorKind::UnexpectedEof.into())) };
        (Self { socket, start: Vec::new(), greeted: Some(greeted), places }, greeting)
    }
}

/// The limit on streams in a connection's first frame, or `None` while that is not whole.
fn stream_limit(start: &[u8]) -> Option<io::Result<u32>> {
    let &[high, middle, low, kind] = start.first_chunk()?;
    if kind != SETTINGS {
        return Some(Err(Fault::not_http2(start)));
    }
    let length = u32::from_be_bytes([0, high, middle, low]) as usize;
    let (settings, _) = start.get(FRAME_HEADER_SIZE..)?.get(..length)?.as_chunks::<6>();
    let limit = settings.iter().rfind(|setting| setting.starts_with(&MAX_CONCURRENT_STREAMS));
    Some(Ok(limit.map_or(u32::MAX, |&[_, _, value @ ..]| u32::from_be_bytes(value))))
}

impl AsyncRead for Watched {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let filled = buf.filled().len();
        let read = ready!(Pin::new(&mut self.socket).poll_read(cx, buf));
        let Some(greeted) = self.greeted.take() else { return Poll::Ready(read) };
        if let Err(error) = read {
            // The error itself may hold a TLS alert, which the dialler explains.
            let kind = error.kind();
            let _ = greeted.send(Err(error));
            return Poll::Ready(Err(kind.into()));
        }
        self.start.extend_from_slice(&buf.filled()[filled..]);
        match stream_limit(&self.start) {
            Some(limit) => {
                self.start = Vec::new();
                let _ = greeted.send(limit);
            }
            None => self.greeted = Some(greeted),
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Watched {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.as_mut().poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        // A socket that lost a race of dials leaves the permits to the winner.
        if self.greeted.is_none() {
            self.places.close();
        }
    }
}
