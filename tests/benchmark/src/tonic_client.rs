//! The load as a tonic user would write it, with no timeout and no message to encode or decode.

use crate::load::Load;
use allcall_tests::echo::METHOD;
use bytes::{Buf, BufMut, Bytes};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status, client::Grpc};

pub(crate) async fn run(load: Load) -> Value {
    let connect = |address| Endpoint::from_shared(format!("http://{address}")).expect("an address").connect_lazy();
    let channels: Vec<Channel> = load.addresses().into_iter().map(connect).collect();
    let (request, size, keeps) = (load.request(), load.reply_size(), load.keeps_replies());
    let path = Bytes::from(format!("/{METHOD}"));
    let path = http::uri::PathAndQuery::from_maybe_shared(path).expect("a path");

    let calls = channels.iter().cycle().take(load.calls).enumerate().map(|(index, channel)| {
        let (mut grpc, request, path) = (Grpc::new(channel.clone()), Request::new(request.clone()), path.clone());
        async move {
            grpc.ready().await.expect("the channel is open");
            (index, grpc.unary(request, path, Raw).await)
        }
    });
    let mut replies = stream::iter(calls).buffer_unordered(load.concurrency);
    let (mut kept, mut ok) = (vec![Bytes::new(); if keeps { load.calls } else { 0 }], 0);
    while let Some((index, reply)) = replies.next().await {
        let reply = reply.expect("every call succeeds").into_inner();
        ok += usize::from(reply.len() == size);
        if keeps {
            // Without the copy, each reply would pin a buffer of 8 KiB.
            kept[index] = Bytes::copy_from_slice(&reply);
        }
    }
    json!({ "ok": ok })
}

/// Passes bytes through.
struct Raw;

impl Codec for Raw {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(message);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
