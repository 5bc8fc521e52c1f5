//! Pings, against servers that freeze or object to them.

use crate::checks::*;
use allcall::{Client, Code};
use allcall_tests::echo::{Behaviour, Echo, Mishap, Order};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::Instant;

const SECOND: Duration = Duration::from_secs(1);

fn pinging(protocol: &str) -> Client {
    Client::builder().protocol(protocol).keepalive(SECOND).build().unwrap().with(|options| options.timeout(None))
}

#[tokio::test]
async fn a_frozen_server_fails_its_calls_and_a_quiet_one_does_not() {
    let check = async |protocol| {
        let freeze = Mishap::Stall(Duration::from_millis(FOR_EVER.into()));
        let (frozen, quiet) =
            (Echo::start(Behaviour { mishap: Some((1, freeze)), ..Behaviour::default() }), Echo::healthy());
        let outcomes =
            pinging(protocol).gather([&frozen, &quiet].map(|server| Order::slow(0, 3000).to(server.address()))).await;
        assert_eq!((outcomes[0].code(), outcomes[0].sent), (Code::Unavailable, true), "{outcomes:?}");
        assert_ok(&outcomes[1]);
    };
    tokio::join!(check("grpc"), check("grpc-tonic"));
}

/// Answers the first ping as gRPC's servers answer one too many. Returns how long the client had waited to send it.
async fn object_to_a_ping(mut client: TcpStream) -> Duration {
    const PING: u8 = 6;
    client.read_exact(&mut [0; 24]).await.unwrap();
    let greeted = Instant::now();
    client.write_all(b"\0\0\0\x04\0\0\0\0\0").await.unwrap();
    let mut header = [0; 9];
    while header[3] != PING {
        client.read_exact(&mut header).await.unwrap();
        client.read_exact(&mut vec![0; usize::from(header[2])]).await.unwrap();
    }
    client.write_all(b"\0\0\x16\x07\0\0\0\0\0\0\0\0\x01\0\0\0\x0btoo_many_pings").await.unwrap();
    greeted.elapsed()
}

#[tokio::test]
async fn a_server_that_objects_is_named_and_then_pinged_half_as_often() {
    let check = async |protocol| {
        let (listener, client) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), pinging(protocol));
        for least_wait in [SECOND, 2 * SECOND] {
            let serve = async { object_to_a_ping(listener.accept().await.unwrap().0).await };
            let (outcome, waited) = tokio::join!(call(&client, listener.local_addr().unwrap()), serve);
            assert!(outcome.message().contains("GOAWAY with ENHANCE_YOUR_CALM (too_many_pings)"), "{outcome:?}");
            assert!(outcome.code() == Code::Unavailable && waited >= least_wait * 9 / 10, "{protocol}: {waited:?}");
        }
    };
    tokio::join!(check("grpc"), check("grpc-tonic"));
}
