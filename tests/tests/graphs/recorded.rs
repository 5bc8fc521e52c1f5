//! TensorFlow's recorded graphs and `Rpc` nodes, against grpcio.

use crate::replay::{compare, feeds, list, names, replay};
use allcall::graph::proto::{GraphDef, NodeDef, attr_value::Value as Attr};
use allcall::graph::{GraphManager, GraphOptions, Registration, Run, Step};
use allcall::tensor::{DataType, Tensor};
use allcall::{Bytes, Call, Cancel, Client, Status};
use allcall_tests::recorded::{Gathered, Input, RecordedServers, RpcCase};
use allcall_tests::servers::fixture;
use prost::Message;
use serde_json::Value;
use std::path::Path;
use std::time::Duration;

#[derive(Message)]
struct Counters {
    #[prost(int32, tag = "1")]
    calls: i32,
}

/// How many calls a probe has seen since it was last asked.
async fn calls_seen(client: &Client, address: &str) -> u64 {
    client.call(Call::new(address, "probe.v1.Probe/Stats", "")).await.decode::<Counters>().unwrap().calls as u64
}

fn read_case(folder: &Path, recorded_servers: &mut RecordedServers) -> Value {
    serde_json::from_str(&recorded_servers.resolve(&std::fs::read_to_string(folder.join("case.json")).unwrap()))
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_step_gives_what_tensorflow_gave_and_makes_the_same_calls() {
    let (mut recorded_servers, client) = (RecordedServers::start().await, Client::new());
    let servers = ["A", "B", "C"].map(|name| (name, recorded_servers.resolve(&format!("${name}"))));
    let (mut graphs, mut outcomes) = (0, 0);
    for folder in std::fs::read_dir(fixture("tensorflow/graphs")).unwrap() {
        let folder = folder.unwrap().path();
        let case = read_case(&folder, &mut recorded_servers);
        let count_calls = async |step: &Value| {
            if !names(&case["ops"]).any(|op| op.ends_with("Rpc")) {
                return;
            }
            for (name, address) in &servers {
                let (seen, recorded) = (calls_seen(&client, address).await, &step["servers_saw"][name]);
                // A call that is cancelled may or may not have arrived.
                if recorded["sleeps_cancelled"].as_u64().unwrap_or(0) == 0 {
                    assert_eq!(seen, recorded["calls"].as_u64().unwrap_or(0), "{} at {name}", case["name"]);
                }
            }
        };
        outcomes += replay(&client, &case, &std::fs::read(folder.join("graph.pb")).unwrap(), count_calls).await;
        graphs += 1;
    }
    assert_eq!((graphs, outcomes), (61, 158));
}

#[tokio::test]
async fn tensorflows_own_partitions_make_their_calls() {
    let (mut recorded_servers, folder) = (RecordedServers::start().await, fixture("tensorflow/graphs/two_devices_rpc"));
    let case = read_case(&folder, &mut recorded_servers);
    let read = |part: &Value| std::fs::read(folder.join(part["file"].as_str().unwrap())).unwrap();
    let partitions: Vec<u8> = list(&case["rendezvous_partitions"]).iter().flat_map(read).collect();
    let graphs = GraphManager::new(&Client::new(), GraphOptions::new().devices(2));
    let handle = graphs.register("s", GraphDef::decode(partitions.as_slice()).unwrap(), Registration::new()).unwrap();
    let recorded = &case["steps"][0];
    let step = feeds(recorded).fold(Step::new(1), |step, (name, value)| step.input(name, value));
    let ran = graphs.execute(&handle, names(&recorded["fetches"]).fold(step, Step::output)).await;
    compare(ran.map(|ran| ran.outputs), &recorded["outcome"], false, "partitions");
}

const INPUTS: [&str; 3] = ["address", "method", "request"];

/// One node called `call`, with a placeholder for each of its inputs.
pub(crate) fn one_node(op: &str, protocol: &str, fail_fast: bool, timeout_in_ms: i64) -> GraphDef {
    let node = |name: &str, op: &str, attrs: Vec<(&str, Attr)>| {
        let attr = attrs.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
        NodeDef { name: name.into(), op: op.into(), attr, ..NodeDef::default() }
    };
    let mut nodes =
        INPUTS.map(|name| node(name, "Placeholder", vec![("dtype", Attr::Type(DataType::String as i32))])).to_vec();
    let protocol = ("protocol", Attr::S(protocol.to_owned().into()));
    let call =
        node("call", op, vec![protocol, ("fail_fast", Attr::B(fail_fast)), ("timeout_in_ms", Attr::I(timeout_in_ms))]);
    nodes.push(NodeDef { input: INPUTS.map(String::from).into(), ..call });
    GraphDef { node: nodes, ..GraphDef::default() }
}

async fn through_the_op(case: &RpcCase, inputs: [Input; 3]) -> Result<Gathered, Status> {
    let graph = one_node(case.op(), case.protocol(), case.fail_fast(), case.timeout_in_ms());
    let session = GraphManager::new(&Client::new(), GraphOptions::new()).session(graph)?;
    let cancel = Cancel::new();
    let mut run = Run::new()
        .fetch("call")
        .timeout(case.step("step_timeout_ms").map(Duration::from_millis))
        .cancel(cancel.clone());
    for (name, input) in INPUTS.into_iter().zip(inputs) {
        run = run.feed(name, Tensor::new(&input.shape, input.values)?);
    }
    if case.op() == "TryRpc" {
        run = run.fetch("call:1").fetch("call:2");
    }
    if let Some(delay) = case.step("cancel_after_ms") {
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(delay)).await;
            cancel.cancel();
        });
    }
    for _ in 1..case.step("steps").unwrap_or(1) {
        session.run(run.clone()).await?;
    }
    let outputs = session.run(run).await?.outputs;
    let mut statuses = Vec::new();
    if let [_, codes, messages] = &outputs[..] {
        assert_eq!((codes.shape(), messages.shape()), (outputs[0].shape(), outputs[0].shape()));
        let messages =
            messages.as_slice::<Bytes>()?.iter().map(|message| String::from_utf8_lossy(message).into_owned());
        statuses = codes.as_slice::<i32>()?.iter().copied().zip(messages).collect();
    }
    Ok(Gathered { shape: outputs[0].shape().to_vec(), responses: outputs[0].as_slice()?.to_vec(), statuses })
}

#[tokio::test(flavor = "multi_thread")]
async fn every_recorded_call_passes_through_the_ops() {
    let (mut recorded_servers, cases, mut wrong) = (RecordedServers::start().await, RpcCase::all(), Vec::new());
    for case in &cases {
        let differences = case.differences(through_the_op(case, case.inputs(&mut recorded_servers))).await;
        wrong.extend(differences.iter().map(|(field, seen)| format!("{}: {field} is {seen}", case.name())));
    }
    assert_eq!((cases.len(), wrong), (174, Vec::new()));
}
