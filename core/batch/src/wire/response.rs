//! Reads an HTTP response as the answer to an attempt.

use super::fields::{self, Fields};
use super::{Protocol, grpc, status};
use crate::transport::{Attempt, Failure, Piece, Progress, Replies, Reply};
use crate::{Code, MaybeSend, Metadata, Status};
use bytes::Bytes;
use futures_util::stream;
use std::future::poll_fn;
use std::task::{Context, Poll, ready};

/// The body of an HTTP response. Dropping it before its end must cancel the request.
pub trait Body {
    /// The form of the response's headers and trailers.
    type Fields: Fields;

    /// The next part. It is not asked for again after anything but [`Part::Data`].
    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Part<Self::Fields>>;

    /// For a body whose server is held back while it is not read: how many more bytes may come within a budget of its
    /// own, which may be 0. A large message of such a body waits until its batch has room for the rest.
    fn room(&self) -> Option<usize> {
        None
    }

    /// The batch has room for the next `size` bytes, so flow control may let them come at once.
    fn make_room(&mut self, size: usize) {
        let _ = size;
    }

    /// Whether CORS may have hidden some of the response's headers.
    fn is_cross_origin(&self) -> bool {
        false
    }

    /// Whether the HTTP client has already undone any `content-encoding`, as `fetch` does.
    fn is_decompressed(&self) -> bool {
        false
    }
}

/// One step of a [`Body`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Part<F> {
    /// Some bytes. Where one chunk ends and the next starts means nothing.
    Data(Bytes),
    /// The body ended with HTTP trailers.
    Trailers(F),
    /// The body ended without them.
    End,
    /// The stream was reset (see [`reset_status`](super::reset_status)), or the connection broke (UNAVAILABLE).
    Broken(Status),
}

/// An HTTP response whose headers have come, to be read as one reply or as a stream of them.
pub struct Response<B: Body> {
    incoming: Incoming<B>,
    reader: Reader,
    /// A message that waits: for its status in a unary call, or for the headers to go first in a stream.
    held: Option<Bytes>,
}

/// What the readers of all protocols work from.
pub(super) struct Incoming<B: Body> {
    pub(super) http_status: u16,
    /// Only copied for a failure, or if the caller wants them.
    pub(super) headers: B::Fields,
    pub(super) body: B,
    pub(super) max_reply_size: usize,
    pub(super) keep_metadata: bool,
}

enum Reader {
    Grpc(grpc::Reader),
    #[cfg(feature = "connect")]
    Connect(super::connect::Reader),
}

pub(super) enum Step {
    Message(Bytes),
    /// The status was OK, with these trailers.
    End(Metadata),
}

impl<B: Body> Response<B> {
    /// Fails if the headers alone settle the call. Most failures only show once the body is read.
    pub fn new(
        protocol: Protocol,
        attempt: &Attempt,
        http_status: u16,
        headers: B::Fields,
        body: B,
    ) -> Result<Self, Failure> {
        let Attempt { max_reply_size, keep_metadata, .. } = *attempt;
        let incoming = Incoming { http_status, headers, body, max_reply_size, keep_metadata };
        let reader = match protocol {
            Protocol::Grpc | Protocol::GrpcWeb => Reader::Grpc(grpc::Reader::new(protocol, attempt, &incoming)?),
            #[cfg(feature = "connect")]
            Protocol::Connect | Protocol::ConnectStream => {
                Reader::Connect(super::connect::Reader::new(protocol, attempt, &incoming)?)
            }
        };
        Ok(Self { incoming, reader, held: None })
    }

    /// Reads the one reply of a unary call. None, or several, is UNIMPLEMENTED.
    pub async fn unary(mut self) -> Result<Reply, Failure> {
        poll_fn(|cx| self.poll_unary(cx)).await
    }

    /// As [`unary`](Self::unary), for a hand-written future. Do not call it again once it is ready.
    pub fn poll_unary(&mut self, cx: &mut Context<'_>) -> Poll<Result<Reply, Failure>> {
        let fault = loop {
            match (ready!(self.poll_step(cx, true))?, self.held.take()) {
                (Step::Message(message), None) => self.held = Some(message),
                (Step::End(trailers), Some(message)) => {
                    return Poll::Ready(Ok(Reply { message, headers: self.wanted_headers(), trailers }));
                }
                (Step::Message(_), Some(_)) => break "the server sent several replies to a unary call; is it a stream?",
                (Step::End(_), None) => break "the server sent no reply to a unary call; is it a stream?",
            }
        };
        Poll::Ready(Err(self.incoming.failure(Status::new(Code::Unimplemented, fault))))
    }

    /// Reads the replies of a server stream. The body is only read while they are being asked for.
    ///
    /// The headers are held back until it is clear that the call has begun, so a failure that comes first can be retried.
    pub fn stream(self) -> Replies
    where
        Self: MaybeSend + 'static,
    {
        let (mut open, mut has_begun, mut last) = (Some(self), false, None);
        Box::pin(stream::poll_fn(move |cx| {
            let Some(response) = &mut open else { return Poll::Ready(last.take()) };
            if has_begun || !response.has_own_headers() {
                let step = match response.held.take() {
                    Some(message) => Ok(Step::Message(message)),
                    None => ready!(response.poll_step(cx, false)),
                };
                match step {
                    Ok(Step::Message(message)) if has_begun => return Poll::Ready(Some(Ok(Piece::Message(message)))),
                    Ok(Step::Message(message)) => response.held = Some(message),
                    Ok(Step::End(trailers)) => last = Some(Ok(Piece::End(trailers))),
                    Err(failure) => (has_begun, last) = (true, Some(Err(failure))),
                }
            }
            let headers = if has_begun { None } else { Some(Ok(Piece::Headers(response.wanted_headers()))) };
            has_begun = true;
            if last.is_some() {
                open = None;
            }
            Poll::Ready(headers.or_else(|| last.take()))
        }))
    }

    fn poll_step(&mut self, cx: &mut Context<'_>, is_unary: bool) -> Poll<Result<Step, Failure>> {
        match &mut self.reader {
            Reader::Grpc(reader) => reader.poll_step(&mut self.incoming, cx, is_unary),
            #[cfg(feature = "connect")]
            Reader::Connect(reader) => reader.poll_step(&mut self.incoming, cx, is_unary),
        }
    }

    fn has_own_headers(&self) -> bool {
        match &self.reader {
            Reader::Grpc(reader) => reader.has_own_headers(self.incoming.http_status),
            // A Connect server sends headers before any status.
            #[cfg(feature = "connect")]
            Reader::Connect(_) => false,
        }
    }

    fn wanted_headers(&self) -> Metadata {
        match &self.reader {
            _ if !self.incoming.keep_metadata => Metadata::new(),
            Reader::Grpc(reader) => reader.headers(&self.incoming.headers),
            #[cfg(feature = "connect")]
            Reader::Connect(reader) => reader.metadata(&self.incoming.headers).0,
        }
    }
}

impl<B: Body> Incoming<B> {
    /// The content type in lower case, without its parameters.
    pub(super) fn media_type(&self) -> Option<Vec<u8>> {
        let content_type = self.headers.get("content-type")?;
        Some(content_type.split(|&byte| byte == b';').next()?.trim_ascii().to_ascii_lowercase())
    }

    /// gRFC A6: once headers have come the call is committed, whatever its status.
    pub(super) fn failure(&self, status: Status) -> Failure {
        let headers = fields::metadata(&self.headers, "");
        let is_busy_page = crate::options::HAS_FLEET && matches!(self.http_status, 429 | 503);
        Failure { headers, is_busy_page, ..Failure::new(status, Progress::Committed) }
    }

    /// The status of a reply that is not in `protocol`, whose body starts with `page`.
    pub(super) fn http_error(&self, protocol: &str, page: &[u8]) -> Status {
        status::of_http(protocol, self.http_status, self.headers.get("content-type").as_deref(), page)
    }

    /// The status of a message that is not protobuf.
    pub(super) fn other_codec(&self) -> Status {
        let name = status::excerpt(&self.headers.get("content-type").unwrap_or_default());
        Status::new(Code::Internal, format!("the reply is not protobuf, but {name}"))
    }
}
