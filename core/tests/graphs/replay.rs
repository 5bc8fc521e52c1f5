//! Runs a graph that was recorded from TensorFlow, and compares each step with the recording.

use allcall_core::graph::proto::GraphDef;
use allcall_core::graph::{GraphManager, GraphOptions, Run};
use allcall_core::tensor::{Limit, Tensor};
use allcall_core::{Dispatcher, Status};
use prost::Message;
use serde_json::Value;

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn tensor(value: &Value) -> Tensor {
    Tensor::from_json(&value.to_string(), None, Limit::default()).unwrap()
}

pub(crate) fn feeds(step: &Value) -> impl Iterator<Item = (&String, Tensor)> {
    step["feeds"].as_object().into_iter().flatten().map(|(name, value)| (name, tensor(value)))
}

pub(crate) fn names(list_of_names: &Value) -> impl Iterator<Item = &str> {
    list(list_of_names).iter().filter_map(Value::as_str)
}

pub(crate) fn request(step: &Value) -> Run {
    let run = feeds(step).fold(Run::new(), |run, (name, value)| run.feed(name, value));
    names(&step["targets"]).fold(names(&step["fetches"]).fold(run, Run::fetch), Run::target)
}

/// Panics at the first difference, and otherwise says how many outcomes were compared.
///
/// `after_step` is given each recorded step once it has run.
pub(crate) async fn replay(
    dispatcher: &Dispatcher,
    case: &Value,
    graph: &[u8],
    mut after_step: impl AsyncFnMut(&Value),
) -> usize {
    let options = GraphOptions::new().devices(case["cpu_devices"].as_u64().unwrap() as usize);
    let session = GraphManager::new(dispatcher, options).session(GraphDef::decode(graph).unwrap());
    if case["import_error"].is_object() {
        compare(session.map(|_| Vec::new()), &case["import_error"], false, &case["name"].to_string());
        return 1;
    }
    let session = session.unwrap_or_else(|status| panic!("{} is refused: {status}", case["name"]));
    let mut compared = 0;
    for (number, step) in list(&case["steps"]).iter().enumerate() {
        let result = session.run(request(step)).await.map(|ran| ran.outputs);
        if !step["note"].as_str().is_some_and(|note| note.starts_with("quirk")) {
            let may_round = names(&case["ops"]).any(|op| ["Exp", "Log", "Sqrt"].contains(&op));
            compare(result, &step["outcome"], may_round, &format!("{} step {number}", case["name"]));
            compared += 1;
        }
        after_step(step).await;
    }
    compared
}

pub(crate) fn compare(result: Result<Vec<Tensor>, Status>, recorded: &Value, may_round: bool, place: &str) {
    match result {
        Err(status) => assert_eq!(Some(status.code() as u64), recorded["code"].as_u64(), "{place}: {status}"),
        Ok(outputs) => {
            assert_eq!(
                (recorded["kind"].as_str(), list(&recorded["outputs"]).len()),
                (Some("ok"), outputs.len()),
                "{place}"
            );
            for (ours, theirs) in outputs.iter().zip(list(&recorded["outputs"]).iter().map(tensor)) {
                // Also as text, in which NaN equals NaN.
                let same =
                    *ours == theirs || ours.to_json() == theirs.to_json() || may_round && is_close(ours, &theirs);
                assert!(same, "{place}: {ours:?} is not {theirs:?}");
            }
        }
    }
}

fn is_close(ours: &Tensor, theirs: &Tensor) -> bool {
    let close = |(a, b): (&f64, &f64)| a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= b.abs() * 1e-14;
    let values = ours.as_slice::<f64>().ok().zip(theirs.as_slice::<f64>().ok());
    ours.shape() == theirs.shape() && values.is_some_and(|(ours, theirs)| ours.iter().zip(theirs).all(close))
}
