//! A connected socket of any kind.

use super::Log;
use std::io::{self, IoSlice};
use std::task::{Context, Poll};
use std::{fmt, pin::Pin, time::Instant};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Duplex for T {}

/// A socket before any TLS.
pub(super) struct Plain(pub(super) Box<dyn Duplex>);

impl Plain {
    pub(super) fn tcp(stream: TcpStream) -> Self {
        Self(Box::new(stream))
    }

    #[cfg(unix)]
    pub(super) async fn unix(path: &str) -> io::Result<Self> {
        loop {
            match tokio::net::UnixStream::connect(path).await {
                // Where TCP would wait for room in the listener's backlog, a unix socket fails.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    tokio::time::sleep(std::time::Duration::from_millis(10)).await;
                }
                connected => return Ok(Self(Box::new(connected?))),
            }
        }
    }

    #[cfg(not(unix))]
    pub(super) async fn unix(_: &str) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "this system has no unix sockets"))
    }
}

/// A TCP or unix socket, with or without TLS.
pub struct Socket {
    io: Box<dyn Duplex>,
    ending: Option<Box<Ending>>,
}

/// Tells the log how a connection ended, when it is dropped.
struct Ending {
    log: Log,
    server: String,
    opened: Instant,
    how: String,
}

impl Drop for Ending {
    fn drop(&mut self) {
        (self.log)(&format!("connection to {}: {} after {:.1?}", self.server, self.how, self.opened.elapsed()));
    }
}

impl Socket {
    pub(super) fn plain(plain: Plain) -> Self {
        Self { io: plain.0, ending: None }
    }

    pub(super) fn secure(stream: TlsStream<Box<dyn Duplex>>) -> Self {
        Self { io: Box::new(stream), ending: None }
    }

    pub(super) fn log_end(&mut self, log: Log, server: String) {
        self.ending = Some(Box::new(Ending { log, server, opened: Instant::now(), how: "closed".to_owned() }));
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let room = buf.remaining();
        let read = Pin::new(&mut self.io).poll_read(cx, buf);
        match (&mut self.ending, &read) {
            (Some(ending), Poll::Ready(Err(error))) => ending.how = format!("broken ({error})"),
            (Some(ending), Poll::Ready(Ok(()))) if room > 0 && buf.remaining() == room => {
                ending.how = "closed by the server".to_owned();
            }
            _ => {}
        }
        read
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Socket").finish_non_exhaustive()
    }
}
