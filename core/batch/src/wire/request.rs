//! What a client sends, after gRPC's PROTOCOL-HTTP2 and PROTOCOL-WEB, and Connect's protocol reference.

use super::{Protocol, compression, frames};
use crate::transport::{Attempt, Failure, Progress};
use crate::{Code, Status};
use bytes::{Buf, Bytes};
use std::time::Duration;

/// Gives `add` the name and value of each header of the attempt's `POST`. Names may repeat.
pub fn request_headers(protocol: Protocol, attempt: &Attempt, mut add: impl FnMut(&str, &str)) {
    fixed_headers(protocol, attempt).for_each(|(name, value)| add(name, value));
    counted_headers(protocol, attempt).for_each(|(name, value)| add(name, &value));
    attempt.metadata.iter().for_each(|(name, value)| add(name, value));
}

/// The headers whose values are constants.
pub(super) fn fixed_headers(
    protocol: Protocol,
    attempt: &Attempt,
) -> impl Iterator<Item = (&'static str, &'static str)> {
    let unless_given =
        |header: (&'static str, &'static str)| attempt.metadata.get(header.0).is_none().then_some(header);
    let user_agent = || unless_given(("user-agent", concat!("allcall/", env!("CARGO_PKG_VERSION"))));
    let encodings = ["grpc-encoding", "grpc-accept-encoding"];
    // Across origins the server must allow each header by name, so gRPC-Web and Connect send as few as they can.
    let (headers, encodings) = match protocol {
        Protocol::Grpc => {
            ([Some(("content-type", "application/grpc")), Some(("te", "trailers")), user_agent()], encodings)
        }
        Protocol::GrpcWeb => {
            // Envoy chooses between the binary and the base64 form by this header.
            let accept = unless_given(("accept", "application/grpc-web+proto"));
            (
                [Some(("content-type", "application/grpc-web+proto")), unless_given(("x-grpc-web", "1")), accept],
                encodings,
            )
        }
        #[cfg(feature = "connect")]
        Protocol::Connect | Protocol::ConnectStream => {
            let (content_type, encodings) = super::connect::content_headers(protocol);
            let user_agent = user_agent().filter(|_| cfg!(not(target_arch = "wasm32")));
            ([Some(content_type), unless_given(("connect-protocol-version", "1")), user_agent], encodings)
        }
    };
    // Each header has a cost per call, so compressed replies are only invited along with compressed requests.
    headers.into_iter().chain(encodings.map(|name| attempt.gzip.then_some((name, "gzip")))).flatten()
}

/// The headers whose values are numbers.
pub(super) fn counted_headers(protocol: Protocol, attempt: &Attempt) -> impl Iterator<Item = (&'static str, String)> {
    let (timeout, previous) = match protocol {
        Protocol::Grpc | Protocol::GrpcWeb => {
            (attempt.timeout.map(|left| ("grpc-timeout", timeout_text(left))), attempt.previous_attempts)
        }
        #[cfg(feature = "connect")]
        Protocol::Connect | Protocol::ConnectStream => (super::connect::timeout_header(attempt), 0),
    };
    timeout.into_iter().chain((previous > 0).then(|| ("grpc-previous-rpc-attempts", previous.to_string())))
}

/// At most eight digits and a unit.
///
/// Rounding up lets the client's own timer fire first. Whole milliseconds give the calls of a batch
/// the same text, which HPACK then sends as one byte.
fn timeout_text(left: Duration) -> String {
    const MOST: u64 = 99_999_999;
    let millis = left.as_secs().saturating_mul(1000).saturating_add(left.subsec_nanos().div_ceil(1_000_000).into());
    let (count, unit) = [(1, 'm'), (1000, 'S'), (60_000, 'M'), (3_600_000, 'H')]
        .into_iter()
        .map(|(size, unit)| (millis.div_ceil(size).max(1), unit))
        .find(|&(count, _)| count <= MOST)
        .unwrap_or((MOST, 'H'));
    let mut text = count.to_string();
    text.push(unit);
    text
}

/// The body of a request: its message in a frame. As a [`Buf`] it does not copy the message.
#[derive(Clone, Debug)]
pub struct RequestBody {
    prefix: [u8; frames::PREFIX_SIZE],
    prefix_read: usize,
    message: Bytes,
}

impl RequestBody {
    /// Frames the attempt's request, compressed if it asks for that.
    ///
    /// Fails for a request of 4 GiB or more, and for compression without the `gzip` feature.
    pub fn new(attempt: &Attempt) -> Result<Self, Failure> {
        let reject = |status| Failure::new(status, Progress::Rejected);
        let message =
            if attempt.gzip { compression::gzip(&attempt.request).map_err(reject)? } else { attempt.request.clone() };
        let Ok(length) = u32::try_from(message.len()) else {
            return Err(reject(Status::new(Code::ResourceExhausted, "a request must be smaller than 4 GiB")));
        };
        let [a, b, c, d] = length.to_be_bytes();
        Ok(Self { prefix: [attempt.gzip.into(), a, b, c, d], prefix_read: 0, message })
    }

    /// As [`new`](Self::new), but without the frame if `protocol` has none, as for a unary call in Connect.
    #[inline]
    pub fn for_protocol(protocol: Protocol, attempt: &Attempt) -> Result<Self, Failure> {
        match protocol {
            #[cfg(feature = "connect")]
            Protocol::Connect => Ok(Self { prefix_read: frames::PREFIX_SIZE, ..Self::new(attempt)? }),
            _ => Self::new(attempt),
        }
    }

    /// The bytes in one piece, at the cost of a copy.
    pub fn to_vec(&self) -> Vec<u8> {
        [&self.prefix[self.prefix_read..], &self.message].concat()
    }
}

impl Buf for RequestBody {
    fn remaining(&self) -> usize {
        self.prefix.len() - self.prefix_read + self.message.len()
    }

    fn chunk(&self) -> &[u8] {
        match &self.prefix[self.prefix_read..] {
            [] => &self.message,
            prefix => prefix,
        }
    }

    fn advance(&mut self, count: usize) {
        let in_prefix = count.min(self.prefix.len() - self.prefix_read);
        self.prefix_read += in_prefix;
        self.message.advance(count - in_prefix);
    }
}
