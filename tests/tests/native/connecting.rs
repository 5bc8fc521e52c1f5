//! Addresses, names, and dials that fail.

use crate::checks::*;
use allcall::transport::{Attempt, Progress};
use allcall::{Client, Code, Hint};
use allcall_tests::echo::{Behaviour, Echo, METHOD, Order, Proxy};
use allcall_tests::servers::{dead_address, free_port};
use futures_util::StreamExt;
use std::net::IpAddr;
use std::{io, time::Duration};

fn resolving_to(ips: &[&str]) -> Client {
    let ips: Vec<IpAddr> = ips.iter().map(|ip| ip.parse().unwrap()).collect();
    Client::builder().tls(false).resolver(move |_| std::future::ready(Ok(ips.clone()))).build().unwrap()
}

#[tokio::test]
async fn a_thousand_calls_share_one_connection() {
    let server = Echo::healthy();
    let outcomes = Client::new().gather(numbered(1000, server.address())).await;
    assert_each_ran_once(&outcomes, 1000, &server);
    assert_eq!(server.tally().connections, 1);
}

#[tokio::test]
async fn a_silent_server_uses_up_only_its_own_timeout() {
    let (silent, server) = (Proxy::silent(), Echo::healthy());
    let client = Client::new().with(|options| options.concurrency(1).timeout(AMPLE));
    let outcomes = client.gather(numbered(1, &silent.address).chain(numbered(9, server.address()))).await;
    assert_eq!((outcomes[0].code(), outcomes[0].sent), (Code::DeadlineExceeded, false));
    outcomes[1..].iter().for_each(assert_ok);
}

#[tokio::test]
async fn a_silent_server_fails_at_the_connect_limit_after_the_healthy_have_answered() {
    let (silent, first, second) = (Proxy::silent(), Echo::healthy(), Echo::healthy());
    let client = Client::builder().connect_timeout(AMPLE).build().unwrap().with(|options| options.unordered(true));
    let calls = [&silent.address, first.address(), second.address()].map(|address| Order::new(0).to(address));
    let outcomes: Vec<_> = client.scatter(calls).collect().await;
    outcomes[..2].iter().for_each(assert_ok);
    assert_unreached(&outcomes[2], "waiting for the server's HTTP/2 settings");
    assert_hinted(&outcomes[2], Hint::RaiseConnectTimeout);
}

#[tokio::test]
async fn the_connect_limit_covers_the_name_and_the_tls_handshake() {
    let builder = || Client::builder().connect_timeout(Duration::from_millis(300));
    let client = builder().resolver(|_| std::future::pending()).build().unwrap();
    assert_unreached(&call(&client, "slow.test:1").await, "waiting for the name to resolve");

    let silent = Proxy::silent();
    let outcomes = builder().insecure(true).build().unwrap().gather(numbered(100, &silent.address)).await;
    outcomes.iter().for_each(|outcome| assert_unreached(outcome, "waiting for the TLS handshake"));
    assert!(silent.connections() <= 1);
}

#[tokio::test]
async fn a_closed_port_is_unavailable_with_the_systems_cause() {
    let address = dead_address();
    let outcome = call(&Client::new(), &address).await;
    assert_unreached(&outcome, &format!("cannot connect to {address}: Connection refused"));
}

#[tokio::test]
async fn a_dead_address_costs_one_dial_and_then_backs_off() {
    let dead = Proxy::hanging_up();
    let transport = Client::new().registry().get("grpc").unwrap();
    let attempts = (0..2000).map(|_| transport.unary(Attempt::new(&dead.address, METHOD, "")));
    let mut longest_wait = Duration::ZERO;
    for failure in futures_util::future::join_all(attempts).await.into_iter().map(Result::unwrap_err) {
        assert_eq!(failure.progress, Progress::NotConnected);
        longest_wait = longest_wait.max(failure.redial_after.unwrap());
    }
    assert!((Duration::from_millis(1)..=Duration::from_millis(1200)).contains(&longest_wait), "{longest_wait:?}");
    assert_eq!(dead.connections(), 1);
}

#[tokio::test]
async fn a_batch_that_polls_dials_at_its_own_interval() {
    let dead = Proxy::hanging_up();
    // Under the usual backoff, twelve dials take five minutes.
    let client = Client::new().with(|options| options.poll(Duration::from_millis(10)));
    let twelve_dials = async {
        while dead.connections() < 12 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        outcome = call(&client, &dead.address) => panic!("{} dials, and then {outcome:?}", dead.connections()),
        () = twelve_dials => {}
    }
}

#[tokio::test]
async fn a_call_can_wait_for_a_server_that_starts_late() {
    let (address, client) = (dead_address(), Client::new());
    assert_unreached(&call(&client, &address).await, "refused");
    let _server = Echo::start_on([&address], Behaviour::default());
    assert_ok(&call(&client.with(|options| options.wait_for_ready(true)), &address).await);
}

#[tokio::test]
async fn a_server_that_greets_and_goes_away_is_not_dialled_in_a_loop() {
    let server = Proxy::saying(b"\0\0\0\x04\0\0\0\0\0\0\0\x08\x07\0\0\0\0\0\0\0\0\0\0\0\0\0");
    assert_unreached(&call(&Client::new(), &server.address).await, "");
    assert_eq!(server.connections(), 1);
}

#[tokio::test]
async fn a_server_that_takes_no_streams_does_not_stop_the_clock() {
    let server = Echo::start(Behaviour { max_streams: Some(0), ..Behaviour::default() });
    for protocol in ["grpc", "grpc-tonic"] {
        let client = Client::builder().protocol(protocol).build().unwrap();
        let client = client.with(|options| options.timeout(Duration::from_millis(300)));
        for outcome in client.gather(numbered(40, server.address())).await {
            assert_eq!((outcome.code(), outcome.sent), (Code::DeadlineExceeded, false), "{protocol}");
        }
    }
}

#[tokio::test]
async fn servers_of_other_protocols_are_named_at_once() {
    for (greeting, words, hint) in [
        (&b"HTTP/1.1 400 Bad Request\r\n\r\n"[..], "speaks HTTP/1", Some(Hint::UseGrpcWeb)),
        (b"SSH-2.0-OpenSSH_9.2\r\n", "does not speak HTTP/2", None),
    ] {
        let server = Proxy::saying(greeting);
        let outcome = call(&Client::new(), &server.address).await;
        assert_unreached(&outcome, words);
        assert_eq!(outcome.result.unwrap_err().hint(), hint);
    }
}

#[tokio::test]
async fn a_malformed_address_fails_alone() {
    let server = Echo::healthy();
    let outcomes = Client::new().gather([Order::new(0).to("a b:1"), Order::new(1).to(server.address())]).await;
    assert_eq!((outcomes[0].code(), outcomes[0].sent), (Code::InvalidArgument, false));
    assert_ok(&outcomes[1]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_unix_socket_is_called_as_localhost() {
    let folder = tempfile::tempdir().unwrap();
    let server = Echo::on_unix_socket(&folder.path().join("s.sock"));
    assert_ok(&call(&Client::new(), server.address()).await);
    assert_eq!(server.tally().authority.as_deref(), Some("localhost"));
    assert_unreached(&call(&Client::new(), format!("{}.gone", server.address())).await, "s.sock.gone: No such file");
}

#[tokio::test]
async fn an_ipv6_address_is_dialled() {
    // Containers often have no ::1, but any IPv6 socket can reach a mapped address.
    let server = Echo::healthy();
    let address = format!("[::ffff:127.0.0.1]:{}", server.port());
    assert_ok(&call(&Client::new(), &address).await);
    assert_eq!(server.tally().authority, Some(address));
}

#[tokio::test]
async fn each_ip_of_a_name_is_tried_until_one_connects() {
    let port = free_port();
    let _server = Echo::start_on([format!("127.0.0.4:{port}")], Behaviour::default());
    assert_ok(&call(&resolving_to(&["::1", "127.0.0.2", "127.0.0.4"]), format!("app.test:{port}")).await);
}

#[tokio::test]
async fn an_ip_that_accepts_and_then_hangs_or_closes_loses_to_the_next() {
    let port = free_port();
    let _hanging = std::net::TcpListener::bind(("127.0.0.2", port)).unwrap();
    let closing = tokio::net::TcpListener::bind(("127.0.0.3", port)).await.unwrap();
    tokio::spawn(async move { while closing.accept().await.is_ok() {} });
    let _server = Echo::start_on([format!("127.0.0.4:{port}")], Behaviour::default());
    assert_ok(&call(&resolving_to(&["127.0.0.2", "127.0.0.3", "127.0.0.4"]), format!("app.test:{port}")).await);
    assert_unreached(&call(&resolving_to(&["127.0.0.5", "127.0.0.3"]), format!("app.test:{port}")).await, "hung up");
}

#[tokio::test]
async fn each_ip_calls_every_member_under_the_shared_name() {
    let port = free_port();
    let members = [2, 3].map(|last| Echo::start_on([format!("127.0.0.{last}:{port}")], Behaviour::default()));
    let client = resolving_to(&["127.0.0.4", "127.0.0.3", "127.0.0.2", "127.0.0.3"]);
    let addresses = client.each_ip([format!("app.test:{port}")]).await;
    let outcomes = client.gather(addresses.iter().map(|address| Order::new(0).to(address))).await;

    let rows: Vec<_> = outcomes.iter().map(|outcome| (outcome.address.to_string(), outcome.code())).collect();
    let row = |last, code| (format!("127.0.0.{last}:{port}"), code);
    assert_eq!(rows, [row(2, Code::Ok), row(3, Code::Ok), row(4, Code::Unavailable)]);
    for member in members {
        assert_eq!(member.tally().authority, Some(format!("app.test:{port}")));
    }
}

#[tokio::test]
async fn each_ip_keeps_what_has_no_name_or_does_not_resolve() {
    let client = Client::builder().resolver(|_| async { Err(io::Error::other("no such host")) }).build().unwrap();
    let given = ["gone.test:1", "http://127.0.0.1:1", "unix:s.sock", "a b"];
    let addresses = client.each_ip(given).await;
    assert_eq!(addresses.iter().map(|address| address.as_str()).collect::<Vec<_>>(), given);
    assert_unreached(&call(&client, &addresses[0]).await, "the name does not resolve: no such host");
}
