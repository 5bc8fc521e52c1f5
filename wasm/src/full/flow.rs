//! A flow that JavaScript runs.

use super::values::{notes, object, texts};
use super::{Task, Types};
use crate::Connections;
use crate::error::StatusError;
use crate::fields::Fields;
use crate::sink::millis;
use allcall_core::Cancel;
use allcall_core::flow::{self, FlowOptions, StepRun};
use js_sys::Array;
use wasm_bindgen::prelude::*;

/// A flow that has been read and checked.
#[wasm_bindgen]
pub struct Flow(flow::Flow);

#[wasm_bindgen]
impl Flow {
    /// Reads YAML or JSON. `name` is what messages call it.
    #[wasm_bindgen(constructor)]
    pub fn new(name: &str, text: &str) -> Result<Flow, StatusError> {
        Ok(Self(flow::Flow::parse(name, text)?))
    }

    /// Its inputs, steps and outputs.
    pub fn outline(&self) -> JsValue {
        let steps = self.0.steps().map(|step| {
            object([("name", step.name.into()), ("method", step.method.as_str().into()), ("needs", texts(step.needs))])
        });
        object([
            ("inputs", texts(self.0.inputs().map(|input| input.name))),
            ("steps", steps.collect::<Array>().into()),
            ("outputs", texts(self.0.outputs())),
        ])
    }

    /// Starts a run, which resolves to the JSON of the outputs, the steps' times and the notes.
    pub fn run(&self, connections: &Connections, types: &Types, settings: &Fields) -> Result<Task, StatusError> {
        let (cancel, flow) = (Cancel::new(), self.0.clone());
        let dispatcher = connections.dispatcher(settings)?.with(|options| options.cancel(cancel.clone()));
        let feeds = settings.list("feeds").into_iter().zip(settings.list("values"));
        let mut options = feeds.fold(types.flow_options(), |options, (name, json)| options.feed(name, json));
        options = settings.list("fetches").into_iter().fold(options, FlowOptions::fetch);
        options = settings.list("targets").into_iter().fold(options, FlowOptions::target);
        Ok(Task::new(cancel, async move {
            let ran = flow.run(&dispatcher, options).await?;
            let stats: Array = ran.steps.iter().map(stats).collect();
            Ok(object([("outputs", ran.outputs?.into()), ("stats", stats.into()), ("notes", notes(ran.notes).into())]))
        }))
    }
}

fn stats(step: &StepRun) -> JsValue {
    object([
        ("step", step.name.as_str().into()),
        ("method", step.method.as_str().into()),
        ("startMs", millis(step.start).into()),
        ("elapsedMs", millis(step.elapsed).into()),
        ("calls", (step.calls as f64).into()),
        ("failed", (step.failed as f64).into()),
    ])
}
