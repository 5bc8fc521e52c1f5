//! One client on any tokio runtime, and protocols of the user's own.

use crate::checks::*;
use allcall::transport::{Attempt, Failure, Reply, async_trait};
use allcall::{Call, Client, Code, Transport};
use allcall_tests::echo::{Echo, METHOD, Order};
use std::sync::Arc;
use tokio::runtime::{Builder, Runtime};

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
fn a_client_outlives_runtimes_that_stand_still_or_end() {
    let (server, client) = (Echo::healthy(), Client::new());
    let first = runtime();
    assert_ok(&first.block_on(call(&client, server.address())));
    assert_ok(&runtime().block_on(call(&client, server.address())));
    assert_ok(&runtime().block_on(call(&client, server.address())));
    assert_ok(&first.block_on(call(&client, server.address())));
    assert_eq!(server.tally().connections, 3);
}

#[test]
fn a_connection_that_died_while_its_runtime_stood_still_fails_no_call() {
    let (address, client, runtime) = (allcall_tests::servers::dead_address(), Client::new(), runtime());
    for _ in 0..2 {
        let _server = Echo::start_on([&address], Default::default());
        std::thread::sleep(std::time::Duration::from_millis(200));
        assert_ok(&runtime.block_on(call(&client, &address)));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn batches_of_many_tasks_share_a_connection() {
    let (server, client) = (Echo::healthy(), Client::new());
    let tasks = (0..20).map(|task| {
        let (client, address) = (client.clone(), server.address().clone());
        tokio::spawn(async move {
            let addresses = client.each_ip([address]).await;
            client.gather((0..100).map(|id| Order::new(task * 100 + id).to(&addresses[0]))).await
        })
    });
    for task in tasks.collect::<Vec<_>>() {
        task.await.unwrap().iter().for_each(assert_ok);
    }
    assert!((0..2000).all(|id| server.tally().runs(id) == 1));
    assert_eq!(server.tally().connections, 1);
}

/// Echoes, and panics at an empty request.
struct Fragile;

#[async_trait]
impl Transport for Fragile {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        assert!(!attempt.request.is_empty(), "a transport's bug");
        Ok(Reply::new(attempt.request))
    }
}

#[tokio::test]
async fn a_registered_protocol_carries_calls_and_its_panic_harms_no_other_batch() {
    let client = Client::builder().register("fragile", || Ok(Arc::new(Fragile))).protocol("fragile").build().unwrap();
    let server = Echo::healthy();
    let bystander = Order::slow(0, 100).to(server.address()).via(client.registry().get("grpc").unwrap());
    let (bystander, victim) = tokio::join!(client.call(bystander), client.call(Call::new("any", METHOD, "")));
    assert_ok(&bystander);
    assert_ne!(victim.code(), Code::Ok);
    assert_eq!(client.call(Call::new("any", METHOD, "hi")).await.result.unwrap(), "hi");
}

#[tokio::test]
async fn a_resolver_that_panics_fails_its_calls_at_once() {
    let client = Client::builder().resolver(|_| async { panic!("a resolver's bug") }).build().unwrap();
    assert_unreached(&call(&client, "app.test:1").await, "the dial panicked");
}

#[test]
fn an_unknown_protocol_is_refused_with_the_known_ones() {
    let error = Client::builder().protocol("smoke").build().unwrap_err();
    assert!(error.message().starts_with("unknown protocol `smoke`; known protocols: grpc"), "{error}");
}
