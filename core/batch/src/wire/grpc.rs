//! Reads the body of a gRPC or gRPC-Web response, after PROTOCOL-HTTP2 and PROTOCOL-WEB.

use super::admission::Admission;
use super::error_body::{self, MAX_PAGE_SIZE};
use super::fields::{self, Fields, HeaderLines};
use super::frames::{Deframer, Frame, MAX_TRAILERS_SIZE};
use super::response::{Incoming, Step};
use super::status::{self, Ending};
use super::{Body, Part, Protocol, base64_body::TextDecoder, compression};
use crate::transport::{Attempt, Failure, Progress};
use crate::{Code, Metadata, Status};
use bytes::Bytes;
use std::task::{Context, Poll, ready};

pub(super) struct Reader {
    text: Option<TextDecoder>,
    frames: Deframer,
    admission: Admission,
    is_protobuf: bool,
    /// The start of the body, unless the HTTP status is 200.
    page: Vec<u8>,
    /// Whether the body is known not to be gRPC.
    is_page: bool,
    ending: Option<Ending>,
    /// Whether `ending` is from the headers. It only counts if neither a message nor trailers follow.
    status_in_headers: bool,
    seen_message: bool,
    seen_trailer_frame: bool,
}

impl Reader {
    pub(super) fn new(protocol: Protocol, attempt: &Attempt, incoming: &Incoming<impl Body>) -> Result<Self, Failure> {
        let ending = Ending::read(&incoming.headers, attempt.keep_metadata);
        let media_type = incoming.media_type();
        let form = media_type.as_deref().and_then(|name| name.strip_prefix(b"application/grpc"));
        let codec = form.and_then(|form| form.iter().position(|&byte| byte == b'+').map(|at| &form[at..]));
        let is_untyped = media_type.is_none() && (incoming.http_status == 200 || ending.is_some());
        let mut reader = Self {
            text: form.is_some_and(|form| form.starts_with(b"-web-text")).then(TextDecoder::default),
            frames: Deframer::new(protocol, attempt.max_reply_size),
            admission: Admission::new(attempt),
            is_protobuf: codec.is_none_or(|codec| codec.starts_with(b"+proto")),
            page: Vec::new(),
            is_page: form.is_none() && !is_untyped,
            status_in_headers: ending.is_some(),
            ending,
            seen_message: false,
            seen_trailer_frame: false,
        };
        if !reader.is_page {
            return Ok(reader);
        }
        match reader.servers_error(incoming) {
            Some(failure) => Err(failure),
            // Only an error's text is worth waiting for. This body may never end.
            None if incoming.http_status == 200 => Err(reader.not_grpc(incoming)),
            None => Ok(reader),
        }
    }

    /// Whether the headers are sure to be those of a reply, and neither its status nor an error page's.
    pub(super) fn has_own_headers(&self, http_status: u16) -> bool {
        self.seen_message || (http_status == 200 && !self.status_in_headers)
    }

    /// A block that holds the status counts as the trailers.
    pub(super) fn headers(&self, headers: &dyn Fields) -> Metadata {
        if self.status_in_headers { Metadata::new() } else { fields::metadata(headers, "") }
    }

    pub(super) fn poll_step(
        &mut self,
        incoming: &mut Incoming<impl Body>,
        cx: &mut Context<'_>,
        is_unary: bool,
    ) -> Poll<Result<Step, Failure>> {
        let broken = loop {
            if self.is_page {
                ready!(error_body::poll_rest(&mut self.page, &mut incoming.body, cx, MAX_PAGE_SIZE));
                return Poll::Ready(Err(self.not_grpc(incoming)));
            }
            if !self.seen_trailer_frame {
                ready!(self.admission.poll(cx, || self.frames.upcoming(), &mut incoming.body, is_unary));
            }
            match self.next_message(incoming) {
                Ok(Some(message)) => return Poll::Ready(Ok(Step::Message(message))),
                Ok(None) => {}
                Err(_) if incoming.http_status != 200 && !self.seen_message && self.ending.is_none() => {
                    self.is_page = true;
                    continue;
                }
                Err(fault) => return Poll::Ready(Err(self.malformed(incoming, fault))),
            }
            // After the trailer frame, the body's end is only awaited so that HTTP/1.1 can reuse the connection.
            if self.seen_trailer_frame && self.frames.has_leftover() {
                break None;
            }
            match ready!(incoming.body.poll_part(cx)) {
                Part::Data(chunk) => {
                    if incoming.http_status != 200 {
                        error_body::add(&mut self.page, &chunk, MAX_PAGE_SIZE);
                    }
                    self.frames.feed(match &mut self.text {
                        Some(text) => text.decode(&chunk),
                        None => chunk,
                    });
                }
                _ if self.seen_trailer_frame => break None,
                Part::Trailers(trailers) => {
                    self.read_trailers(&trailers, incoming.keep_metadata);
                    break None;
                }
                Part::End => break None,
                Part::Broken(status) => break Some(status),
            }
        };
        Poll::Ready(match (self.servers_error(incoming), broken) {
            (Some(failure), _) => Err(failure),
            (None, Some(status)) => Err(incoming.failure(status)),
            (None, None) => self.finish(incoming).map(Step::End),
        })
    }

    /// The next message in what has arrived.
    fn next_message(&mut self, incoming: &Incoming<impl Body>) -> Result<Option<Bytes>, Status> {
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
            let limit = if is_trailers { MAX_TRAILERS_SIZE } else { incoming.max_reply_size };
            payload = compression::decompress(incoming.headers.get("grpc-encoding").as_deref(), &payload, limit)?;
        }
        if is_trailers {
            self.seen_trailer_frame = true;
            self.read_trailers(&HeaderLines::new(&payload), incoming.keep_metadata);
            return Ok(None);
        }
        (self.seen_message, self.ending, self.status_in_headers) = (true, None, false);
        self.admission.reset();
        if self.is_protobuf { Ok(Some(payload)) } else { Err(incoming.other_codec()) }
    }

    fn read_trailers(&mut self, trailers: &dyn Fields, keep_metadata: bool) {
        if self.status_in_headers {
            // traefik follows a status in the headers with an empty trailer frame.
            trailers.for_each(&mut |_, _| self.status_in_headers = false);
        }
        if !self.status_in_headers {
            self.ending = Ending::read(trailers, keep_metadata);
        }
    }

    /// The failure that the server has reported, if it has.
    fn servers_error(&mut self, incoming: &Incoming<impl Body>) -> Option<Failure> {
        let Ending { error, trailers } = self.ending.take_if(|ending| ending.error.is_some())?;
        let failure = if self.status_in_headers {
            Failure::new(error?, Progress::MaybeProcessed)
        } else {
            incoming.failure(error?)
        };
        Some(Failure { from_server: true, trailers, ..failure })
    }

    /// The trailers of a body that has ended without an error from the server, or why the call failed.
    fn finish(&mut self, incoming: &Incoming<impl Body>) -> Result<Metadata, Failure> {
        if self.frames.has_leftover() && !self.seen_trailer_frame {
            return Err(self.malformed(incoming, status::cut_short()));
        }
        match self.ending.take() {
            Some(ending) => Ok(ending.trailers),
            None if incoming.http_status != 200 => Err(self.not_grpc(incoming)),
            None if incoming.body.is_cross_origin()
                && !self.seen_message
                && incoming.headers.get("grpc-status").is_none() =>
            {
                let message = "the reply has no status that this page may read: the server must list grpc-status, \
                               grpc-message and grpc-status-details-bin in Access-Control-Expose-Headers";
                let failure = incoming.failure(Status::new(Code::Unknown, message));
                Err(Failure { progress: Progress::MaybeProcessed, ..failure })
            }
            None => Err(incoming.failure(Status::new(Code::Unknown, "the reply ended without a gRPC status"))),
        }
    }

    /// A body that breaks the rules is most likely an error page, unless its headers promised gRPC.
    fn malformed(&mut self, incoming: &Incoming<impl Body>, fault: Status) -> Failure {
        let is_untyped = fault.code() == Code::Internal && incoming.headers.get("content-type").is_none();
        match self.servers_error(incoming) {
            Some(failure) => failure,
            None if (incoming.http_status != 200 || is_untyped) && !self.seen_message => self.not_grpc(incoming),
            None => incoming.failure(fault),
        }
    }

    fn not_grpc(&self, incoming: &Incoming<impl Body>) -> Failure {
        let progress = if self.seen_message { Progress::Committed } else { Progress::MaybeProcessed };
        Failure { progress, ..incoming.failure(incoming.http_error("gRPC", &self.page)) }
    }
}
