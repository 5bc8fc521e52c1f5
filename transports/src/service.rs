//! The adapter for HTTP clients that speak the types of the `http` and `http-body` crates.
//!
//! Such a client is driven as plain HTTP. Its own gRPC layer, if it has one, is left out, so that
//! the wire rules alone decide what a reply means.

use allcall_core::transport::{Attempt, Failure, Progress};
use allcall_core::wire::{self, Part, Protocol, RequestBody, Response};
use allcall_core::{Bytes, Status};
use http::HeaderMap;
use http_body_util::Full;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

/// The attempt's request, to `prefix` and then its method's path. The client adds the origin.
pub(crate) fn request(
    protocol: Protocol,
    attempt: &Attempt,
    prefix: &str,
) -> Result<http::Request<Full<Bytes>>, Failure> {
    let body = Full::from(RequestBody::for_protocol(protocol, attempt)?.to_vec());
    let mut request = http::Request::post([prefix, attempt.method.path()].concat()).body(body).map_err(|error| {
        let status = Status::invalid_argument(format!("cannot call {}: {error}", attempt.method));
        Failure::new(status, Progress::Rejected)
    })?;
    *request.headers_mut() = wire::request_header_map(protocol, attempt)?;
    Ok(request)
}

/// What an adapter keeps while a response is open, such as its permit. It knows the client's errors.
pub(crate) trait Exchange<Error> {
    /// Whether CORS may have hidden some of the response's headers.
    const CROSS_ORIGIN: bool = false;

    /// What an error from the body means.
    fn broken(&mut self, error: Error) -> Part<HeaderMap>;
}

/// Reads a response as the answer to `attempt`.
pub(crate) fn response<B, E>(
    protocol: Protocol,
    attempt: &Attempt,
    response: http::Response<B>,
    exchange: E,
) -> Result<Response<ServiceBody<B, E>>, Failure>
where
    B: http_body::Body<Data = Bytes> + Unpin,
    E: Exchange<B::Error>,
{
    let (head, body) = response.into_parts();
    Response::new(protocol, attempt, head.status.as_u16(), head.headers, ServiceBody { body, exchange })
}

/// The body is dropped first, so that its request has ended by the time its permit is free.
pub(crate) struct ServiceBody<B, E> {
    body: B,
    exchange: E,
}

impl<B, E> wire::Body for ServiceBody<B, E>
where
    B: http_body::Body<Data = Bytes> + Unpin,
    E: Exchange<B::Error>,
{
    type Fields = HeaderMap;

    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Part<HeaderMap>> {
        poll_part(&mut self.body, cx).map(|part| part.unwrap_or_else(|error| self.exchange.broken(error)))
    }

    fn room(&self) -> Option<usize> {
        Some(0)
    }

    fn is_cross_origin(&self) -> bool {
        E::CROSS_ORIGIN
    }
}

/// The next part of a body, or its error.
pub(crate) fn poll_part<B>(body: &mut B, cx: &mut Context<'_>) -> Poll<Result<Part<HeaderMap>, B::Error>>
where
    B: http_body::Body<Data = Bytes> + Unpin,
{
    let Some(frame) = ready!(Pin::new(body).poll_frame(cx)).transpose()? else { return Poll::Ready(Ok(Part::End)) };
    Poll::Ready(Ok(match frame.into_data() {
        Ok(data) => Part::Data(data),
        Err(frame) => frame.into_trailers().map_or(Part::Data(Bytes::new()), Part::Trailers),
    }))
}
