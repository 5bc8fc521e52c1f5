//! The flow in the Graph view's editor. Its errors have their line, and a run that fails still reports its steps.

use super::graph_files::{StepReport, edges};
use crate::error::StatusError;
use crate::fields::Fields;
use crate::full::values::{notes, object, texts};
use crate::{Connections, Task, Types};
use allcall_core::flow::{Flow, FlowOptions, FlowRun, StepRun};
use allcall_core::rows::json;
use allcall_core::{Cancel, Status};
use js_sys::{Array, Reflect};
use wasm_bindgen::prelude::*;

/// What the core's messages call the flow. The page shows the line in place of it.
const NAME: &str = "the flow";

/// A flow that has been read and checked.
#[wasm_bindgen]
pub struct EditedFlow(Flow);

#[wasm_bindgen]
impl EditedFlow {
    /// Throws an error that has a `line`.
    #[wasm_bindgen(constructor)]
    pub fn new(text: &str) -> Result<EditedFlow, JsValue> {
        Flow::parse(NAME, text).map(Self).map_err(located)
    }

    /// Its inputs, steps and outputs, and the edges between them.
    pub fn outline(&self) -> JsValue {
        let inputs = self.0.inputs().map(|input| {
            object([
                ("name", input.name.into()),
                ("fallback", input.default.into()),
                ("description", input.description.into()),
                ("isSecret", self.0.is_in_headers(input.name).into()),
            ])
        });
        let steps = self.0.steps().map(|step| {
            object([("name", step.name.into()), ("method", step.method.as_str().into()), ("line", step.line.into())])
        });
        object([
            ("description", self.0.description().into()),
            ("inputs", inputs.collect::<Array>().into()),
            ("steps", steps.collect::<Array>().into()),
            ("outputs", texts(self.0.outputs())),
            ("edges", edges(self.0.edges())),
        ])
    }

    /// Starts a run whose `values` are as they were typed. It resolves also if the run fails or is refused.
    pub fn run(&self, connections: &Connections, types: &Types, settings: &Fields) -> Result<Task, StatusError> {
        let (cancel, flow) = (Cancel::new(), self.0.clone());
        let dispatcher = connections.dispatcher(settings)?.with(|options| options.cancel(cancel.clone()));
        let feeds = settings.list("feeds").into_iter().zip(settings.list("values"));
        let mut options = feeds.fold(types.flow_options(), |options, (name, text)| options.feed_text(name, text));
        options = settings.list("fetches").into_iter().fold(options, FlowOptions::fetch);
        options = settings.list("targets").into_iter().fold(options, FlowOptions::target);
        Ok(Task::new(cancel, async move {
            let ran = flow.run(&dispatcher, options).await;
            Ok(ran.map_or_else(|refusal| object([("error", located(refusal))]), report))
        }))
    }
}

fn report(ran: FlowRun) -> JsValue {
    let members = ran.outputs.as_deref().ok().and_then(json::members).unwrap_or_default();
    let outputs = members.into_iter().map(|(name, json)| texts([&*name, json]));
    object([
        ("outputs", outputs.collect::<Array>().into()),
        ("error", ran.outputs.err().map(located).into()),
        ("failedOutput", ran.failed_output.into()),
        ("steps", ran.steps.iter().map(step_report).collect::<Array>().into()),
        ("notes", notes(ran.notes).into()),
    ])
}

fn step_report(step: &StepRun) -> JsValue {
    let StepRun { name, method, elapsed, calls, failed, failures, ending, .. } = step;
    let (methods, ending, elapsed) = (vec![method.as_str()], *ending, *elapsed);
    StepReport { name, methods, ending, elapsed, runs: 1, calls: *calls, failed: *failed, failures }.into()
}

/// The error with any line as its `line`, and not in its message.
fn located(status: Status) -> JsValue {
    let Some((line, message)) = Flow::location(NAME, &status) else { return StatusError::from(status).into() };
    let error = JsValue::from(StatusError::from(status.clone().with_message(message.to_owned())));
    Reflect::set(&error, &"line".into(), &line.into()).expect("an error is an object");
    error
}
