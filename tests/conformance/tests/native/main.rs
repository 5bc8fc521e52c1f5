//! The native transports, against the scripted server and against real ones.

#![cfg(not(target_arch = "wasm32"))]

mod connections;
mod own_channels;
mod real_servers;

use allcall::{Client, Dispatcher};
use allcall_conformance::{Carrier, Subject, conformance, server::Server};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

async fn subject(carrier: Carrier) -> (Subject, Server) {
    let protocol = match carrier {
        Carrier::H2 => "grpc",
        Carrier::Tonic => "grpc-tonic",
        Carrier::ConnectH2 => "connect",
        _ => "grpc-web",
    };
    let server = Server::start().await.unwrap();
    let dispatcher = Dispatcher::clone(&Client::builder().protocol(protocol).build().unwrap());
    (Subject { carrier, protocol, dispatcher, server: format!("http://{}", server.address()).into() }, server)
}

/// The same server behind a listener that refuses HTTP/2, as an HTTP/1.1 server does.
async fn connect_over_http1() -> (Subject, Server) {
    let (subject, server) = subject(Carrier::ConnectH2).await;
    let (front, back) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), server.address());
    let address = format!("http://{}", front.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = front.accept().await {
            tokio::spawn(async move {
                let mut start = [0; 2];
                client.read_exact(&mut start).await?;
                if &start == b"PR" {
                    return client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await;
                }
                let mut server = TcpStream::connect(back).await?;
                client.set_nodelay(true).and(server.set_nodelay(true))?;
                server.write_all(&start).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
            });
        }
    });
    (Subject { carrier: Carrier::ConnectHyper, server: address.into(), ..subject }, server)
}

conformance!(connect_http2, #[tokio::test], subject(Carrier::ConnectH2));
conformance!(connect_http1, #[tokio::test], connect_over_http1());
conformance!(grpc, #[tokio::test], subject(Carrier::H2));
conformance!(grpc_tonic, #[tokio::test], subject(Carrier::Tonic));
conformance!(grpc_web, #[tokio::test], subject(Carrier::Hyper));
