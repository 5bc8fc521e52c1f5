//! What a batch yields.

use crate::attached::Attached;
use crate::{Address, Code, Detail, Metadata, Method, Status};
use bytes::Bytes;
use std::{any::Any, time::Duration};

/// How one call ended. A failed call is data, not an error of its batch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The call's position in the input, from 0.
    pub index: u64,
    /// Where it went. For a spread call, the replica of the attempt that decided it.
    pub address: Address,
    /// What it called.
    pub method: Method,
    /// The encoded response, or why there is none. A server stream that ends well has an empty one.
    pub result: Result<Bytes, Status>,
    /// False only when the call surely never ran, so that sending it again is safe.
    pub sent: bool,
    /// Attempts made, with retries and hedges, but not resends of one that no server took.
    pub attempts: u32,
    /// The time from leaving the queue to ending.
    pub elapsed: Duration,
    /// The server's headers; see [`Options::keep_metadata`](crate::Options::keep_metadata).
    pub headers: Metadata,
    /// The server's trailers; see [`Options::keep_metadata`](crate::Options::keep_metadata).
    pub trailers: Metadata,
    /// When it ended, on the batch's [`Clock`](crate::Clock).
    pub time: Duration,
    pub(crate) tag: Option<Attached>,
    pub(crate) value: Option<Attached>,
    pub(crate) suggests_auto: bool,
}

impl Outcome {
    /// The outcome of a first call that was sent once, for testing code that reads outcomes. Set its fields as needed.
    pub fn new(address: impl Into<Address>, method: impl Into<Method>, result: Result<Bytes, Status>) -> Self {
        Self {
            index: 0,
            address: address.into(),
            method: method.into(),
            result,
            sent: true,
            attempts: 1,
            elapsed: Duration::ZERO,
            headers: Metadata::new(),
            trailers: Metadata::new(),
            time: Duration::ZERO,
            tag: None,
            value: None,
            suggests_auto: false,
        }
    }

    /// The call's [tag](crate::Call::tag), if it has one of this type.
    pub fn tag<T: Any>(&self) -> Option<&T> {
        Attached::get(&self.tag)
    }

    /// What the call's [check](crate::Verdict::with_value) made of the reply that decided it, if that is of this type.
    pub fn value<T: Any>(&self) -> Option<&T> {
        Attached::get(&self.value)
    }

    /// Whether the call succeeded.
    pub fn is_ok(&self) -> bool {
        self.result.is_ok()
    }

    /// Whether the call failed in the way that servers refuse overload, in a batch without automatic concurrency.
    #[doc(hidden)]
    pub fn suggests_auto_concurrency(&self) -> bool {
        self.suggests_auto
    }

    /// The status code.
    pub fn code(&self) -> Code {
        self.result.as_ref().map_or_else(Status::code, |_| Code::Ok)
    }

    /// The status message, which is empty on success.
    pub fn message(&self) -> &str {
        self.result.as_ref().map_or_else(Status::message, |_| "")
    }

    /// The rich error details, if any.
    pub fn details(&self) -> &[Detail] {
        self.result.as_ref().map_or_else(Status::details, |_| &[])
    }

    /// The encoded response, if the call succeeded.
    pub fn response(&self) -> Option<&Bytes> {
        self.result.as_ref().ok()
    }

    /// The response as a prost message, or the call's failure. One that does not decode is INTERNAL.
    pub fn decode<M: prost::Message + Default>(&self) -> Result<M, Status> {
        decode(self.result.clone()?)
    }

    /// The memory that it counts for among the replies. Its tag counts among the requests.
    pub(crate) fn size(&self) -> usize {
        let result_size = self.result.as_ref().map_or_else(Status::size, Bytes::len);
        result_size + self.headers.size() + self.trailers.size() + Attached::size(&self.value)
    }
}

/// One reply of a server stream, or one page.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StreamMessage {
    /// The call's position in the input, from 0.
    pub index: u64,
    /// The server that sent it.
    pub address: Address,
    /// Its position in its stream, from 0.
    pub seq: u64,
    /// The encoded response.
    pub response: Bytes,
    /// When it was read, on the batch's [`Clock`](crate::Clock).
    pub time: Duration,
    pub(crate) tag: Option<Attached>,
    pub(crate) value: Option<Attached>,
}

impl StreamMessage {
    /// The call's [tag](crate::Call::tag), if it has one of this type.
    pub fn tag<T: Any>(&self) -> Option<&T> {
        Attached::get(&self.tag)
    }

    /// What the call's [check](crate::Verdict::with_value) made of this message, if that is of this type.
    pub fn value<T: Any>(&self) -> Option<&T> {
        Attached::get(&self.value)
    }

    /// The memory that it counts for among the replies.
    pub(crate) fn size(&self) -> usize {
        self.response.len() + Attached::size(&self.value)
    }

    /// The response as a prost message. One that does not decode is INTERNAL.
    pub fn decode<M: prost::Message + Default>(&self) -> Result<M, Status> {
        decode(self.response.clone())
    }
}

pub(crate) fn decode<M: prost::Message + Default>(response: Bytes) -> Result<M, Status> {
    M::decode(response).map_err(|error| Status::new(Code::Internal, format!("cannot decode the reply: {error}")))
}

/// One item from a batch of server streams.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A reply arrived.
    Message(StreamMessage),
    /// A call ended. It comes after all of that call's messages.
    Outcome(Outcome),
}

/// Why a batch stopped starting calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// Its [`Cancel`](crate::Cancel) was given.
    Cancelled,
    /// Its deadline passed.
    Deadline,
    /// A call failed under [`Options::stop_on_error`](crate::Options::stop_on_error).
    Error,
    /// Enough calls succeeded.
    QuorumReached,
    /// Too few calls were left for enough to succeed.
    QuorumLost,
    /// The task that ran it was dropped: there was no runtime, that shut down, or a transport panicked.
    Dropped,
    /// More calls failed than `Options::max_failures` allows.
    TooManyFailures,
}

impl Stop {
    /// The status of the calls that it cut short.
    pub(crate) fn status(self) -> Status {
        let (code, message) = match self {
            Self::Cancelled => (Code::Cancelled, "cancelled locally: the batch was stopped"),
            Self::Deadline => (Code::DeadlineExceeded, "the batch's deadline passed"),
            Self::Error => (Code::Cancelled, "cancelled locally: another call failed"),
            Self::QuorumReached => (Code::Cancelled, "cancelled locally: the quorum was reached"),
            Self::QuorumLost => (Code::Cancelled, "cancelled locally: the quorum is out of reach"),
            Self::TooManyFailures => (Code::Cancelled, "cancelled locally: too many calls failed"),
            Self::Dropped => (Code::Cancelled, "cancelled locally: the batch's task ended; is its runtime running?"),
        };
        Status::new(code, message)
    }
}
