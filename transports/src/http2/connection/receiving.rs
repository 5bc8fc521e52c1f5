//! Cuts the server's bytes into frames, and acts on each.

use super::{Connection, GoAway, MAX_FRAME_SIZE};
use crate::http2::frame::{self, ErrorCode, HEADER_SIZE, Header, MAX_31_BITS, Violation, flag, kind, setting};
use crate::http2::headers::MAX_HEADERS_SIZE;
use crate::http2::stream::End;
use allcall_core::transport::{Failure, Progress};
use allcall_core::wire;

/// A block over the limit on headers fails only its call, but must be decoded to keep HPACK in step. One over this
/// size ends the connection.
const MAX_ENCODED_BLOCK: usize = 4 * MAX_HEADERS_SIZE;
/// What a CONTINUATION frame counts for beside its payload, so that a flood of empty ones ends too.
const CONTINUATION_COST: usize = 64;

/// What is left over from earlier bytes.
#[derive(Default)]
pub(super) struct Input {
    /// The start of a frame.
    partial: Vec<u8>,
    /// The rest of a DATA frame, whose payload goes to its stream as it comes.
    data: Option<Header>,
    block: Option<PartialBlock>,
}

/// A header block that awaits CONTINUATION frames.
struct PartialBlock {
    first: Header,
    encoded: Vec<u8>,
    frames: usize,
}

#[cfg(test)]
impl Input {
    pub(super) fn held_bytes(&self) -> usize {
        self.partial.len() + self.block.as_ref().map_or(0, |block| block.encoded.capacity())
    }
}

impl Connection {
    /// Takes the server's next bytes, which may be cut anywhere. If they break a rule, the connection ends.
    pub fn receive(&mut self, bytes: &[u8]) {
        if self.ended.is_some() {
            return;
        }
        if let Some(keepalive) = &mut self.keepalive {
            keepalive.heard();
        }
        if let Err(violation) = self.read_frames(bytes) {
            self.end(self.violated(violation), Some(violation.0));
        }
    }

    fn read_frames(&mut self, mut bytes: &[u8]) -> Result<(), Violation> {
        while !bytes.is_empty() {
            if let Some(header) = self.input.data.take() {
                let (piece, rest) = bytes.split_at(header.length.min(bytes.len()));
                bytes = rest;
                if piece.len() < header.length {
                    self.input.data = Some(Header { length: header.length - piece.len(), ..header });
                }
                self.on_data(
                    header.stream,
                    piece,
                    piece.len(),
                    self.input.data.is_none() && header.has(flag::END_STREAM),
                );
            } else if self.input.partial.is_empty()
                && let Some((header, rest)) = bytes.split_first_chunk()
                && let header = Header::parse(header)
                && let Some((payload, rest)) = rest.split_at_checked(header.length)
            {
                bytes = rest;
                self.check(header)?;
                self.on_frame(header, payload)?;
            } else {
                self.read_partial_frame(&mut bytes)?;
            }
        }
        if self.output.is_flooded() {
            return Err(Violation(ErrorCode::ENHANCE_YOUR_CALM, "it asks for answers and does not read them"));
        }
        Ok(())
    }

    /// Takes bytes up to the end of a frame's header, or else of its payload.
    fn read_partial_frame(&mut self, bytes: &mut &[u8]) -> Result<(), Violation> {
        let partial = &mut self.input.partial;
        let size = HEADER_SIZE + partial.first_chunk().map_or(0, |header| Header::parse(header).length);
        let (taken, rest) = bytes.split_at((size - partial.len()).min(bytes.len()));
        partial.extend_from_slice(taken);
        *bytes = rest;
        let Some(header) = partial.first_chunk().map(Header::parse) else { return Ok(()) };
        self.check(header)?;
        if self.input.partial.len() == HEADER_SIZE + header.length {
            let whole = std::mem::take(&mut self.input.partial);
            self.on_frame(header, &whole[HEADER_SIZE..])?;
        } else if header.kind == kind::DATA && !header.has(flag::PADDED) {
            self.input.partial.clear();
            self.input.data = Some(header);
        }
        Ok(())
    }

    /// Checks all that a frame's header alone can show.
    #[inline]
    fn check(&self, header: Header) -> Result<(), Violation> {
        if header.length > MAX_FRAME_SIZE {
            return Err(Violation::FRAME_SIZE);
        }
        let is_in_order = match &self.input.block {
            Some(block) => header.kind == kind::CONTINUATION && header.stream == block.first.stream,
            None if self.has_settings => header.kind != kind::CONTINUATION,
            None => header.kind == kind::SETTINGS && !header.has(flag::ACK),
        };
        if !is_in_order {
            return Err(Violation::of_protocol("a frame is out of order"));
        }
        let was_opened = header.stream % 2 == 1 && header.stream < self.next_stream;
        let has_right_stream = match header.kind {
            kind::DATA | kind::HEADERS | kind::RST_STREAM => was_opened,
            kind::WINDOW_UPDATE => was_opened || header.stream == 0,
            kind::SETTINGS | kind::PING | kind::GOAWAY => header.stream == 0,
            _ => true,
        };
        if has_right_stream { Ok(()) } else { Err(Violation::of_protocol("a frame is on a stream where it cannot be")) }
    }

    #[inline]
    fn on_frame(&mut self, header: Header, payload: &[u8]) -> Result<(), Violation> {
        match header.kind {
            kind::DATA => {
                self.on_data(header.stream, header.unpadded(payload)?, payload.len(), header.has(flag::END_STREAM));
                Ok(())
            }
            kind::HEADERS => {
                let priority_size = if header.has(flag::PRIORITY) { 5 } else { 0 };
                let encoded = header.unpadded(payload)?.get(priority_size..).ok_or(Violation::FRAME_SIZE)?;
                if header.has(flag::END_HEADERS) {
                    return self.on_block(header, encoded);
                }
                self.input.block = Some(PartialBlock { first: header, encoded: encoded.to_vec(), frames: 1 });
                Ok(())
            }
            _ => self.on_rare_frame(header, payload),
        }
    }

    fn on_rare_frame(&mut self, header: Header, payload: &[u8]) -> Result<(), Violation> {
        match header.kind {
            kind::CONTINUATION => self.on_continuation(header, payload)?,
            kind::RST_STREAM => self.on_reset(header.stream, ErrorCode(frame::number(payload)?)),
            kind::SETTINGS if !header.has(flag::ACK) => self.on_settings(payload)?,
            kind::SETTINGS if !payload.is_empty() => return Err(Violation::FRAME_SIZE),
            kind::SETTINGS => self.unacknowledged_settings = self.unacknowledged_settings.saturating_sub(1),
            kind::PUSH_PROMISE => return Err(Violation::of_protocol("it pushed a stream, which was not allowed")),
            kind::PING if payload.len() != 8 => return Err(Violation::FRAME_SIZE),
            kind::PING if !header.has(flag::ACK) => self.output.control(kind::PING, flag::ACK, 0, payload),
            kind::GOAWAY => self.on_go_away(GoAway::parse(payload)?),
            kind::WINDOW_UPDATE => self.on_window_update(header.stream, frame::number(payload)? & MAX_31_BITS)?,
            // RFC 9113, section 4.1: frames of other types are ignored.
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn on_block(&mut self, first: Header, encoded: &[u8]) -> Result<(), Violation> {
        let headers = self.headers.read(encoded)?;
        self.resets.answered(first.stream.into());
        self.on_headers(first.stream, headers, first.has(flag::END_STREAM));
        Ok(())
    }

    fn on_continuation(&mut self, header: Header, payload: &[u8]) -> Result<(), Violation> {
        let mut block = self.input.block.take().expect("the frame was checked to be in order");
        block.frames += 1;
        if block.encoded.len() + payload.len() + block.frames * CONTINUATION_COST > MAX_ENCODED_BLOCK {
            return Err(Violation(ErrorCode::ENHANCE_YOUR_CALM, "a block of headers does not end"));
        }
        block.encoded.extend_from_slice(payload);
        if header.has(flag::END_HEADERS) {
            return self.on_block(block.first, &block.encoded);
        }
        self.input.block = Some(block);
        Ok(())
    }

    fn on_reset(&mut self, id: u32, code: ErrorCode) {
        // RFC 9113, section 8.7.
        let progress = if code == ErrorCode::REFUSED_STREAM { Progress::Unprocessed } else { Progress::MaybeProcessed };
        self.close_stream(id, End::Failed(Failure::new(wire::reset_status(code.0), progress).into()));
    }

    fn on_settings(&mut self, payload: &[u8]) -> Result<(), Violation> {
        for (id, value) in frame::settings(payload)? {
            match (id, value) {
                (setting::HEADER_TABLE_SIZE, _) => self.heads.limit_table(value as usize),
                (setting::MAX_CONCURRENT_STREAMS, _) => self.settings.max_streams = Some(value as usize),
                (setting::INITIAL_WINDOW_SIZE, ..=MAX_31_BITS) => {
                    self.have_windows_grown |= i64::from(value) > self.settings.initial_window;
                    self.settings.initial_window = value.into();
                }
                (setting::INITIAL_WINDOW_SIZE, _) => return Err(Violation::of_flow_control("a window is too large")),
                (setting::MAX_FRAME_SIZE, 0x4000..0x100_0000) => self.settings.max_frame_size = value as usize,
                (setting::MAX_FRAME_SIZE, _) | (setting::ENABLE_PUSH, 2..) => {
                    return Err(Violation::of_protocol("a setting is out of range"));
                }
                (setting::MAX_HEADER_LIST_SIZE, _) => self.heads.limit_headers(value as usize),
                (setting::GRPC_ALLOW_TRUE_BINARY_METADATA, _) => self.settings.is_c_core = true,
                _ => {}
            }
        }
        self.has_settings = true;
        self.output.control(kind::SETTINGS, flag::ACK, 0, &[]);
        Ok(())
    }

    fn on_go_away(&mut self, mut go_away: GoAway) {
        let earlier_last = self.go_away.as_ref().map_or(u32::MAX, |earlier| earlier.last_stream);
        if go_away.last_stream < earlier_last {
            let failure = Failure::new(self.lost(&go_away), Progress::Unprocessed);
            for id in self.open_streams(go_away.last_stream) {
                self.close_stream(id, End::Failed(failure.clone().into()));
            }
        }
        go_away.last_stream = go_away.last_stream.min(earlier_last);
        self.go_away = Some(go_away);
    }

    fn on_window_update(&mut self, id: u32, increment: u32) -> Result<(), Violation> {
        const OUT_OF_RANGE: Violation = Violation::of_flow_control("a window update is out of range");
        let is_in_range = |window: i64| increment > 0 && window + i64::from(increment) <= MAX_31_BITS.into();
        if id == 0 {
            if !is_in_range(self.send_window) {
                return Err(OUT_OF_RANGE);
            }
            self.send_window += i64::from(increment);
        } else if let Some(stream) = self.streams.get_mut(id) {
            if is_in_range(self.settings.initial_window + stream.request.window_change) {
                stream.request.window_change += i64::from(increment);
                self.queue_for_sending(id);
            } else {
                self.fail_stream(id, OUT_OF_RANGE);
            }
        }
        Ok(())
    }
}
