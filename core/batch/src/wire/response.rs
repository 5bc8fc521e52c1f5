//! Reads an HTTP response as the answer to an attempt.

use super::admission::Admission;
use super::fields::{self, Fields, HeaderLines};
use super::frames::{Deframer, Frame, MAX_TRAILERS_SIZE};
use super::status::{self, Ending};
use super::{Protocol, compression, text::TextDecoder};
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
    http_status: u16,
    /// Only copied for a failure, or if the caller wants them.
    headers: B::Fields,
    body: B,
    text: Option<TextDecoder>,
    frames: Deframer,
    admission: Admission,
    max_reply_size: usize,
    keep_metadata: bool,
    /// The last status that came, in the headers, a trailer frame or HTTP trailers.
    ending: Option<Ending>,
    status_in_headers: bool,
    seen_message: bool,
    seen_trailer_frame: bool,
    /// The message of a unary call, while its status is awaited.
    only_message: Option<Bytes>,
}

enum Step {
    Message(Bytes),
    End(Metadata),
}

impl<B: Body> Response<B> {
    /// Fails if the headers settle the call: they hold an error, or the reply is not gRPC at all.
    pub fn new(
        protocol: Protocol,
        attempt: &Attempt,
        http_status: u16,
        headers: B::Fields,
        body: B,
    ) -> Result<Self, Failure> {
        let ending = Ending::read(&headers, attempt.keep_metadata);
        // Trailers-only. Whatever follows is ignored, such as the empty trailer frame that traefik adds.
        if let Some(Ending { error: Some(status), trailers }) = ending {
            return Err(Failure { from_server: true, trailers, ..Failure::new(status, Progress::MaybeProcessed) });
        }
        let content_type = headers.get("content-type");
        let starts_with = |prefix: &[u8]| {
            let start = content_type.as_deref().and_then(|name| name.get(..prefix.len()));
            start.is_some_and(|start| start.eq_ignore_ascii_case(prefix))
        };
        let may_be_grpc = starts_with(b"application/grpc") || (content_type.is_none() && http_status == 200);
        if ending.is_none() && !may_be_grpc {
            let status = status::of_http(http_status, content_type.as_deref());
            let headers = fields::metadata(&headers, "");
            return Err(Failure { headers, ..Failure::new(status, Progress::MaybeProcessed) });
        }
        let text = starts_with(b"application/grpc-web-text").then(TextDecoder::default);
        Ok(Self {
            http_status,
            headers,
            body,
            text,
            frames: Deframer::new(protocol, attempt.max_reply_size),
            admission: Admission::new(attempt),
            max_reply_size: attempt.max_reply_size,
            keep_metadata: attempt.keep_metadata,
            status_in_headers: ending.is_some(),
            ending,
            seen_message: false,
            seen_trailer_frame: false,
            only_message: None,
        })
    }

    /// Reads the one reply of a unary call. None, or several, is UNIMPLEMENTED.
    pub async fn unary(mut self) -> Result<Reply, Failure> {
        poll_fn(|cx| self.poll_unary(cx)).await
    }

    /// As [`unary`](Self::unary), for a hand-written future. Do not call it again once it is ready.
    pub fn poll_unary(&mut self, cx: &mut Context<'_>) -> Poll<Result<Reply, Failure>> {
        let fault = loop {
            match (ready!(self.poll_step(cx, true))?, self.only_message.take()) {
                (Step::Message(message), None) => self.only_message = Some(message),
                (Step::End(trailers), Some(message)) => {
                    return Poll::Ready(Ok(Reply { message, headers: self.wanted_headers(), trailers }));
                }
                (Step::Message(_), Some(_)) => break "the server sent several replies to a unary call; is it a stream?",
                (Step::End(_), None) => break "the server sent no reply to a unary call; is it a stream?",
            }
        };
        Poll::Ready(Err(self.failure(Status::new(Code::Unimplemented, fault))))
    }

    /// Reads the replies of a server stream. The body is only read while they are being asked for.
    pub fn stream(self) -> Replies
    where
        Self: MaybeSend + 'static,
    {
        let mut headers = Some(self.wanted_headers());
        let mut open = Some(self);
        Box::pin(stream::poll_fn(move |cx| {
            let Some(response) = &mut open else { return Poll::Ready(None) };
            if let Some(headers) = headers.take() {
                return Poll::Ready(Some(Ok(Piece::Headers(headers))));
            }
            let last = match ready!(response.poll_step(cx, false)) {
                Ok(Step::Message(message)) => return Poll::Ready(Some(Ok(Piece::Message(message)))),
                Ok(Step::End(trailers)) => Ok(Piece::End(trailers)),
                Err(failure) => Err(failure),
            };
            open = None;
            Poll::Ready(Some(last))
        }))
    }

    fn poll_step(&mut self, cx: &mut Context<'_>, is_unary: bool) -> Poll<Result<Step, Failure>> {
        let broken = loop {
            if !self.seen_trailer_frame {
                ready!(self.admission.poll(cx, &mut self.frames, &mut self.body, is_unary));
            }
            match self.next_message() {
                Ok(Some(message)) => return Poll::Ready(Ok(Step::Message(message))),
                Ok(None) => {}
                Err(fault) => return Poll::Ready(Err(self.malformed(fault))),
            }
            // After the trailer frame, the body's end is only awaited so that HTTP/1.1 can reuse the connection.
            if self.seen_trailer_frame && self.frames.has_leftover() {
                break None;
            }
            match ready!(self.body.poll_part(cx)) {
                Part::Data(chunk) => self.frames.feed(match &mut self.text {
                    Some(text) => text.decode(&chunk),
                    None => chunk,
                }),
                _ if self.seen_trailer_frame => break None,
                Part::Trailers(trailers) => {
                    self.read_trailers(&trailers);
                    break None;
                }
                Part::End => break None,
                Part::Broken(status) => break Some(status),
            }
        };
        Poll::Ready(match broken {
            Some(status) => Err(self.failure(status)),
            None => self.finish().map(Step::End),
        })
    }

    /// The next message in what has arrived.
    fn next_message(&mut self) -> Result<Option<Bytes>, Status> {
        if self.seen_trailer_frame {
            return Ok(None);
        }
        let Some(Frame { is_trailers, is_compressed, mut payload }) = self.frames.next()? else {
            if self.text.as_ref().is_some_and(TextDecoder::is_malformed) {
                return Err(Status::new(Code::Internal, "the reply is marked as grpc-web-text, but is not base64"));
            }
            return Ok(None);
        };
        if is_compressed {
            let limit = if is_trailers { MAX_TRAILERS_SIZE } else { self.max_reply_size };
            payload = compression::decompress(self.headers.get("grpc-encoding").as_deref(), &payload, limit)?;
        }
        if is_trailers {
            self.seen_trailer_frame = true;
            self.read_trailers(&HeaderLines::new(&payload));
            return Ok(None);
        }
        self.seen_message = true;
        self.admission.reset();
        Ok(Some(payload))
    }

    fn read_trailers(&mut self, trailers: &dyn Fields) {
        if let Some(ending) = Ending::read(trailers, self.keep_metadata) {
            self.ending = Some(ending);
            self.status_in_headers = false;
        }
    }

    /// The trailers of a body that has ended, or why the call failed.
    fn finish(&mut self) -> Result<Metadata, Failure> {
        match self.ending.take() {
            Some(Ending { error: Some(status), trailers }) => {
                Err(Failure { from_server: true, trailers, ..self.failure(status) })
            }
            _ if self.frames.has_leftover() && !self.seen_trailer_frame => {
                Err(self.malformed(Status::new(Code::Internal, "the reply ended in the middle of a frame")))
            }
            Some(Ending { error: None, trailers }) => Ok(trailers),
            None if self.http_status != 200 => Err(self.not_grpc()),
            None if self.body.is_cross_origin() && !self.seen_message => {
                let message = "the reply has no status that this page may read: the server must list grpc-status, \
                               grpc-message and grpc-status-details-bin in Access-Control-Expose-Headers";
                Err(Failure { progress: Progress::MaybeProcessed, ..self.failure(Status::new(Code::Unknown, message)) })
            }
            None => Err(self.failure(Status::new(Code::Unknown, "the reply ended without a gRPC status"))),
        }
    }

    /// A body that breaks the rules is most likely an error page, unless its headers promised gRPC.
    fn malformed(&self, fault: Status) -> Failure {
        let untyped = fault.code() == Code::Internal && self.headers.get("content-type").is_none();
        if (self.http_status != 200 || untyped) && !self.seen_message { self.not_grpc() } else { self.failure(fault) }
    }

    fn not_grpc(&self) -> Failure {
        let status = status::of_http(self.http_status, self.headers.get("content-type").as_deref());
        let progress = if self.seen_message { Progress::Committed } else { Progress::MaybeProcessed };
        Failure { progress, ..self.failure(status) }
    }

    /// gRFC A6: once headers have come the call is committed, whatever its status.
    fn failure(&self, status: Status) -> Failure {
        Failure { headers: fields::metadata(&self.headers, ""), ..Failure::new(status, Progress::Committed) }
    }

    /// A block that holds the status counts as the trailers.
    fn wanted_headers(&self) -> Metadata {
        let wanted = self.keep_metadata && !self.status_in_headers;
        if wanted { fields::metadata(&self.headers, "") } else { Metadata::new() }
    }
}
