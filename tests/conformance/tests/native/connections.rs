//! Dialling, reuse and resending, which must not depend on the protocol.

use crate::subject;
use allcall::{Call, Client, ClientBuilder, Code, Event, Hint, Outcome};
use allcall_conformance::Carrier::{H2, Hyper, Tonic};
use allcall_conformance::METHOD;
use allcall_conformance::server::Server;
use allcall_tests::servers::{Certificates, dead_address, free_port};
use futures_util::StreamExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

const PROTOCOLS: [&str; 3] = ["grpc", "grpc-tonic", "grpc-web"];

fn speaking(protocol: &str) -> ClientBuilder {
    Client::builder().protocol(protocol)
}

fn hello(address: impl ToString) -> Call {
    Call::new(address.to_string(), METHOD, "message hello\nok")
}

#[track_caller]
fn assert_all_ok(outcomes: &[Outcome]) {
    assert!(outcomes.iter().all(Outcome::is_ok), "{:?}", outcomes.iter().find(|outcome| !outcome.is_ok()));
}

#[tokio::test]
async fn connections_are_reused() {
    for (carrier, most) in [(H2, 1), (Tonic, 1), (Hyper, 16)] {
        let (subject, server) = subject(carrier).await;
        let dispatcher = subject.dispatcher.with(|options| options.concurrency(8));
        assert_all_ok(&dispatcher.gather(vec![subject.call("message a\nok"); 500]).await);
        assert!(server.connections() <= most, "{carrier:?} made {}", server.connections());
    }
}

#[tokio::test]
async fn a_dead_address_costs_one_dial_and_nothing_is_sent() {
    for protocol in PROTOCOLS {
        let dials = Arc::new(AtomicUsize::new(0));
        let counted = dials.clone();
        let resolver = move |_| {
            counted.fetch_add(1, Ordering::SeqCst);
            async { Ok(vec![[127, 0, 0, 1].into()]) }
        };
        let client = speaking(protocol).resolver(resolver).build().unwrap();
        for outcome in client.gather(vec![hello(format!("http://dead.test:{}", free_port())); 200]).await {
            assert_eq!((outcome.code(), outcome.sent), (Code::Unavailable, false), "{protocol}");
            assert!(outcome.message().contains("refused"), "{outcome:?}");
        }
        assert_eq!(dials.load(Ordering::SeqCst), 1, "{protocol}");
    }
}

#[tokio::test]
async fn a_waiting_call_reaches_a_server_that_starts_late() {
    let late = |protocol| async move {
        let (client, port) = (speaking(protocol).build().unwrap(), free_port());
        let call = hello(format!("127.0.0.1:{port}"));
        assert_eq!(client.call(call.clone()).await.code(), Code::Unavailable);
        let _server = Server::start_on(port).await.unwrap();
        client.call(call.wait_for_ready(true)).await
    };
    assert_all_ok(&futures_util::future::join_all(PROTOCOLS.map(late)).await);
}

#[tokio::test]
async fn the_server_is_told_the_time_that_a_slow_dial_has_left() {
    let server = Server::start().await.unwrap();
    for protocol in PROTOCOLS {
        let resolver = |_| async {
            tokio::time::sleep(Duration::from_millis(300)).await;
            Ok(vec![[127, 0, 0, 1].into()])
        };
        let call = Call::new(format!("http://slow.test:{}", server.address().port()), METHOD, "echo-headers\nok");
        let outcome = speaking(protocol).resolver(resolver).build().unwrap().call(call).await;
        let headers = String::from_utf8(outcome.result.unwrap().into()).unwrap();
        let timeout = headers.lines().find_map(|line| line.strip_prefix("grpc-timeout: ")?.strip_suffix('m'));
        assert!(timeout.unwrap().parse::<u32>().unwrap() <= 29_701, "{protocol}: {headers}");
    }
}

#[tokio::test]
async fn a_silent_listener_fails_at_the_connect_limit() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    // Plain HTTP/1.1 has no greeting to wait for.
    for (protocol, scheme) in [("grpc", "http"), ("grpc-tonic", "http"), ("grpc-tonic", "https"), ("grpc-web", "https")]
    {
        let client = speaking(protocol).insecure(true).connect_timeout(Duration::from_millis(100)).build().unwrap();
        let outcome = client.call(hello(format!("{scheme}://{}", listener.local_addr().unwrap()))).await;
        assert_eq!((outcome.code(), outcome.sent), (Code::Unavailable, false), "{protocol}");
        assert_eq!(outcome.result.unwrap_err().hint(), Some(Hint::RaiseConnectTimeout), "{protocol}");
    }
}

#[tokio::test]
async fn retired_connections_lose_no_call_and_repeat_none() {
    for carrier in [H2, Tonic, Hyper] {
        let (subject, server) = subject(carrier).await;
        let retiring = |index| if index % 50 == 49 { "goaway" } else { "" };
        let calls = (0..1000).map(|index| subject.call(format!("track all\n{}\nmessage a\nok", retiring(index))));
        assert_all_ok(&subject.dispatcher.with(|options| options.concurrency(32)).gather(calls).await);
        assert_eq!(subject.tally("all").await.started, 1000, "{carrier:?}");
        assert!(server.connections() > 5, "{carrier:?}");
    }
}

#[tokio::test]
async fn a_refused_stream_is_resent_on_the_same_connection() {
    for carrier in [H2, Tonic] {
        let (subject, server) = subject(carrier).await;
        let outcome = subject.dispatcher.call(subject.call("track all\nfirst 1 reset 7\nmessage a\nok")).await;
        assert_eq!((outcome.code(), outcome.attempts, server.connections()), (Code::Ok, 1, 1), "{carrier:?}");
    }
}

#[tokio::test]
async fn calls_beyond_the_servers_streams_wait_with_their_clocks_stopped() {
    for carrier in [H2, Tonic] {
        let (subject, _server) = subject(carrier).await;
        let dispatcher = subject.dispatcher.with(|options| options.concurrency(300));
        let slow = vec![subject.call("sleep 1500\nmessage a\nok"); 250];
        let quick = vec![subject.call("message a\nok").timeout(Duration::from_secs(1)); 5];
        let behind = async {
            subject.pause(200).await;
            dispatcher.gather(quick).await
        };
        subject.tally("connected").await;
        let (slow, quick) = tokio::join!(dispatcher.gather(slow), behind);
        assert_all_ok(&[slow, quick].concat());
    }
}

#[tokio::test]
async fn cancelling_hundreds_of_calls_spares_a_bystander() {
    for carrier in [H2, Tonic, Hyper] {
        let (subject, _server) = subject(carrier).await;
        let mut bystander = subject.endless_stream("bystander");
        assert!(matches!(bystander.next().await, Some(Event::Message(_))));
        for _ in 0..3 {
            let calls =
                std::iter::once(subject.call("message a\nok")).chain(vec![subject.call("track lost\nhang"); 200]);
            assert!(subject.dispatcher.with(|options| options.quorum(1)).gather(calls).await[0].is_ok());
            subject.until_open("lost", 0).await;
        }
        assert_eq!(subject.tally("bystander").await.open, 1, "{carrier:?}");
    }
}

#[tokio::test]
async fn a_stream_that_is_not_read_holds_its_server_back() {
    for carrier in [H2, Tonic, Hyper] {
        let (subject, _server) = subject(carrier).await;
        let dispatcher = subject.dispatcher.with(|options| options.buffer_size(1 << 20));
        let mut events = dispatcher.streams([subject.call("track flood\nflood 2000 65536\nok")]);
        assert!(matches!(events.next().await, Some(Event::Message(_))));
        subject.pause(300).await;
        assert!(subject.tally("flood").await.chunks_sent < 1000, "{carrier:?}");
    }
}

#[tokio::test]
async fn unused_connections_make_room_for_new_ones() {
    for protocol in PROTOCOLS {
        let client = speaking(protocol).max_connections(2).build().unwrap();
        let servers = futures_util::future::try_join_all([(); 3].map(|()| Server::start())).await.unwrap();
        for index in [0, 1, 2, 2, 0] {
            assert_all_ok(&[client.call(hello(servers[index].address())).await]);
        }
        assert_eq!((servers[0].connections(), servers[2].connections()), (2, 1), "{protocol}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn unix_sockets_work() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("server.sock");
    let listener = tokio::net::UnixListener::bind(&path).unwrap();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(allcall_conformance::server::serve(socket));
        }
    });
    for protocol in PROTOCOLS {
        assert_all_ok(&[speaking(protocol).build().unwrap().call(hello(format!("unix:{}", path.display()))).await]);
    }
}

#[tokio::test]
async fn tls_works_and_its_faults_name_their_cure() {
    let files = Certificates::generate();
    let (certificate, key) = (files.path("server.pem"), files.path("server.key"));
    let secure = Server::start_tls(&certificate, &key, &["h2", "http/1.1"]).await.unwrap();
    let plain = Server::start().await.unwrap();
    for protocol in PROTOCOLS {
        let trusting = speaking(protocol).ca_file(files.path("ca.pem")).build().unwrap();
        let doubting = speaking(protocol).ca_file(files.path("client.pem")).build().unwrap();
        assert_all_ok(&trusting.gather(vec![hello(secure.address()); 20]).await);
        let use_tls = if protocol == "grpc-web" { Hint::UseTlsOrGrpc } else { Hint::UseTls };
        for (client, address, cause, hint) in [
            (&doubting, secure.address().to_string(), "trusted authority", Some(Hint::GiveCaCertificate)),
            (&trusting, plain.address().to_string(), "may not use TLS", Some(Hint::UsePlaintext)),
            (&trusting, format!("http://{}", secure.address()), "", Some(use_tls)),
            (&trusting, dead_address(), "refused", None),
        ] {
            let outcome = client.call(hello(address)).await;
            assert!(
                outcome.code() == Code::Unavailable && outcome.message().contains(cause),
                "{protocol}: {outcome:?}"
            );
            assert_eq!(outcome.result.unwrap_err().hint(), hint, "{protocol}");
        }
    }
}

#[test]
fn a_client_outlives_the_runtime_that_first_used_it() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for protocol in PROTOCOLS {
        let (client, port) = (speaking(protocol).build().unwrap(), free_port());
        for _ in 0..2 {
            runtime().block_on(async {
                let _server = Server::start_on(port).await.unwrap();
                assert_all_ok(&[client.call(hello(format!("127.0.0.1:{port}"))).await]);
            });
        }
    }
}

#[tokio::test]
async fn a_paused_stream_of_tiny_messages_loses_none() {
    for carrier in [H2, Tonic, Hyper] {
        let (subject, _server) = subject(carrier).await;
        let mut events = subject.dispatcher.streams([subject.call("track tiny\nflood 30000 1\nok")]);
        assert!(matches!(events.next().await, Some(Event::Message(_))));
        subject.until_open("tiny", 0).await;
        let rest: Vec<Event> = events.collect().await;
        let Some(Event::Outcome(outcome)) = rest.last() else { panic!("a stream ends with its outcome") };
        assert_eq!((outcome.message(), rest.len()), ("", 30_000), "{carrier:?}");
    }
}

#[tokio::test]
async fn streams_that_fill_a_connection_do_not_shut_out_other_calls() {
    for carrier in [H2, Tonic] {
        let (subject, server) = subject(carrier).await;
        let dispatcher = subject.dispatcher.with(|options| options.concurrency(300));
        let mut events = dispatcher.streams(vec![subject.call("track all\nmessage open\nhang"); 300]);
        for _ in 0..300 {
            assert!(matches!(events.next().await, Some(Event::Message(_))));
        }
        assert_eq!((subject.tally("all").await.open, server.connections()), (300, 2), "{carrier:?}");
    }
}

#[tokio::test]
async fn the_wrong_protocol_is_named() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    for (protocol, answer, hint) in [
        ("grpc", &b"HTTP/1.1 400 Bad Request\r\n\r\n"[..], Hint::UseGrpcWeb),
        ("grpc-tonic", b"HTTP/1.1 400 Bad Request\r\n\r\n", Hint::UseGrpcWeb),
        ("grpc-web", b"\0\0\0\x04\0\0\0\0\0", Hint::UseTlsOrGrpc),
    ] {
        let serve = async {
            let (mut socket, _) = listener.accept().await.unwrap();
            socket.read_u8().await.unwrap();
            socket.write_all(answer).await.unwrap();
            socket
        };
        let client = speaking(protocol).build().unwrap();
        let (outcome, _socket) = tokio::join!(client.call(hello(listener.local_addr().unwrap())), serve);
        let status = outcome.result.unwrap_err();
        assert_eq!((status.code(), status.hint()), (Code::Unavailable, Some(hint)), "{protocol}: {status}");
    }
}
