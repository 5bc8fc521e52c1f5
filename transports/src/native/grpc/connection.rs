//! An HTTP/2 connection, and the settings that it runs with.

use super::cork::Cork;
use super::intake::{Intake, LEAST_WINDOW, better_window};
use super::link::Load;
use super::ration::Ration;
use crate::native::Socket;
use crate::native::dial::Fault;
use allcall_core::wire::RequestBody;
use futures_util::FutureExt;
use h2::client::{self, SendRequest};
use std::future::poll_fn;
use std::io;
use std::sync::{Arc, atomic::AtomicU64};
use std::task::{Context, Poll};

/// The most that HTTP/2 allows. Memory is bounded by the streams' windows.
const CONNECTION_WINDOW: u32 = i32::MAX as u32;
/// Most streams on a connection, whatever its server allows. If they all stall, they hold about
/// half of the connection's window.
const MAX_STREAMS: usize = 4096;
/// A reply that comes in one frame is handed on without a copy.
const MAX_FRAME_SIZE: u32 = 256 << 10;
const MAX_HEADERS_SIZE: u32 = 1 << 20;
/// Stands for the server's limit on streams until its settings come.
const UNANNOUNCED: usize = usize::MAX - 1;

pub(super) struct Connection {
    h2: client::Connection<Cork, RequestBody>,
    cork: Cork,
    ration: Ration,
    /// Each stream's window, as the server was last told.
    window: usize,
}

impl Connection {
    /// Starts HTTP/2 and waits for the server's settings, which show that it is there and how many streams it takes.
    pub(super) async fn greet(socket: Socket, writes: Arc<AtomicU64>) -> io::Result<(SendRequest<RequestBody>, Self)> {
        let cork = Cork::new(socket, writes);
        let handshake = client::Builder::new()
            .enable_push(false)
            .initial_window_size(LEAST_WINDOW as u32)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(MAX_FRAME_SIZE)
            .max_header_list_size(MAX_HEADERS_SIZE)
            .initial_max_send_streams(UNANNOUNCED)
            // These guards count over a connection's life, and replies to cancelled calls count
            // against them. Every frame is read as it comes, so the windows bound memory without them.
            .data_frame_budget(usize::MAX)
            .max_local_error_reset_streams(None)
            .handshake(cork.clone());
        let (sender, h2) = handshake.await.map_err(io::Error::other)?;
        let mut connection = Self { h2, cork, ration: Ration::new(), window: LEAST_WINDOW };
        poll_fn(|cx| connection.poll_settings(cx)).await?;
        Ok((sender, connection))
    }

    fn poll_settings(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        const SETTINGS: u8 = 4;
        let ended = self.poll(cx);
        let (start, broken) = self.cork.postmortem();
        // A frame's fourth byte is its type. h2 would wait for the rest of what it takes for a long frame.
        if start.get(3).is_some_and(|&kind| kind != SETTINGS) {
            return Poll::Ready(Err(Fault::not_http2(&start)));
        }
        let is_greeted = self.h2.max_concurrent_send_streams() != UNANNOUNCED;
        match ended {
            Poll::Pending if is_greeted => Poll::Ready(Ok(())),
            Poll::Pending => Poll::Pending,
            Poll::Ready(_) if is_greeted => Poll::Ready(Err(io::Error::other("the server hung up after its settings"))),
            Poll::Ready(Err(error)) if !error.is_io() => Poll::Ready(Err(io::Error::other(error))),
            Poll::Ready(_) => Poll::Ready(Err(broken.unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into()))),
        }
    }

    /// Reads what has come and writes what is due. Ready once the connection has ended.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), h2::Error>> {
        self.cork.begin_turn(self.ration.bytes);
        let ended = self.h2.poll_unpin(cx);
        self.ration.was_used_up = self.cork.end_turn(cx);
        ended
    }

    pub(super) fn max_streams(&self) -> usize {
        self.h2.max_concurrent_send_streams().min(MAX_STREAMS)
    }

    /// Suits the next turn and the window to the load. Only one change of window can be under way,
    /// so that may take several turns.
    pub(super) fn fit(&mut self, load: &Load, intake: &Intake) {
        self.ration.adjust(load.opened - load.streams as u64);
        if intake.has_seen_large()
            && let Some(window) = better_window(self.window, intake.sharers(load.streams))
            && self.h2.set_initial_window_size(window as u32).is_ok()
        {
            self.window = window;
        }
    }

    /// Queues a frame that the server must acknowledge, unless the last one is still unacknowledged.
    ///
    /// It is a SETTINGS frame that changes nothing, since gRPC servers hang up on clients that ping uninvited.
    pub(super) fn send_probe(&mut self) -> bool {
        self.h2.set_initial_window_size(self.window as u32).is_ok()
    }

    /// Sends GOAWAY if that needs no waiting, so that the server logs no error. Its sender must be gone.
    pub(super) fn say_goodbye(&mut self, cx: &mut Context<'_>) {
        let _ = self.poll(cx);
    }
}
