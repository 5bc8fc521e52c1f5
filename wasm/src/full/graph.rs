//! A graph whose steps JavaScript runs.

use super::Task;
use super::values::{object, texts};
use crate::Connections;
use crate::error::StatusError;
use crate::fields::Fields;
use crate::sink::millis;
use allcall_core::Cancel;
use allcall_core::graph::{self, GraphManager, GraphOptions, NodeStats, Ops, Outline, Run, proto::GraphDef};
use allcall_core::tensor::{DataType, Limit, Tensor};
use js_sys::Array;
use wasm_bindgen::prelude::*;

/// A checked graph, with its variables.
#[wasm_bindgen]
pub struct Session {
    session: graph::Session,
    outline: JsValue,
    initializers: Vec<String>,
}

#[wasm_bindgen]
impl Session {
    /// Reads a binary or text `GraphDef`, whose calls get the options in `settings`.
    #[wasm_bindgen(constructor)]
    pub fn new(connections: &Connections, settings: &Fields, source: &[u8]) -> Result<Session, StatusError> {
        let graph = graph::read(source)?;
        let outline = outline(&graph);
        let initializers = Outline::new(&graph, &Ops::standard()).initializers().into_iter().map(Into::into).collect();
        let options = GraphOptions::new().devices(settings.number("devices").unwrap_or(1.0) as usize);
        Ok(Self {
            session: GraphManager::new(&connections.dispatcher(settings)?, options).session(graph)?,
            outline,
            initializers,
        })
    }

    /// The graph's inputs, outputs, targets and nodes.
    pub fn outline(&self) -> JsValue {
        self.outline.clone()
    }

    /// Starts a step, which resolves to the JSON of each fetch and the nodes' times.
    pub fn run(&self, step: &Fields) -> Result<Task, StatusError> {
        let cancel = Cancel::new();
        let mut run = Run::new().stats(true).cancel(cancel.clone()).timeout(step.limit("timeoutMs").flatten());
        for (name, json) in step.list("feeds").into_iter().zip(step.list("values")) {
            let value = Tensor::from_json(&json, Some(self.session.dtype(&name)?), Limit::default())
                .map_err(|status| status.within(format_args!("feed `{name}`")))?;
            run = run.feed(name, value);
        }
        run = step.list("fetches").into_iter().fold(run, Run::fetch);
        run = step.list("targets").into_iter().fold(run, Run::target);
        if step.is_set("initializes") {
            run = self.initializers.iter().fold(run, Run::initializer);
        }
        let session = self.session.clone();
        Ok(Task::new(cancel, async move {
            let ran = session.run(run).await?;
            let stats: Array = ran.stats.nodes.iter().map(stats).collect();
            Ok(object([("outputs", texts(ran.outputs.iter().map(Tensor::to_json))), ("stats", stats.into())]))
        }))
    }
}

fn outline(graph: &GraphDef) -> JsValue {
    let ops = Ops::standard();
    let outline = Outline::new(graph, &ops);
    let inputs = outline
        .inputs()
        .into_iter()
        .map(|input| object([("name", input.name.into()), ("dtype", input.dtype.map(DataType::name).into())]));
    let mut sources = vec![Vec::new(); graph.node.len()];
    outline.edges().for_each(|(from, to, _)| sources[to].push(&graph.node[from].name));
    let nodes = graph.node.iter().zip(sources).map(|(node, sources)| {
        object([("name", (&node.name).into()), ("op", (&node.op).into()), ("inputs", texts(sources))])
    });
    object([
        ("inputs", inputs.collect::<Array>().into()),
        ("outputs", texts(outline.fetches().into_iter().map(|(name, _)| name))),
        ("targets", texts(outline.targets().into_iter().map(|(name, _)| name))),
        ("nodes", nodes.collect::<Array>().into()),
    ])
}

fn stats(stats: &NodeStats) -> JsValue {
    object([
        ("node", stats.node.as_str().into()),
        ("op", stats.op.as_str().into()),
        ("device", stats.device.as_str().into()),
        ("startMs", millis(stats.start).into()),
        ("elapsedMs", millis(stats.elapsed).into()),
        ("bytes", (stats.bytes as f64).into()),
    ])
}
