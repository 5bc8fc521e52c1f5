//! The `GraphDef` in the Graph view. A step that fails still reports its nodes.

use super::graph_files::{StepReport, edges};
use crate::error::StatusError;
use crate::fields::Fields;
use crate::full::values::{object, texts};
use crate::{Connections, Task};
use allcall_core::graph::proto::{GraphDef, NodeDef, attr_value::Value};
use allcall_core::graph::{self, GraphManager, GraphOptions, NodeTrace, Ops, Outline, Run, Session};
use allcall_core::tensor::{DataType, Limit, Tensor};
use allcall_core::{Bytes, Cancel, Method, Status};
use js_sys::Array;
use std::collections::HashMap;
use wasm_bindgen::prelude::*;

/// Enough for a graph that places its nodes. Those that it does not name cost nothing.
const DEVICES: usize = 16;
/// For the outputs of a step together. Their text can be ten times as large.
const MOST_OUTPUT_MIB: usize = 32;

/// A checked graph, with its variables.
#[wasm_bindgen]
pub struct OpenedGraph {
    session: Session,
    outline: JsValue,
    initializers: Vec<String>,
}

#[wasm_bindgen]
impl OpenedGraph {
    /// Reads a binary or text `GraphDef`, whose calls get the options in `settings`.
    #[wasm_bindgen(constructor)]
    pub fn new(connections: &Connections, settings: &Fields, source: &[u8]) -> Result<OpenedGraph, StatusError> {
        let (graph, ops) = (graph::read(source)?, Ops::standard());
        let outline = Outline::new(&graph, &ops);
        let initializers = Vec::from_iter(outline.initializers().into_iter().map(str::to_owned));
        let outline = describe(&graph, &outline, &initializers);
        let graphs = GraphManager::new(&connections.dispatcher(settings)?, GraphOptions::new().devices(DEVICES));
        Ok(Self { session: graphs.session(graph)?, outline, initializers })
    }

    /// Its inputs, outputs, targets, nodes and edges.
    pub fn outline(&self) -> JsValue {
        self.outline.clone()
    }

    /// Starts a step whose `values` are as they were typed. It resolves also if the step fails.
    pub fn run(&self, step: &Fields) -> Result<Task, StatusError> {
        let (cancel, fetches, session) = (Cancel::new(), step.list("fetches"), self.session.clone());
        let mut run = self.initializers.iter().fold(Run::new().cancel(cancel.clone()), Run::initializer);
        for (name, text) in step.list("feeds").into_iter().zip(step.list("values")) {
            let value = Tensor::from_typed_text(&text, Some(session.dtype(&name)?), Limit::default());
            run = run.feed(&name, value.map_err(|status| status.within(format_args!("input `{name}`")))?);
        }
        run = fetches.iter().fold(run, Run::fetch);
        run = step.list("targets").into_iter().fold(run, Run::target);
        Ok(Task::new(cancel, async move {
            let (ran, trace) = session.run_traced(run).await;
            let steps = ("steps", trace.iter().map(node_report).collect::<Array>().into());
            Ok(match ran.and_then(|ran| outputs(&fetches, &ran.outputs)) {
                Ok(outputs) => object([steps, ("outputs", outputs.into())]),
                Err(status) => object([steps, ("error", StatusError::from(status).into())]),
            })
        }))
    }
}

/// The name and the JSON of each.
fn outputs(fetches: &[String], tensors: &[Tensor]) -> Result<Array, Status> {
    if tensors.iter().map(Tensor::byte_size).sum::<usize>() > MOST_OUTPUT_MIB << 20 {
        let message = format!("the outputs are over {MOST_OUTPUT_MIB} MiB; fetch fewer, or use `allcall graph run`");
        return Err(Status::invalid_argument(message));
    }
    Ok(fetches.iter().zip(tensors).map(|(name, tensor)| texts([name, &tensor.to_json()])).collect())
}

fn node_report((name, node): (&String, &NodeTrace)) -> JsValue {
    let &NodeTrace { runs, elapsed, ending, calls, failed, .. } = node;
    let methods = node.methods.iter().map(Method::as_str).collect();
    StepReport { name, methods, ending, elapsed, runs, calls, failed, failures: &node.failures }.into()
}

fn describe(graph: &GraphDef, outline: &Outline<'_>, initializers: &[String]) -> JsValue {
    let inputs = outline.inputs().into_iter().map(|input| {
        object([
            ("name", input.name.into()),
            ("dtype", input.dtype.map(DataType::name).into()),
            ("shape", input.shape.map(|sizes| format!("{sizes:?}").replace("-1", "?")).into()),
            ("isOptional", input.optional.into()),
        ])
    });
    let by_name = HashMap::from_iter(graph.node.iter().map(|node| (node.name.as_str(), node)));
    let nodes = graph.node.iter().map(|node| {
        let methods = texts(fixed_methods(node, &by_name).unwrap_or_default());
        object([("name", (&node.name).into()), ("op", (&node.op).into()), ("methods", methods)])
    });
    object([
        ("inputs", inputs.collect::<Array>().into()),
        ("outputs", texts(outline.fetches().into_iter().map(|(name, _)| name))),
        ("targets", texts(outline.targets().into_iter().map(|(name, _)| name))),
        ("initializers", texts(initializers)),
        ("nodes", nodes.collect::<Array>().into()),
        ("edges", edges(outline.edges())),
    ])
}

/// The methods of a call, if they are a constant of the graph. Others are known only once it has run.
fn fixed_methods(call: &NodeDef, by_name: &HashMap<&str, &NodeDef>) -> Option<Vec<String>> {
    if !matches!(&*call.op, "Rpc" | "TryRpc") {
        return None;
    }
    let input = |node: &NodeDef, position: usize| by_name.get(node.input.get(position)?.split(':').next()?).copied();
    let passed_on = |node: &&NodeDef| match &*node.op {
        "Identity" | "Enter" | "Switch" => input(node, 0),
        _ => None,
    };
    // The graph has not been checked yet, so it may have a cycle.
    let constant = std::iter::successors(input(call, 1), passed_on).take(64).find(|node| node.op == "Const")?;
    let Value::Tensor(proto) = constant.attr.get("value")?.value.as_ref()? else { return None };
    let paths = Tensor::from_proto(proto, Limit::new(1 << 20)).ok()?;
    Some(paths.as_slice::<Bytes>().ok()?.iter().map(|path| String::from_utf8_lossy(path).into_owned()).collect())
}
