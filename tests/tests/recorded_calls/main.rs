//! TensorFlow's recorded `Rpc` and `TryRpc` calls, made through the library against grpcio.

#![cfg(not(target_arch = "wasm32"))]

use allcall::{Batch, Broadcast, Bytes, Client, Method, Status};
use allcall_tests::recorded::{Gathered, Input, RecordedServers, RpcCase};
use serde_json::Value;
use std::time::Duration;

fn argument<T>(input: &Input, convert: impl Fn(&Bytes) -> T) -> Broadcast<T> {
    let mut values = input.values.iter().map(convert);
    if input.shape.is_empty() { Broadcast::Scalar(values.next().unwrap()) } else { values.collect() }
}

fn text(bytes: &Bytes) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

async fn run(case: &RpcCase, inputs: &[Input; 3]) -> Result<Gathered, Status> {
    let timeout = u64::try_from(case.timeout_in_ms()).ok().filter(|&ms| ms > 0).map(Duration::from_millis);
    let client = Client::builder().protocol(case.protocol()).build()?;
    let client = client.with(|options| options.timeout(timeout).wait_for_ready(!case.fail_fast()));
    let [addresses, methods, requests] = inputs;
    let batch = Batch::new(
        argument(addresses, |address| text(address).into()),
        argument(methods, |method| Method::from_path(text(method))),
        argument(requests, Bytes::clone),
    )?;
    let shape = if inputs.iter().all(|input| input.shape.is_empty()) { vec![] } else { vec![batch.len()] };
    if case.op() == "Rpc" {
        return Ok(Gathered { shape, responses: client.responses(batch).await?, statuses: Vec::new() });
    }
    let outcomes = client.gather(batch).await;
    Ok(Gathered {
        shape,
        responses: outcomes.iter().map(|outcome| outcome.response().cloned().unwrap_or_default()).collect(),
        statuses: outcomes.iter().map(|outcome| (outcome.code() as i32, outcome.message().to_owned())).collect(),
    })
}

/// The library words a refused batch in its own way, but must name the same things. The ops keep
/// TensorFlow's wording, which the graph tests check.
fn says_the_same(ours: &Value, recorded: &Value) -> bool {
    let (ours, recorded) = (ours.as_str().unwrap(), recorded.as_str().unwrap());
    let numbers = |text: &str| text.matches(char::is_numeric).collect::<String>();
    match recorded.split(' ').collect::<Vec<_>>()[..] {
        ["Input", "vector", ..] => ours.starts_with("cannot broadcast") && numbers(ours) == numbers(recorded),
        ["The", "protocol", name, ..] => ours.starts_with(&format!("unknown protocol `{name}`; known protocols: grpc")),
        ["protocol", "must", ..] => ours.starts_with("the protocol's name is empty; known protocols: grpc"),
        _ => false,
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_stable_field_is_reproduced() {
    let mut servers = RecordedServers::start().await;
    let (mut compared, mut wrong) = (0, Vec::new());
    for case in RpcCase::all() {
        // Tensors of rank 2 and steps exist only in graphs.
        let needs_a_step = case.step("step_timeout_ms").or(case.step("cancel_after_ms")).is_some();
        if case.name().starts_with("rank") || needs_a_step {
            continue;
        }
        let inputs = case.inputs(&mut servers);
        let mut differences = case.differences(run(&case, &inputs)).await;
        differences.retain(|(field, seen)| !(field == "message" && says_the_same(seen, &case.recorded()[field])));
        wrong.extend(differences.iter().map(|(field, seen)| format!("{}: {field} is {seen}", case.name())));
        compared += 1;
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(compared, 162);
}
