//! Just enough of a server for gRPC and gRPC-Web on one port.

use super::fleet::Fleet;
use super::{reflection, services};
use crate::accept::next_connection;
use allcall::{BoxStream, Bytes, Code, Detail, Method, Status};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use flate2::read::GzDecoder;
use futures_util::{StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Request, Response, StatusCode, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use prost::Message;
use prost::bytes::BytesMut;
use std::convert::Infallible;
use std::io::Read;
use std::sync::Arc;
use tokio::net::TcpListener;

const LARGEST_REQUEST: usize = 4 << 20;
const COMPRESSED: u8 = 1;
const WEB_TRAILERS: u8 = 0x80;

/// A stream of encoded messages. An error is its last item.
pub(super) type Messages = BoxStream<'static, Result<Bytes, Status>>;
/// A reply's body. hyper knows that the default one is empty, so it ends the stream with the headers, as a
/// trailers-only reply must.
type Body = UnsyncBoxBody<Bytes, Infallible>;

pub(super) async fn serve(listener: TcpListener, fleet: Arc<Fleet>, member: usize) {
    loop {
        let socket = next_connection(&listener).await;
        let fleet = fleet.clone();
        tokio::spawn(async move {
            let mut server = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
            // Quorums and hedges cancel calls in bulk, which h2 by default takes for an attack.
            server.http2().max_concurrent_streams(1024).max_pending_accept_reset_streams(4096);
            server
                .serve_connection(TokioIo::new(socket), service_fn(|request| respond(request, fleet.clone(), member)))
                .await
        });
    }
}

async fn respond(request: Request<Incoming>, fleet: Arc<Fleet>, member: usize) -> Result<Response<Body>, Infallible> {
    let (request, body) = request.into_parts();
    let mut headers = cors(&request.headers);
    let content_type =
        request.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let (status, body) = match content_type.split(['+', ';']).next() {
        _ if request.method == hyper::Method::OPTIONS => (StatusCode::NO_CONTENT, Body::default()),
        Some(protocol @ ("application/grpc" | "application/grpc-web")) => {
            let is_web = protocol.ends_with("web");
            let content_type = if is_web { "application/grpc-web+proto" } else { "application/grpc" };
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
            let method = Method::from_path(request.uri.path());
            let replies = match reflection::is_reflection(&method) {
                true => Ok(reflection::answer(fleet.schema.clone(), requests(body))),
                false => services::answer(fleet, member, &method, requests(body)).await,
            };
            // A failure before any reply goes in the headers, which leaves a client free to retry.
            let body = replies.map(|replies| frames(replies, is_web)).unwrap_or_else(|failure| {
                headers.extend(trailers(&failure));
                Body::default()
            });
            (StatusCode::OK, body)
        }
        _ => {
            let text = Bytes::from("This is a member of the allcall demo fleet. It speaks gRPC and binary gRPC-Web.\n");
            (StatusCode::UNSUPPORTED_MEDIA_TYPE, Full::new(text).boxed_unsync())
        }
    };
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

/// Any page may call the fleet, which holds nothing but what it is given.
fn cors(request: &HeaderMap) -> HeaderMap {
    let mut headers = HeaderMap::new();
    let Some(origin) = request.get(header::ORIGIN) else { return headers };
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
    headers.extend(
        request
            .get(header::ACCESS_CONTROL_REQUEST_HEADERS)
            .map(|asked| (header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone())),
    );
    let fixed = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "POST"),
        (header::ACCESS_CONTROL_ALLOW_CREDENTIALS, "true"),
        (header::ACCESS_CONTROL_EXPOSE_HEADERS, "grpc-status, grpc-message, grpc-status-details-bin"),
        (header::ACCESS_CONTROL_MAX_AGE, "7200"),
        (header::VARY, "origin"),
    ];
    headers.extend(fixed.map(|(name, value)| (name, HeaderValue::from_static(value))));
    headers
}

fn requests(body: Incoming) -> Messages {
    let next = async |(mut body, mut buffer): (Incoming, BytesMut)| loop {
        if let Some(&[flags, a, b, c, d]) = buffer.first_chunk() {
            let length = within_limit(u32::from_be_bytes([a, b, c, d]) as usize)?;
            if buffer.len() >= 5 + length {
                let message = buffer.split_to(5 + length).freeze().slice(5..);
                return Ok(Some((if flags == COMPRESSED { gunzip(&message)? } else { message }, (body, buffer))));
            }
        }
        match body.frame().await {
            Some(Ok(frame)) => buffer.extend_from_slice(&frame.into_data().unwrap_or_default()),
            None if buffer.is_empty() => return Ok(None),
            _ => return Err(Status::new(Code::Internal, "the request was cut short")),
        }
    };
    stream::try_unfold((body, BytesMut::new()), next).into_stream().boxed()
}

fn gunzip(compressed: &[u8]) -> Result<Bytes, Status> {
    let mut message = Vec::new();
    let read = GzDecoder::new(compressed).take(LARGEST_REQUEST as u64 + 1).read_to_end(&mut message);
    within_limit(
        read.map_err(|error| Status::new(Code::Internal, format!("cannot decompress the request: {error}")))?,
    )?;
    Ok(message.into())
}

fn within_limit(length: usize) -> Result<usize, Status> {
    let refusal = || Status::new(Code::ResourceExhausted, "the demo takes requests of at most 4 MiB");
    (length <= LARGEST_REQUEST).then_some(length).ok_or_else(refusal)
}

fn frames(replies: Messages, is_web: bool) -> Body {
    let next = move |replies: Option<Messages>| async move {
        let mut replies = replies?;
        let status = match replies.next().await {
            Some(Ok(reply)) => return Some((Ok(framed(0, &reply)), Some(replies))),
            Some(Err(failure)) => failure,
            None => Status::new(Code::Ok, ""),
        };
        let trailers = trailers(&status);
        let lines = || trailers.iter().flat_map(|(name, value)| [name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"]);
        let last = if is_web {
            framed(WEB_TRAILERS, &lines().collect::<Vec<_>>().concat())
        } else {
            Frame::trailers(trailers)
        };
        Some((Ok(last), None))
    };
    StreamBody::new(stream::unfold(Some(replies), next)).boxed_unsync()
}

fn framed(flags: u8, payload: &[u8]) -> Frame<Bytes> {
    Frame::data([&[flags][..], &(payload.len() as u32).to_be_bytes(), payload].concat().into())
}

fn trailers(status: &Status) -> HeaderMap {
    /// `google.rpc.Status`
    #[derive(Message)]
    struct Rich {
        #[prost(int32, tag = "1")]
        code: i32,
        #[prost(string, tag = "2")]
        message: String,
        #[prost(message, repeated, tag = "3")]
        details: Vec<Detail>,
    }
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
    let rich =
        Rich { code: status.code() as i32, message: status.message().to_owned(), details: status.details().to_vec() };
    let fields = [
        ("grpc-status", rich.code.to_string()),
        ("grpc-message", utf8_percent_encode(&rich.message, ESCAPED).to_string()),
        (
            "grpc-status-details-bin",
            if rich.details.is_empty() { String::new() } else { STANDARD_NO_PAD.encode(rich.encode_to_vec()) },
        ),
    ];
    let filled = fields.into_iter().filter(|(_, value)| !value.is_empty());
    filled.filter_map(|(name, value)| Some((header::HeaderName::from_static(name), value.try_into().ok()?))).collect()
}
