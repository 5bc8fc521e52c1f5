//! What the page and the process say to each other. Both come from one build, so the format has no versions.

use allcall_batch::transport::{Failure, Progress, Stage};
use allcall_batch::{Code, Detail, Metadata, Status, support};
use bytes::{Buf, Bytes};
use futures_channel::mpsc::UnboundedReceiver;
use futures_util::{Stream, StreamExt, stream};
use prost::{Message, Oneof};
use std::time::Duration;

/// How many bytes of one stream's messages the process sends before the page has taken any.
pub(crate) const WINDOW: u64 = 64 << 10;

/// A packet takes no further message once it has this many bytes.
const FULL_PACKET: usize = 64 << 10;

/// How much of the window a stream's message takes. An empty message takes some too.
pub(crate) fn share_of_window(message: &Bytes) -> u64 {
    message.len() as u64 + 64
}

#[derive(Message)]
pub(crate) struct FromPage {
    /// The attempt's number, which the page chooses.
    #[prost(uint64, tag = "1")]
    pub(crate) id: u64,
    #[prost(oneof = "Order", tags = "2, 3, 4, 5")]
    pub(crate) order: Option<Order>,
}

#[derive(Oneof)]
pub(crate) enum Order {
    #[prost(message, tag = "2")]
    Start(Box<Start>),
    /// Answers [`Report::Ready`]: the page now counts the attempt as sent.
    #[prost(message, tag = "3")]
    Go(()),
    /// The page has taken this much of a stream's window.
    #[prost(uint64, tag = "4")]
    Taken(u64),
    #[prost(message, tag = "5")]
    Cancel(()),
}

/// The fields of an `Attempt`.
#[derive(Message)]
pub(crate) struct Start {
    #[prost(string, tag = "1")]
    pub(crate) address: String,
    #[prost(string, tag = "2")]
    pub(crate) method: String,
    /// Exactly one, unless `streams_requests` is set.
    #[prost(bytes = "bytes", repeated, tag = "3")]
    pub(crate) requests: Vec<Bytes>,
    #[prost(bool, tag = "4")]
    pub(crate) streams_requests: bool,
    #[prost(bool, tag = "5")]
    pub(crate) streams_replies: bool,
    #[prost(message, repeated, tag = "6")]
    pub(crate) metadata: Vec<Header>,
    #[prost(uint64, optional, tag = "7")]
    pub(crate) timeout_nanos: Option<u64>,
    #[prost(uint32, tag = "8")]
    pub(crate) previous_attempts: u32,
    #[prost(uint64, tag = "9")]
    pub(crate) max_reply_size: u64,
    #[prost(bool, tag = "10")]
    pub(crate) gzip: bool,
    #[prost(bool, tag = "11")]
    pub(crate) keep_metadata: bool,
    #[prost(uint64, optional, tag = "12")]
    pub(crate) longest_redial_wait_nanos: Option<u64>,
}

#[derive(Message)]
pub(crate) struct FromProcess {
    #[prost(uint64, tag = "1")]
    pub(crate) id: u64,
    #[prost(oneof = "Report", tags = "2, 3, 4, 5, 6, 7")]
    pub(crate) report: Option<Report>,
}

#[derive(Oneof)]
pub(crate) enum Report {
    /// Nothing is sent, and nothing will be before [`Order::Go`]. The number is a position in [`WAITS`].
    #[prost(uint32, tag = "2")]
    Waiting(u32),
    /// The attempt that waited may be able to go on.
    #[prost(message, tag = "3")]
    Ready(()),
    /// The headers of a stream, before its first message.
    #[prost(message, tag = "4")]
    Headers(Answer),
    #[prost(bytes, tag = "5")]
    Message(Bytes),
    #[prost(message, tag = "6")]
    Succeeded(Answer),
    #[prost(message, tag = "7")]
    Failed(Box<Failed>),
}

/// The stages at which nothing is sent.
pub(crate) const WAITS: [Stage; 3] = [Stage::Connecting, Stage::Queued, Stage::Preparing];

const PROGRESS: [Progress; 5] =
    [Progress::MaybeProcessed, Progress::Rejected, Progress::NotConnected, Progress::Unprocessed, Progress::Committed];

#[derive(Message)]
pub(crate) struct Answer {
    #[prost(bytes = "bytes", tag = "1")]
    pub(crate) response: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub(crate) headers: Vec<Header>,
    #[prost(message, repeated, tag = "3")]
    pub(crate) trailers: Vec<Header>,
}

/// The fields of a [`Failure`].
#[derive(Message)]
pub(crate) struct Failed {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
    #[prost(message, repeated, tag = "3")]
    details: Vec<Detail>,
    /// A position in [`PROGRESS`].
    #[prost(uint32, tag = "4")]
    progress: u32,
    #[prost(bool, tag = "5")]
    from_server: bool,
    #[prost(message, repeated, tag = "6")]
    headers: Vec<Header>,
    #[prost(message, repeated, tag = "7")]
    trailers: Vec<Header>,
    #[prost(uint64, optional, tag = "8")]
    redial_after_nanos: Option<u64>,
    #[prost(bool, tag = "9")]
    is_busy_page: bool,
}

impl From<Failure> for Failed {
    fn from(failure: Failure) -> Self {
        Self {
            code: failure.status.code() as i32,
            message: failure.status.message().to_owned(),
            details: failure.status.details().to_vec(),
            progress: PROGRESS.iter().position(|&known| known == failure.progress).unwrap_or(0) as u32,
            from_server: failure.from_server,
            headers: headers_of(&failure.headers),
            trailers: headers_of(&failure.trailers),
            redial_after_nanos: failure.redial_after.map(nanos),
            is_busy_page: failure.is_busy_page,
        }
    }
}

impl From<Failed> for Failure {
    fn from(failed: Failed) -> Self {
        let status = Status::new(Code::from_number(failed.code).unwrap_or(Code::Unknown), failed.message);
        let progress = PROGRESS.get(failed.progress as usize).copied().unwrap_or(Progress::MaybeProcessed);
        let mut failure = Self::new(status.with_details(failed.details), progress);
        failure.from_server = failed.from_server;
        failure.headers = received(failed.headers);
        failure.trailers = received(failed.trailers);
        failure.redial_after = failed.redial_after_nanos.map(Duration::from_nanos);
        failure.is_busy_page = failed.is_busy_page;
        failure
    }
}

#[derive(Message)]
pub(crate) struct Header {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(string, tag = "2")]
    pub(crate) value: String,
}

pub(crate) fn headers_of(metadata: &Metadata) -> Vec<Header> {
    metadata.iter().map(|(name, value)| Header { name: name.to_owned(), value: value.to_owned() }).collect()
}

/// The headers or trailers that a server sent.
pub(crate) fn received(headers: Vec<Header>) -> Metadata {
    support::received_metadata(headers.into_iter().map(|header| (header.name, header.value)))
}

pub(crate) fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Puts the messages that are ready together into one packet, each after its length.
pub(crate) fn packed<M: Message>(messages: UnboundedReceiver<M>) -> impl Stream<Item = Vec<u8>> {
    stream::unfold(messages, |mut messages| async {
        let mut packet = messages.next().await?.encode_length_delimited_to_vec();
        while packet.len() < FULL_PACKET
            && let Ok(message) = messages.try_recv()
        {
            packet.append(&mut message.encode_length_delimited_to_vec());
        }
        Some((packet, messages))
    })
}

pub(crate) fn unpacked<M: Message + Default>(mut packet: Bytes) -> Result<Vec<M>, Status> {
    let mut messages = Vec::new();
    while packet.has_remaining() {
        let message = M::decode_length_delimited(&mut packet);
        messages.push(message.map_err(|error| Status::invalid_argument(format!("a packet is malformed: {error}")))?);
    }
    Ok(messages)
}
