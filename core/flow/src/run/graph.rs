//! Compiles a flow to a graph: a placeholder for each input, a node for each step, and one node for the outputs.
//!
//! All tensors hold JSON. The two ops are known only to the manager that is made here, so a worker refuses them.

use super::values::Values;
use super::{Context, outputs, step};
use crate::definition::{Source, sources};
use allcall_batch::{Bytes, Status};
use allcall_tensorflow::graph::proto::{GraphDef, NodeDef, attr_value::Value};
use allcall_tensorflow::graph::{GraphManager, GraphOptions, Kernel, Ops, Run, Session};
use allcall_tensorflow::tensor::{DataType, Tensor};
use std::collections::BTreeSet;
use std::sync::Arc;

const STEP: &str = "FlowStep(values: N*string) -> (responses: string, outcomes: string); N: int, step: int";
const OUTPUTS: &str = "FlowOutputs(values: N*string) -> (outputs: string); N: int";
/// No input or step can have this name.
const OUTPUTS_NODE: &str = "flow/outputs";

pub(super) struct Graph {
    session: Session,
    inputs: Vec<String>,
    /// The positions of the outputs that are given, and of the steps that run.
    pub(super) outputs: Arc<[usize]>,
    pub(super) steps: BTreeSet<usize>,
}

impl Graph {
    pub(super) fn new(context: &Arc<Context>) -> Result<Self, Status> {
        let definition = &context.definition;
        let (outputs, targets) = wanted(context)?;
        let of_outputs: Arc<[Source]> = sources(outputs.iter().map(|&at| &definition.outputs[at].1)).into();
        let mut pending = Vec::from_iter(of_outputs.iter().filter_map(|source| source.step()).chain(targets.clone()));
        let mut steps = BTreeSet::new();
        while let Some(step) = pending.pop() {
            if steps.insert(step) {
                pending.extend(definition.steps[step].needs());
            }
        }

        let node = |name: &str, op: &str, values: &[Source], after: &[usize]| {
            let tensors = values.iter().map(|&source| match source {
                Source::Input(input) => definition.inputs[input].name.clone(),
                Source::Responses(step) => format!("{}:0", definition.steps[step].name),
                Source::Outcomes(step) => format!("{}:1", definition.steps[step].name),
            });
            let input = tensors.chain(after.iter().map(|&step| format!("^{}", definition.steps[step].name))).collect();
            let attr = [("N".to_owned(), Value::I(values.len() as i64).into())].into();
            NodeDef { name: name.to_owned(), op: op.to_owned(), input, attr, ..NodeDef::default() }
        };
        let mut nodes = Vec::from_iter(definition.inputs.iter().map(|input| NodeDef {
            attr: [("dtype".to_owned(), Value::Type(DataType::String as i32).into())].into(),
            ..node(&input.name, "Placeholder", &[], &[])
        }));
        for (position, step) in definition.steps.iter().enumerate() {
            let mut node = node(&step.name, "FlowStep", &sources(step.formulas()), &step.after);
            node.attr.insert("step".to_owned(), Value::I(position as i64).into());
            nodes.push(node);
        }
        nodes.push(node(OUTPUTS_NODE, "FlowOutputs", &of_outputs, &targets));

        // Each step keeps to a limit of its own.
        let options = GraphOptions::new().ops(ops(context, outputs.clone(), of_outputs)?).max_step_bytes(u64::MAX);
        let graph = GraphDef { node: nodes, ..GraphDef::default() };
        let session = GraphManager::new(&context.dispatcher, options).session(graph)?;
        Ok(Self { session, inputs: definition.inputs.iter().map(|input| input.name.clone()).collect(), outputs, steps })
    }

    /// One run, from the JSON of each input to the JSON object of the outputs.
    pub(super) async fn run(&self, inputs: impl Iterator<Item = Bytes>) -> Result<Bytes, Status> {
        let run = self.inputs.iter().zip(inputs).fold(Run::new(), |run, (name, json)| run.feed(name, json));
        let ran = self.session.run(run.fetch(OUTPUTS_NODE)).await?;
        Ok(ran.outputs[0].as_slice::<Bytes>()?[0].clone())
    }
}

/// The outputs that are asked for, and the steps that run whether or not those need them.
fn wanted(context: &Context) -> Result<(Arc<[usize]>, Vec<usize>), Status> {
    let (definition, options) = (&context.definition, &context.options);
    if options.fetches.is_empty() && options.targets.is_empty() {
        return Ok(((0..definition.outputs.len()).collect(), (0..definition.steps.len()).collect()));
    }
    let output = |name: &String| context.find("output", name, definition.outputs.iter().map(|(name, _)| name));
    let step = |name: &String| context.find("step", name, definition.steps.iter().map(|step| &step.name));
    let outputs = options.fetches.iter().map(output).collect::<Result<BTreeSet<_>, _>>()?;
    Ok((outputs.into_iter().collect(), options.targets.iter().map(step).collect::<Result<_, _>>()?))
}

fn ops(context: &Arc<Context>, wanted: Arc<[usize]>, of_outputs: Arc<[Source]>) -> Result<Ops, Status> {
    let mut ops = Ops::standard();
    let shared = context.clone();
    ops.register(STEP, move |node| {
        let (context, position) = (shared.clone(), node.int("step")? as usize);
        let sources: Arc<[Source]> = sources(context.definition.steps[position].formulas()).into();
        Ok(Kernel::waiting(move |tensors| {
            Box::pin(step::run(context.clone(), position, Values::new(sources.clone(), tensors)))
        }))
    })?;
    let shared = context.clone();
    ops.register(OUTPUTS, move |_| {
        let (context, wanted, sources) = (shared.clone(), wanted.clone(), of_outputs.clone());
        // It does not wait, but so its errors name the output and not the node.
        Ok(Kernel::waiting(move |tensors| {
            let json = outputs::json(&context, &wanted, &Values::new(sources.clone(), tensors));
            Box::pin(std::future::ready(json.map(|json| vec![Tensor::scalar(Bytes::from(json))])))
        }))
    })?;
    Ok(ops)
}
