//! How many connections an address gets.

use crate::checks::*;
use allcall::{Client, ClientBuilder};
use allcall_tests::echo::{Behaviour, Echo, Order, Proxy};
use futures_util::StreamExt;

const PROTOCOLS: [&str; 2] = ["grpc", "grpc-tonic"];

fn allowing(max_streams: u32) -> Echo {
    Echo::start(Behaviour { max_streams: Some(max_streams), ..Behaviour::default() })
}

fn speaking(protocol: &str) -> ClientBuilder {
    Client::builder().protocol(protocol)
}

/// Makes calls that never end, until `watch` has seen enough.
async fn while_calls_hang(client: Client, address: &allcall::Address, watch: impl Future<Output = ()>) {
    let calls = (0..1000).map(|id| Order::slow(id, FOR_EVER).to(address).timeout(None));
    tokio::select! {
        outcomes = client.gather(calls) => panic!("{:?}", outcomes[0]),
        () = watch => {}
    }
}

#[tokio::test]
async fn calls_that_wait_for_a_servers_limit_get_connections_up_to_the_concurrency() {
    for protocol in PROTOCOLS {
        let (server, client) = (allowing(10), speaking(protocol).build().unwrap());
        let watch = server.until(|tally| tally.running == 95);
        while_calls_hang(client.with(|options| options.concurrency(95)), server.address(), watch).await;
        assert_eq!(server.tally().connections, 10, "{protocol}");
    }
}

#[tokio::test]
async fn every_server_behind_a_balancer_is_used_once_one_is_full() {
    for protocol in PROTOCOLS {
        let servers = [(); 3].map(|()| allowing(100));
        let (balancer, client) = (Proxy::balancing(&servers), speaking(protocol).build().unwrap());
        while_calls_hang(client.with(|options| options.concurrency(300)), &balancer.address, async {
            for server in &servers {
                server.until(|tally| tally.running == 100).await;
            }
        })
        .await;
    }
}

#[tokio::test]
async fn a_fixed_number_spreads_even_the_first_wave_over_servers_without_a_limit() {
    for protocol in PROTOCOLS {
        let servers = [(); 3].map(|()| Echo::healthy());
        let (balancer, client) = (Proxy::balancing(&servers), speaking(protocol).connections(3).build().unwrap());
        while_calls_hang(client.with(|options| options.concurrency(30)), &balancer.address, async {
            for server in &servers {
                server.until(|tally| tally.running == 10).await;
            }
        })
        .await;
        client
            .with(|options| options.concurrency(1))
            .gather(numbered(30, &balancer.address))
            .await
            .iter()
            .for_each(assert_ok);
        assert!(servers.iter().all(|server| server.tally().started > 10), "{protocol}");
        assert_eq!(balancer.connections(), 3, "{protocol}");
    }
}

#[tokio::test]
async fn a_fixed_number_is_kept_while_calls_wait() {
    for protocol in PROTOCOLS {
        let (server, client) = (allowing(5), speaking(protocol).connections(2).build().unwrap());
        let outcomes = client.gather((0..100).map(|id| Order::slow(id, 10).to(server.address()))).await;
        assert_each_ran_once(&outcomes, 100, &server);
        assert!(server.tally().most_running <= 10 && server.tally().connections == 2, "{protocol}");
    }
}

#[tokio::test]
async fn calls_keep_to_one_connection_when_no_other_can_be_made() {
    for protocol in PROTOCOLS {
        let (server, client) = (allowing(5), speaking(protocol).build().unwrap());
        let door = Proxy::admitting_one(&server);
        let outcomes = client.gather((0..100).map(|id| Order::slow(id, 10).to(&door.address))).await;
        assert_each_ran_once(&outcomes, 100, &server);
    }
}

#[tokio::test]
async fn thousands_of_silent_streams_open_without_a_pause_at_a_server_with_a_limit() {
    let server = allowing(100);
    let client = Client::new().with(|options| options.concurrency(3000));
    let mut events = client.streams(vec![Order::slow(0, FOR_EVER).to(server.address()); 3000]);
    // No timer can fire meanwhile: tokio only advances a paused clock when no blocking task runs.
    tokio::time::pause();
    let all_open = tokio::task::spawn_blocking(move || {
        let is_open = |_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            server.tally().running == 3000
        };
        ((0..6000).any(is_open), server)
    });
    tokio::select! {
        biased;
        ended = all_open => {
            let (has_opened, server) = ended.unwrap();
            assert_eq!((has_opened, server.tally().connections), (true, 30));
        }
        event = events.next() => panic!("{event:?}"),
    }
}
