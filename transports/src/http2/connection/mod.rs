//! One connection: its state, its time, and how it ends.
//!
//! `receiving` takes the server's bytes apart, `replies` hands them to calls, and `sending` makes the output.

mod output;
mod receiving;
mod replies;
mod sending;
#[cfg(test)]
mod tests;

pub use replies::Start;

use super::frame::{self, ErrorCode, MAX_31_BITS, Violation, kind, setting};
use super::headers::{HeaderReader, MAX_HEADERS_SIZE};
use super::keepalive::{Action, Keepalive};
use super::request_heads::RequestHeads;
use super::spare_buffers::SpareBuffers;
use super::stream::End;
use super::stream_table::StreamTable;
use super::window_budget::{LEAST_WINDOW, WindowBudget};
use super::{Origin, StreamId};
use crate::reset_guard::ResetGuard;
use allcall_core::transport::{Failure, Progress};
use allcall_core::wire::Protocol;
use allcall_core::{Code, Status};
use output::Output;
use receiving::Input;
use std::collections::VecDeque;
use std::{fmt, time::Duration};

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// Every window before settings and updates change it.
const DEFAULT_WINDOW: u32 = 65_535;
/// The largest frame that a server may send. Large frames cost both sides less.
const MAX_FRAME_SIZE: usize = 256 << 10;

/// What all of a client's connections share, so that their memory is bounded in sum. It is cheap to clone.
#[derive(Clone, Default)]
pub struct Memory {
    windows: WindowBudget,
    spares: SpareBuffers,
}

/// A server's notice that it takes no more streams on a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GoAway {
    /// The server may have run the streams up to this one.
    pub last_stream: u32,
    /// Why it goes away.
    pub code: ErrorCode,
    /// The start of its own words, with anything unprintable escaped.
    pub text: String,
}

impl GoAway {
    /// Reads a GOAWAY frame's payload.
    pub fn parse(payload: &[u8]) -> Result<Self, Violation> {
        const LONGEST_TEXT: usize = 256;
        let (numbers, text) = payload.split_at_checked(8).ok_or(Violation::FRAME_SIZE)?;
        Ok(Self {
            last_stream: frame::number(&numbers[..4])? & MAX_31_BITS,
            code: ErrorCode(frame::number(&numbers[4..])?),
            text: text[..text.len().min(LONGEST_TEXT)].escape_ascii().to_string(),
        })
    }

    /// Whether the server objects to the rate of keepalive pings (gRFC A8).
    pub fn is_for_too_many_pings(&self) -> bool {
        self.code == ErrorCode::ENHANCE_YOUR_CALM && self.text == "too_many_pings"
    }
}

impl fmt::Display for GoAway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server sent GOAWAY with {}", self.code)?;
        if self.text.is_empty() { Ok(()) } else { write!(f, " ({})", self.text) }
    }
}

/// What the server's SETTINGS frames have said.
struct ServerSettings {
    max_streams: Option<usize>,
    initial_window: i64,
    max_frame_size: usize,
    is_c_core: bool,
}

/// The client's side of an HTTP/2 connection.
///
/// Its driver calls [`receive`](Self::receive) with what it reads, then [`advance`](Self::advance), and then writes
/// [`output`](Self::output). It does so again at [`next_wake`](Self::next_wake), and whenever a call has left the
/// connection with [work](Self::has_work).
pub struct Connection {
    memory: Memory,
    /// The streams that are open or wanted.
    streams: StreamTable,
    next_stream: u32,
    /// How many streams calls hold.
    wanted: usize,
    /// Streams that were released while open, and have closed since the driver last asked.
    freed: usize,
    settings: ServerSettings,
    has_settings: bool,
    go_away: Option<GoAway>,
    /// Why the connection has ended.
    ended: Option<Status>,

    heads: RequestHeads,
    output: Output,
    send_window: i64,
    /// Streams that have something to send, or whose calls wait for room to send in.
    send_queue: VecDeque<u32>,
    /// Whether the server has raised its initial window since the output was last made.
    have_windows_grown: bool,

    input: Input,
    headers: HeaderReader,
    /// Bytes of DATA that the connection's window has not been given back for.
    received: usize,
    /// New streams that are yet to get their first credit.
    without_credit: Vec<u32>,
    /// How many attempts share the window budget.
    sharers: usize,

    resets: ResetGuard<u32>,
    has_new_resets: bool,
    unacknowledged_settings: usize,
    keepalive: Option<Keepalive>,
}

impl Connection {
    /// A connection whose output starts with the client's preface. With `keepalive`, it pings a server that has been
    /// quiet for that long.
    pub fn new(protocol: Protocol, origin: Origin, memory: Memory, keepalive: Option<Duration>) -> Self {
        let mut output = Output::starting_with(PREFACE);
        let settings = frame::settings_payload(&[
            (setting::ENABLE_PUSH, 0),
            (setting::INITIAL_WINDOW_SIZE, LEAST_WINDOW as u32),
            (setting::MAX_FRAME_SIZE, MAX_FRAME_SIZE as u32),
            (setting::MAX_HEADER_LIST_SIZE, MAX_HEADERS_SIZE as u32),
        ]);
        output.control(kind::SETTINGS, 0, 0, &settings);
        // The streams' windows bound memory. If the connection's did too, stalled streams would block the others.
        output.window_update(0, MAX_31_BITS - DEFAULT_WINDOW);
        Self {
            memory,
            streams: StreamTable::default(),
            next_stream: 1,
            wanted: 0,
            freed: 0,
            settings: ServerSettings {
                max_streams: None,
                initial_window: DEFAULT_WINDOW.into(),
                max_frame_size: 16 << 10,
                is_c_core: false,
            },
            has_settings: false,
            go_away: None,
            ended: None,
            heads: RequestHeads::new(protocol, origin),
            output,
            send_window: DEFAULT_WINDOW.into(),
            send_queue: VecDeque::new(),
            have_windows_grown: false,
            input: Input::default(),
            headers: HeaderReader::new(protocol),
            received: 0,
            without_credit: Vec::new(),
            sharers: 0,
            resets: ResetGuard::new(),
            has_new_resets: false,
            unacknowledged_settings: 1,
            keepalive: keepalive.map(Keepalive::new),
        }
    }

    /// Whether the server's first settings have come, which shows that it speaks HTTP/2.
    pub fn has_settings(&self) -> bool {
        self.has_settings
    }

    /// The server's limit on open streams, if it has one. Keeping to it is the caller's work.
    pub fn max_streams(&self) -> Option<usize> {
        self.settings.max_streams
    }

    /// Whether the server is built on gRPC's C core, as those in C++, Python and Ruby are.
    pub fn is_c_core(&self) -> bool {
        self.settings.is_c_core
    }

    /// The server's last GOAWAY.
    pub fn go_away(&self) -> Option<&GoAway> {
        self.go_away.as_ref()
    }

    /// Why the connection has ended, if it has.
    pub fn ended(&self) -> Option<&Status> {
        self.ended.as_ref()
    }

    /// Whether [`open`](Self::open) can succeed.
    pub fn takes_streams(&self) -> bool {
        self.ended.is_none() && self.go_away.is_none() && self.next_stream <= MAX_31_BITS
    }

    /// Whether so many calls were cancelled that the connection should be replaced.
    pub fn is_worn(&self) -> bool {
        self.resets.is_worn()
    }

    /// Whether new calls must go elsewhere, because far more were cancelled or the server has stopped acknowledging.
    pub fn is_spent(&self) -> bool {
        self.resets.is_spent()
    }

    /// Whether a call has left something for the driver to do.
    #[inline]
    pub fn has_work(&self) -> bool {
        !self.output.is_empty() || !self.send_queue.is_empty() || self.has_new_resets
    }

    /// Lets go of a stream, and cancels it if it has not ended.
    ///
    /// Returns whether it still counts against the server's limit, as it does until it is among the
    /// [freed](Self::take_freed).
    pub fn release(&mut self, id: StreamId) -> bool {
        let Some(stream) = self.streams.get_mut(id.0) else { return false };
        self.wanted -= 1;
        self.memory.windows.resize(&mut stream.reply.credit, 0, 0);
        if !stream.is_open {
            self.streams.remove(id.0);
            return false;
        }
        stream.is_wanted = false;
        stream.waker = None;
        stream.reply.body = Vec::new();
        stream.end(End::Complete(None));
        self.reset(id.0, ErrorCode::CANCEL);
        true
    }

    /// How many streams that were released while open have closed since the last call.
    pub fn take_freed(&mut self) -> usize {
        std::mem::take(&mut self.freed)
    }

    /// Acts on the time, and gives new streams their windows. `sharers` counts the attempts of the whole client.
    pub fn advance(&mut self, now: Duration, sharers: usize) {
        if self.ended.is_some() {
            return;
        }
        self.sharers = sharers.max(self.wanted);
        self.give_first_credit();
        self.send_resets(now);
        match self.keepalive.as_mut().and_then(|keepalive| keepalive.advance(now, self.wanted > 0)) {
            Some(Action::Ping) => self.output.control(kind::PING, 0, 0, &[0; 8]),
            Some(Action::GiveUp(timeout)) => self.lose(&format!("a keepalive ping got no answer in {timeout:?}")),
            None => {}
        }
        if self.streams.is_empty() {
            self.output.shrink();
        }
    }

    /// When [`advance`](Self::advance) will next have something to do by itself.
    pub fn next_wake(&self) -> Option<Duration> {
        let ping = self.keepalive.as_ref().and_then(Keepalive::next_wake);
        self.resets.next_wake().into_iter().chain(ping).min().filter(|_| self.ended.is_none())
    }

    /// Ends the connection because its socket has. A GOAWAY that came before says more than `cause`, and replaces it.
    pub fn lose(&mut self, cause: &str) {
        let status = match &self.go_away {
            Some(go_away) if go_away.code != ErrorCode::NO_ERROR => self.lost(go_away),
            Some(go_away) => self.lost(format_args!("{cause}, after {go_away}")),
            None => self.lost(cause),
        };
        self.end(status, None);
    }

    /// Ends the connection by choice. The output then has a GOAWAY, so that the server logs no error.
    pub fn close(&mut self) {
        self.end(self.lost("the client closed it"), Some(ErrorCode::NO_ERROR));
    }

    /// Why [`open`](Self::open) fails, once the connection takes no more streams.
    pub fn refusal(&self) -> Status {
        match (&self.ended, &self.go_away) {
            (Some(status), _) => status.clone(),
            (None, Some(go_away)) => self.lost(go_away),
            (None, None) => self.lost("it takes no more calls"),
        }
    }

    fn lost(&self, cause: impl fmt::Display) -> Status {
        Status::new(Code::Unavailable, format!("lost the connection to {}: {cause}", self.heads.origin.name))
    }

    fn violated(&self, Violation(_, words): Violation) -> Status {
        Status::new(Code::Internal, format!("{} broke HTTP/2's rules or limits: {words}", self.heads.origin.name))
    }

    /// Fails every open stream. With `goodbye`, the server is told why.
    fn end(&mut self, status: Status, goodbye: Option<ErrorCode>) {
        if self.ended.is_some() {
            return;
        }
        // The calls whose requests are still in the output will be resent, so those must never leave.
        let (written, is_between_frames) = self.output.discard();
        if let Some(code) = goodbye.filter(|_| is_between_frames) {
            self.output.control(kind::GOAWAY, 0, 0, &u64::from(code.0).to_be_bytes());
        }
        for id in self.open_streams(0) {
            let has_left = self.streams.get(id).is_some_and(|stream| stream.request.offset < written);
            let progress = if has_left { Progress::MaybeProcessed } else { Progress::Unprocessed };
            self.close_stream(id, End::Failed(Failure::new(status.clone(), progress).into()));
        }
        self.send_queue.clear();
        self.input = Input::default();
        self.ended = Some(status);
    }

    /// The open streams after `id`, in the order of opening, which is then also the order of resending.
    fn open_streams(&self, id: u32) -> Vec<u32> {
        let later = self.streams.iter().filter(|(other, stream)| *other > id && stream.is_open);
        let mut ids: Vec<u32> = later.map(|(id, _)| id).collect();
        ids.sort_unstable();
        ids
    }

    /// Ends a stream that the server no longer counts.
    fn close_stream(&mut self, id: u32, end: End) {
        let Some(stream) = self.streams.get_mut(id) else { return };
        stream.is_open = false;
        stream.end(end);
        if !stream.is_wanted {
            self.streams.remove(id);
            self.freed += 1;
        }
    }

    /// Fails one call for its reply's fault, and spares the others.
    fn fail_stream(&mut self, id: u32, violation: Violation) {
        let failure = Failure::new(self.violated(violation), Progress::MaybeProcessed);
        if let Some(stream) = self.streams.get_mut(id) {
            stream.end(End::Failed(failure.into()));
            self.reset(id, violation.0);
        }
    }

    /// Has an open stream reset, as soon as that is safe for the connection.
    fn reset(&mut self, id: u32, code: ErrorCode) {
        if let Some(stream) = self.streams.get_mut(id)
            && stream.is_open
            && stream.reset_code.is_none()
        {
            stream.reset_code = Some(code);
            self.resets.cancel(id.into(), id);
            self.has_new_resets = true;
        }
    }

    fn send_resets(&mut self, now: Duration) {
        self.has_new_resets = false;
        if self.unacknowledged_settings == 0 {
            self.resets.probe_answered(now);
        }
        if self.resets.advance(now) {
            // The probe is a SETTINGS frame that changes nothing, since gRPC servers hang up on uninvited pings.
            self.output.control(kind::SETTINGS, 0, 0, &[]);
            self.unacknowledged_settings += 1;
        }
        while let Some(id) =
            self.resets.next_reset(now, |&id| self.streams.get(id).is_some_and(|stream| stream.is_open))
        {
            let code = self.streams.get(id).and_then(|stream| stream.reset_code).unwrap_or(ErrorCode::CANCEL);
            self.output.control(kind::RST_STREAM, 0, id, &code.0.to_be_bytes());
            self.close_stream(id, End::Complete(None));
        }
    }
}

/// Streams that were never released give their credit back.
impl Drop for Connection {
    fn drop(&mut self) {
        let mut credit = self.streams.iter().map(|(_, stream)| stream.reply.credit).sum();
        self.memory.windows.resize(&mut credit, 0, 0);
    }
}
