//! The `grpc` protocol through real proxies with their defaults, and at a server with odd settings.

use crate::checks::*;
use allcall::{Call, Client, Code};
use allcall_tests::echo::{Behaviour, Echo, Order};
use allcall_tests::servers::{Envoy, Nginx, Process, Traefik, fixture, free_port, tool};
use std::time::Duration;

/// A proxy passes many clients' cancellations on over one connection, so its backend must not count them.
fn backend() -> Echo {
    Echo::start(Behaviour { forgives_resets: true, ..Behaviour::default() })
}

#[tokio::test]
async fn five_thousand_hedged_calls_through_envoy_all_succeed() {
    let server = backend();
    let envoy = Envoy::start(server.address().as_str());
    let client = Client::new().with(|options| options.hedge(Duration::from_millis(100)));
    let outcomes = client.gather((0..5000).map(|id| Order::slow(id, 150).to(&envoy.address))).await;
    outcomes.iter().for_each(assert_ok);
    let hedges = outcomes.iter().filter(|outcome| outcome.attempts > 1).count();
    assert!(hedges > 500, "only {hedges} calls were hedged");
}

#[tokio::test]
async fn mass_timeouts_through_envoy_fail_only_the_slow_calls() {
    let server = backend();
    let (envoy, client) = (Envoy::start(server.address().as_str()), Client::new());
    let is_slow = |id: u64| id % 10 < 7;
    // The quick calls have more time, so that a busy machine fails none of them.
    let call = |id: u32| match is_slow(id.into()) {
        true => Order::slow(id, FOR_EVER).to(&envoy.address).timeout(Duration::from_millis(700)),
        false => Order::slow(id, 400).to(&envoy.address),
    };
    let bystander = client.call(Order::slow(1500, FOR_EVER).to(&envoy.address).timeout(None));
    let outcomes = tokio::select! {
        biased;
        outcome = bystander => panic!("the bystander ended: {outcome:?}"),
        outcomes = client.gather((0..1500).map(call)) => outcomes,
    };
    for outcome in outcomes {
        assert_eq!(
            outcome.code(),
            if is_slow(outcome.index) { Code::DeadlineExceeded } else { Code::Ok },
            "{outcome:?}"
        );
    }
}

/// Makes calls of many sizes, and checks that each comes back as it went.
async fn assert_echoes(address: &str, count: u32) {
    let size = |id: u32| if id % 50 == 7 { 1_500_000 } else { id as usize * 37 % 20_000 };
    let order = |id| Order { payload: vec![id as u8; size(id)].into(), ..Order::new(id) };
    let mut metadata = allcall::Metadata::new();
    metadata.append("authorization", &"t".repeat(3000)).unwrap();
    let calls: Vec<Call> = (0..count).map(|id| order(id).to(address).metadata(metadata.clone())).collect();
    for outcome in Client::new().gather(calls).await {
        assert_ok(&outcome);
        assert!(outcome.decode::<Order>().unwrap() == order(outcome.index as u32), "{address}: {}", outcome.index);
    }
}

#[tokio::test]
async fn calls_of_every_size_pass_through_each_proxy_once() {
    let servers = [(); 3].map(|()| backend());
    let [envoy, nginx, traefik] = servers.each_ref().map(|server| server.address().as_str());
    // nginx ends a connection after 1,000 requests.
    let (envoy, nginx, traefik) = (Envoy::start(envoy), Nginx::start(nginx), Traefik::start(traefik));
    for (server, address, count) in
        [(&servers[0], &envoy.address, 300), (&servers[1], &nginx.address, 1200), (&servers[2], &traefik.address, 300)]
    {
        assert_echoes(address, count).await;
        assert!((0..count).all(|id| server.tally().runs(id.into()) == 1), "{address}");
    }
}

#[tokio::test]
async fn grpcio_with_odd_settings_answers_every_call() {
    let address = format!("127.0.0.1:{}", free_port());
    let mut process = Process::start(tool("grpcio", "$GRPCIO_PYTHON").arg(fixture("odd_server.py")).arg(&address));
    process.wait_until(|process| process.log().contains("ready"));
    assert_echoes(&address, 600).await;
}
