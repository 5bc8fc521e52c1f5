//! The frames of HTTP/2 (RFC 9113, sections 4 and 6).

use std::fmt;

/// The size of every frame's header.
pub const HEADER_SIZE: usize = 9;
/// The largest flow-control window, and the largest stream id.
pub const MAX_31_BITS: u32 = i32::MAX as u32;

/// The types of frame that a client acts on.
#[allow(missing_docs, reason = "these are the specification's names")]
pub mod kind {
    pub const DATA: u8 = 0;
    pub const HEADERS: u8 = 1;
    pub const RST_STREAM: u8 = 3;
    pub const SETTINGS: u8 = 4;
    pub const PUSH_PROMISE: u8 = 5;
    pub const PING: u8 = 6;
    pub const GOAWAY: u8 = 7;
    pub const WINDOW_UPDATE: u8 = 8;
    pub const CONTINUATION: u8 = 9;
}

/// The flags of frames.
#[allow(missing_docs, reason = "these are the specification's names")]
pub mod flag {
    pub const END_STREAM: u8 = 0x01;
    pub const ACK: u8 = 0x01;
    pub const END_HEADERS: u8 = 0x04;
    pub const PADDED: u8 = 0x08;
    pub const PRIORITY: u8 = 0x20;
}

/// The identifiers of settings.
#[allow(missing_docs, reason = "these are the specification's names")]
pub mod setting {
    pub const HEADER_TABLE_SIZE: u16 = 1;
    pub const ENABLE_PUSH: u16 = 2;
    pub const MAX_CONCURRENT_STREAMS: u16 = 3;
    pub const INITIAL_WINDOW_SIZE: u16 = 4;
    pub const MAX_FRAME_SIZE: u16 = 5;
    pub const MAX_HEADER_LIST_SIZE: u16 = 6;
    /// Only gRPC's C core sends this, which the servers in C++, Python and Ruby are built on.
    pub const GRPC_ALLOW_TRUE_BINARY_METADATA: u16 = 0xfe03;
}

/// Why a stream or a connection was ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ErrorCode(pub u32);

#[allow(missing_docs, reason = "these are the specification's names")]
impl ErrorCode {
    pub const NO_ERROR: Self = Self(0);
    pub const PROTOCOL_ERROR: Self = Self(1);
    pub const FLOW_CONTROL_ERROR: Self = Self(3);
    pub const FRAME_SIZE_ERROR: Self = Self(6);
    pub const REFUSED_STREAM: Self = Self(7);
    pub const CANCEL: Self = Self(8);
    pub const COMPRESSION_ERROR: Self = Self(9);
    pub const ENHANCE_YOUR_CALM: Self = Self(11);
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: [&str; 14] = [
            "NO_ERROR",
            "PROTOCOL_ERROR",
            "INTERNAL_ERROR",
            "FLOW_CONTROL_ERROR",
            "SETTINGS_TIMEOUT",
            "STREAM_CLOSED",
            "FRAME_SIZE_ERROR",
            "REFUSED_STREAM",
            "CANCEL",
            "COMPRESSION_ERROR",
            "CONNECT_ERROR",
            "ENHANCE_YOUR_CALM",
            "INADEQUATE_SECURITY",
            "HTTP_1_1_REQUIRED",
        ];
        match NAMES.get(self.0 as usize) {
            Some(name) => f.write_str(name),
            None => write!(f, "error {}", self.0),
        }
    }
}

/// A rule or a limit that the server has broken: the code to tell it, and the words to tell the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation(pub ErrorCode, pub &'static str);

impl Violation {
    pub(super) const FRAME_SIZE: Self = Self(ErrorCode::FRAME_SIZE_ERROR, "a frame has the wrong size");

    pub(super) const fn of_protocol(words: &'static str) -> Self {
        Self(ErrorCode::PROTOCOL_ERROR, words)
    }

    pub(super) const fn of_flow_control(words: &'static str) -> Self {
        Self(ErrorCode::FLOW_CONTROL_ERROR, words)
    }
}

/// What comes before a frame's payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The size of the payload.
    pub length: usize,
    /// One of [`kind`], or a type to ignore.
    pub kind: u8,
    /// Any of [`flag`].
    pub flags: u8,
    /// The stream, or 0 for the connection.
    pub stream: u32,
}

impl Header {
    /// Any nine bytes are a header.
    #[inline]
    pub fn parse(bytes: &[u8; HEADER_SIZE]) -> Self {
        let [high, middle, low, kind, flags, stream @ ..] = *bytes;
        let length = u32::from_be_bytes([0, high, middle, low]) as usize;
        Self { length, kind, flags, stream: u32::from_be_bytes(stream) & MAX_31_BITS }
    }

    /// The length must fit in 24 bits.
    #[inline]
    pub fn to_bytes(self) -> [u8; HEADER_SIZE] {
        let mut bytes = [0; HEADER_SIZE];
        bytes[..4].copy_from_slice(&((self.length as u32) << 8 | u32::from(self.kind)).to_be_bytes());
        bytes[4] = self.flags;
        bytes[5..].copy_from_slice(&self.stream.to_be_bytes());
        bytes
    }

    /// Whether a flag is set.
    #[inline]
    pub fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// A DATA or HEADERS frame's payload without its padding.
    #[inline]
    pub(super) fn unpadded(self, payload: &[u8]) -> Result<&[u8], Violation> {
        if !self.has(flag::PADDED) {
            return Ok(payload);
        }
        match payload {
            [padding, rest @ ..] if usize::from(*padding) <= rest.len() => {
                Ok(&rest[..rest.len() - usize::from(*padding)])
            }
            _ => Err(Violation::of_protocol("a frame's padding is longer than the frame")),
        }
    }
}

/// Appends a whole frame.
#[inline]
pub fn write(output: &mut Vec<u8>, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
    output.extend_from_slice(&Header { length: payload.len(), kind, flags, stream }.to_bytes());
    output.extend_from_slice(payload);
}

/// The identifiers and values in a SETTINGS frame.
pub fn settings(payload: &[u8]) -> Result<impl Iterator<Item = (u16, u32)>, Violation> {
    let (entries, []) = payload.as_chunks::<6>() else { return Err(Violation::FRAME_SIZE) };
    Ok(entries.iter().map(|&[high, low, value @ ..]| (u16::from_be_bytes([high, low]), u32::from_be_bytes(value))))
}

/// The payload of a SETTINGS frame.
pub fn settings_payload(settings: &[(u16, u32)]) -> Vec<u8> {
    settings.iter().flat_map(|(id, value)| id.to_be_bytes().into_iter().chain(value.to_be_bytes())).collect()
}

/// The payload of a frame that is one number: RST_STREAM or WINDOW_UPDATE.
pub(super) fn number(payload: &[u8]) -> Result<u32, Violation> {
    payload.try_into().map(u32::from_be_bytes).map_err(|_| Violation::FRAME_SIZE)
}
