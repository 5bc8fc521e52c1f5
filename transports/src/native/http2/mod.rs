//! Calls over the project's own HTTP/2 client, on tokio's sockets.

mod call;
mod socket_io;

use super::pool::Pool;
use super::{Dialer, Executor, PoolOptions};
use crate::http2::{Kind, Memory, Start};
use allcall_core::Transport;
use allcall_core::transport::{Attempt, Failure, Replies, Reply, Requests, async_trait};
use allcall_core::wire::{Protocol, RequestBody, Response};
use call::{Call, Upload};
use socket_io::Http2Connector;
use std::{fmt, future::poll_fn};

/// A wire protocol over HTTP/2. With gRPC, it is the `grpc` protocol.
///
/// Dropping it closes its connections, once their streams have ended.
pub struct Http2 {
    protocol: Protocol,
    pool: Pool<Http2Connector>,
}

impl Http2 {
    /// A transport whose connections run on `executor`. It is fastest when the batches run there too.
    pub fn new(protocol: Protocol, dialer: Dialer, executor: Executor, options: PoolOptions) -> Self {
        let connector = Http2Connector { protocol, memory: Memory::default() };
        Self { protocol, pool: Pool::new(connector, dialer, executor, options) }
    }

    fn response(&self, attempt: &Attempt, kind: Kind, start: Start, call: Call) -> Result<Response<Call>, Failure> {
        let Start::Headers(headers) = start else { unreachable!("only a unary call's reply may be plain") };
        let protocol = self.protocol.for_call(attempt, kind != Kind::Unary);
        Response::new(protocol, attempt, headers.http_status().unwrap_or_default(), headers, call)
    }
}

#[async_trait]
impl Transport for Http2 {
    async fn unary(&self, mut attempt: Attempt) -> Result<Reply, Failure> {
        let mut body = Some(RequestBody::for_protocol(self.protocol.for_call(&attempt, false), &attempt)?);
        let mut call = Call::new(self.pool.permit(&mut attempt, Kind::Unary).await?);
        match poll_fn(|cx| call.poll_start(cx, &attempt, Kind::Unary, &mut body)).await? {
            Start::Plain(message) => Ok(Reply::new(message)),
            start => Box::pin(self.response(&attempt, Kind::Unary, start, call)?.unary()).await,
        }
    }

    async fn server_stream(&self, mut attempt: Attempt) -> Result<Replies, Failure> {
        let mut body = Some(RequestBody::new(&attempt)?);
        let mut call = Call::new(self.pool.permit(&mut attempt, Kind::Streaming).await?);
        let start = poll_fn(|cx| call.poll_start(cx, &attempt, Kind::Streaming, &mut body)).await?;
        Ok(self.response(&attempt, Kind::Streaming, start, call)?.stream())
    }

    async fn request_stream(&self, mut attempt: Attempt, requests: Requests) -> Result<Replies, Failure> {
        let mut call = Call::new(self.pool.permit(&mut attempt, Kind::Streaming).await?);
        call.upload = Some(Box::new(Upload::new(requests, attempt.clone())));
        let start = poll_fn(|cx| call.poll_start(cx, &attempt, Kind::Streaming, &mut None)).await?;
        Ok(self.response(&attempt, Kind::Streaming, start, call)?.stream())
    }
}

impl fmt::Debug for Http2 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http2").field("protocol", &self.protocol).finish_non_exhaustive()
    }
}
