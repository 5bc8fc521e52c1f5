//! The bound on connections, and their closing.

use crate::checks::*;
use allcall::{Call, Client, ClientBuilder, Code};
use allcall_tests::echo::{Echo, Order, Proxy};
use std::net::Ipv4Addr;
use std::time::Duration;

/// Every name is this machine, so that one server stands for a fleet.
fn fleet_client() -> ClientBuilder {
    Client::builder().tls(false).resolver(|_| async { Ok(vec![Ipv4Addr::LOCALHOST.into()]) })
}

fn one_call_to_each_of(members: u32, port: u16, delay_ms: u32) -> impl Iterator<Item = Call> {
    (0..members).map(move |id| Order::slow(id, delay_ms).to(format!("member{id}.test:{port}")))
}

#[tokio::test]
async fn calls_wait_for_a_connection_with_their_clocks_stopped() {
    let server = Echo::healthy();
    let client = fleet_client().max_connections(4).build().unwrap().with(|options| options.timeout(AMPLE));
    let outcomes = client.gather(one_call_to_each_of(48, server.port(), 200)).await;
    assert_each_ran_once(&outcomes, 48, &server);
    assert!(server.tally().most_running <= 4);
}

/// The test starts itself again under a limit on open files, and that copy makes the calls.
#[tokio::test]
async fn two_thousand_addresses_fit_in_a_few_descriptors() {
    const PORT: &str = "ECHO_PORT";
    if let Ok(port) = std::env::var(PORT) {
        // By default the pool keeps under the limit. Told to go over, it finds the limit by itself.
        for builder in [fleet_client(), fleet_client().max_connections(5000)] {
            let calls = one_call_to_each_of(1000, port.parse().unwrap(), 0);
            builder.build().unwrap().gather(calls).await.iter().for_each(assert_ok);
        }
        return;
    }
    let server = Echo::healthy();
    let copy = std::process::Command::new("bash")
        .args(["-c", r#"ulimit -n 100 && exec "$0" --exact pool::two_thousand_addresses_fit_in_a_few_descriptors"#])
        .arg(std::env::current_exe().unwrap())
        .env(PORT, server.port().to_string())
        .output()
        .unwrap();
    assert!(copy.status.success(), "{}", String::from_utf8_lossy(&copy.stdout));
    assert_eq!(server.tally().started, 2000);
}

#[tokio::test]
async fn a_dial_that_nobody_waits_for_gives_way() {
    let (silent, server) = (Proxy::silent(), Echo::healthy());
    let client = Client::builder().max_connections(1).connect_timeout(Duration::MAX).build().unwrap();
    let impatient = client.with(|options| options.timeout(Duration::from_millis(50)));
    assert_eq!(call(&impatient, &silent.address).await.code(), Code::DeadlineExceeded);
    assert_ok(&call(&client, server.address()).await);
}

#[tokio::test]
async fn an_idle_connection_is_kept_for_a_minute() {
    let (server, client) = (Echo::healthy(), Client::new());
    for idle_seconds in [30, 61] {
        assert_ok(&call(&client, server.address()).await);
        tokio::time::pause();
        tokio::time::sleep(Duration::from_secs(idle_seconds)).await;
        tokio::time::resume();
    }
    server.until(|tally| tally.disconnections == 1).await;
    assert_eq!(server.tally().connections, 1);
    assert_ok(&call(&client, server.address()).await);
}

#[tokio::test]
async fn dropping_the_last_clone_closes_connections_and_ends_the_task() {
    let (server, client) = (Echo::healthy(), Client::new());
    assert_ok(&call(&client.clone(), server.address()).await);
    drop(client);
    server.until(|tally| tally.disconnections == 1).await;
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
}
