//! Reads the body of a Connect response.

use super::json;
use crate::transport::{Attempt, Failure, Progress};
use crate::wire::admission::Admission;
use crate::wire::fields::{self, Fields};
use crate::wire::frames::{Deframer, Frame, MAX_TRAILERS_SIZE};
use crate::wire::response::{Incoming, Step};
use crate::wire::status::{self, Ending};
use crate::wire::{Body, Part, Protocol, compression, error_body};
use crate::{Code, Metadata, Status};
use bytes::Bytes;
use std::task::{Context, Poll, ready};

/// Headers that belong to the protocol, and are no part of a call's metadata.
const NOT_METADATA: [&str; 4] =
    ["accept-encoding", "connect-accept-encoding", "connect-content-encoding", "content-encoding"];

pub(in crate::wire) struct Reader {
    is_stream: bool,
    /// The body of a unary reply, or of an HTTP error.
    whole: Vec<u8>,
    /// What `content-length` says, if that is the size of the bytes that will be read.
    length: Option<usize>,
    frames: Deframer,
    admission: Admission,
    ending: Option<Ending>,
    seen_message: bool,
}

impl Reader {
    pub(in crate::wire) fn new(
        protocol: Protocol,
        attempt: &Attempt,
        incoming: &Incoming<impl Body>,
    ) -> Result<Self, Failure> {
        let length = incoming.headers.get("content-length").filter(|_| !incoming.body.is_decompressed());
        let reader = Self {
            is_stream: protocol == Protocol::ConnectStream,
            whole: Vec::new(),
            length: length.and_then(|digits| str::from_utf8(&digits).ok()?.parse().ok()),
            frames: Deframer::new(protocol, attempt.max_reply_size),
            admission: Admission::new(attempt),
            ending: None,
            seen_message: false,
        };
        let media_type = incoming.media_type().unwrap_or_default();
        let codec =
            media_type.strip_prefix(if reader.is_stream { &b"application/connect+"[..] } else { b"application/" });
        match codec {
            _ if incoming.http_status != 200 => Ok(reader),
            Some(b"proto" | b"protobuf" | b"x-protobuf") => Ok(reader),
            Some(b"json") => Err(reader.failure(incoming, incoming.other_codec(), Progress::Committed)),
            _ => Err(reader.failure(incoming, incoming.http_error("Connect", b""), Progress::MaybeProcessed)),
        }
    }

    pub(in crate::wire) fn poll_step(
        &mut self,
        incoming: &mut Incoming<impl Body>,
        cx: &mut Context<'_>,
        is_unary: bool,
    ) -> Poll<Result<Step, Failure>> {
        if incoming.http_status != 200 {
            ready!(error_body::poll_rest(&mut self.whole, &mut incoming.body, cx, MAX_TRAILERS_SIZE));
            return Poll::Ready(Err(self.http_failure(incoming)));
        }
        let next = if self.is_stream { self.poll_frame(incoming, cx, is_unary) } else { self.poll_whole(incoming, cx) };
        let message = ready!(next).map_err(|status| self.failure(incoming, status, Progress::Committed))?;
        Poll::Ready(match (message, self.ending.take()) {
            (Some(message), _) => {
                self.seen_message = true;
                Ok(Step::Message(message))
            }
            (None, Some(Ending { error: Some(status), trailers })) => {
                // An error before any message is what gRPC sends as trailers only.
                let progress = if self.seen_message { Progress::Committed } else { Progress::MaybeProcessed };
                Err(Failure { from_server: true, trailers, ..self.failure(incoming, status, progress) })
            }
            (None, _) if !incoming.keep_metadata => Ok(Step::End(Metadata::new())),
            (None, Some(ending)) => Ok(Step::End(ending.trailers)),
            (None, None) => Ok(Step::End(self.metadata(&incoming.headers).1)),
        })
    }

    /// The headers, and the trailers that a unary reply sends among them.
    pub(in crate::wire) fn metadata(&self, fields: &dyn Fields) -> (Metadata, Metadata) {
        let (mut headers, mut trailers) = (Metadata::new(), Metadata::new());
        for (name, value) in fields::metadata(fields, "").iter().filter(|(name, _)| !NOT_METADATA.contains(name)) {
            match name.strip_prefix("trailer-").filter(|_| !self.is_stream) {
                Some(name) => trailers.push(name.to_owned(), value.to_owned()),
                None => headers.push(name.to_owned(), value.to_owned()),
            }
        }
        (headers, trailers)
    }

    /// The one message of a unary reply, and then nothing.
    fn poll_whole(
        &mut self,
        incoming: &mut Incoming<impl Body>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, Status>> {
        if self.seen_message {
            return Poll::Ready(Ok(None));
        }
        let limit = incoming.max_reply_size;
        let too_large = || {
            let message = format!("the reply is larger than the limit of {limit} bytes");
            Poll::Ready(Err(Status::new(Code::ResourceExhausted, message)))
        };
        if self.length.is_some_and(|length| length > limit) {
            return too_large();
        }
        let is_compressed = incoming.headers.get("content-encoding").is_some();
        ready!(self.admission.poll(cx, || self.length.map(|length| (length, is_compressed)), &mut incoming.body, true));
        loop {
            match ready!(incoming.body.poll_part(cx)) {
                Part::Data(chunk) if chunk.len() > limit - self.whole.len() => return too_large(),
                Part::Data(chunk) => self.whole.extend_from_slice(&chunk),
                Part::Broken(status) => return Poll::Ready(Err(status)),
                Part::End | Part::Trailers(_) => break,
            }
        }
        if self.length.is_some_and(|length| length != self.whole.len()) {
            return Poll::Ready(Err(Status::new(
                Code::Internal,
                "the reply is not as long as its content-length says",
            )));
        }
        Poll::Ready(self.take_whole(incoming, limit).map(Some))
    }

    fn take_whole(&mut self, incoming: &Incoming<impl Body>, limit: usize) -> Result<Bytes, Status> {
        let whole = std::mem::take(&mut self.whole);
        match incoming.headers.get("content-encoding").as_deref() {
            Some(name) if name != b"identity" && !whole.is_empty() && !incoming.body.is_decompressed() => {
                compression::decompress(Some(name), &whole, limit)
            }
            // Spare capacity would be held for as long as the reply is.
            _ => Ok(whole.into_boxed_slice().into()),
        }
    }

    /// The next message of a stream, or nothing once `ending` has been read.
    fn poll_frame(
        &mut self,
        incoming: &mut Incoming<impl Body>,
        cx: &mut Context<'_>,
        is_unary: bool,
    ) -> Poll<Result<Option<Bytes>, Status>> {
        loop {
            if self.ending.is_none() {
                ready!(self.admission.poll(cx, || self.frames.upcoming(), &mut incoming.body, is_unary));
                if let Some(Frame { is_trailers, is_compressed, mut payload }) = self.frames.next()? {
                    if is_compressed {
                        let limit = if is_trailers { MAX_TRAILERS_SIZE } else { incoming.max_reply_size };
                        let encoding = incoming.headers.get("connect-content-encoding");
                        payload = compression::decompress(encoding.as_deref(), &payload, limit)?;
                    }
                    if !is_trailers {
                        self.admission.reset();
                        return Poll::Ready(Ok(Some(payload)));
                    }
                    self.ending = Some(json::end_of_stream(&payload)?);
                }
            }
            // After the last frame, the body's end is only awaited so that HTTP/1.1 can reuse the connection.
            if self.ending.is_some() && self.frames.has_leftover() {
                return Poll::Ready(Ok(None));
            }
            let fault = match ready!(incoming.body.poll_part(cx)) {
                Part::Data(chunk) => {
                    self.frames.feed(chunk);
                    continue;
                }
                _ if self.ending.is_some() => return Poll::Ready(Ok(None)),
                Part::Broken(status) => status,
                _ if self.frames.has_leftover() => status::cut_short(),
                _ => Status::new(Code::Internal, "the stream ended without a Connect status"),
            };
            return Poll::Ready(Err(fault));
        }
    }

    fn http_failure(&mut self, incoming: &Incoming<impl Body>) -> Failure {
        let body = self.take_whole(incoming, MAX_TRAILERS_SIZE).unwrap_or_default();
        let error = json::unary_error(&body);
        let from_server = error.is_some();
        let status = error.unwrap_or_else(|| incoming.http_error("Connect", &body));
        Failure { from_server, ..self.failure(incoming, status, Progress::MaybeProcessed) }
    }

    fn failure(&self, incoming: &Incoming<impl Body>, status: Status, progress: Progress) -> Failure {
        let (headers, trailers) = self.metadata(&incoming.headers);
        Failure { headers, trailers, ..Failure::new(status, progress) }
    }
}
