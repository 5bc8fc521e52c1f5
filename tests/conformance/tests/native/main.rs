//! The native transports, against the scripted server and against real ones.

#![cfg(not(target_arch = "wasm32"))]

mod connections;
mod own_channels;
mod real_servers;

use allcall::{Client, Dispatcher};
use allcall_conformance::{Carrier, Subject, conformance, server::Server};

async fn subject(carrier: Carrier) -> (Subject, Server) {
    let protocol = match carrier {
        Carrier::H2 => "grpc",
        Carrier::Tonic => "grpc-tonic",
        _ => "grpc-web",
    };
    let server = Server::start().await.unwrap();
    let dispatcher = Dispatcher::clone(&Client::builder().protocol(protocol).build().unwrap());
    (Subject { carrier, protocol, dispatcher, server: format!("http://{}", server.address()).into() }, server)
}

conformance!(grpc, #[tokio::test], subject(Carrier::H2));
conformance!(grpc_tonic, #[tokio::test], subject(Carrier::Tonic));
conformance!(grpc_web, #[tokio::test], subject(Carrier::Hyper));
