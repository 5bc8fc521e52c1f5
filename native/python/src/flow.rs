//! A flow, and one run of it on the connections' thread.

use crate::batch::BETWEEN_SIGNAL_CHECKS;
use crate::connections::Connections;
use crate::errors::{self, Result};
use crate::exit::Inside;
use crate::per_process::PerProcess;
use crate::queues::Queues;
use crate::settings::{Schema, Settings};
use crate::started::Started;
use allcall::Status;
use allcall::flow::{self, FlowOptions};
use allcall::rows::Notes;
use pyo3::prelude::*;
use std::sync::{Arc, OnceLock};

#[pyclass(frozen, module = "allcall._native")]
pub(crate) struct Flow(flow::Flow);

#[pymethods]
impl Flow {
    /// `name` is what messages call it.
    #[new]
    fn new(py: Python<'_>, name: &str, text: &str) -> Result<Self> {
        Ok(Self(py.detach(|| flow::Flow::parse(name, text))?))
    }

    fn inputs(&self) -> Vec<&str> {
        self.0.inputs().map(|input| input.name).collect()
    }

    fn steps(&self) -> Vec<&str> {
        self.0.steps().map(|step| step.name).collect()
    }

    fn outputs(&self) -> Vec<&str> {
        self.0.outputs().collect()
    }
}

/// What a run is asked for.
#[derive(FromPyObject)]
struct Asked {
    /// The name and the JSON of each input.
    feeds: Vec<(String, String)>,
    fetches: Vec<String>,
    targets: Vec<String>,
}

#[pyclass(frozen, module = "allcall._native")]
pub(crate) struct FlowRun {
    started: PerProcess<Started>,
    outputs: Arc<OnceLock<std::result::Result<String, Status>>>,
}

#[pymethods]
impl FlowRun {
    /// Starts a run.
    #[new]
    fn new(connections: &Connections, settings: &Settings, schema: &Schema, flow: &Flow, asked: Asked) -> Result<Self> {
        let (running, flags, flow) = (connections.0.get()?, &settings.0, flow.0.clone());
        let client = flags.batches_of(&running.client)?;
        let mut options = flags.flow_options(schema.types.get()?.clone(), &client)?.reflection(schema.uses_reflection);
        options = asked.feeds.into_iter().fold(options, |options, (name, json)| options.feed(name, json));
        options = asked.fetches.into_iter().fold(options, FlowOptions::fetch);
        options = asked.targets.into_iter().fold(options, FlowOptions::target);
        let (client, outputs) = (flags.calls_of(&client)?, Arc::<OnceLock<_>>::default());
        let slot = outputs.clone();
        let work = |queues: Arc<Queues>| async move {
            let (ran, notes) = (flow.run(&client, options).await?, Notes::default());
            ran.notes.into_iter().for_each(|note| notes.add(note));
            queues.begin(&notes, None);
            slot.get_or_init(|| ran.outputs);
            Ok(true)
        };
        let started = Started::new(running, work);
        // It takes no rows, so only its end wakes those who wait.
        started.queues.end_input();
        Ok(Self { started: PerProcess::new(started), outputs })
    }

    /// The JSON of the outputs, or `None` while it runs. It raises if the flow was refused or has failed.
    fn take(&self, py: Python<'_>) -> Result<Option<&str>> {
        let _inside = Inside::enter()?;
        let taken = self.started.get()?.queues.take_results();
        errors::warn(py, &taken.notes)?;
        match taken.end.transpose()?.and(self.outputs.get()) {
            Some(Err(failure)) => Err(errors::failure(py, failure).into()),
            Some(Ok(outputs)) => Ok(Some(outputs)),
            None => Ok(None),
        }
    }

    /// Waits a short while, without the GIL, for its end.
    fn wait(&self, py: Python<'_>) -> PyResult<()> {
        let queues = &self.started.get()?.queues;
        py.detach(|| queues.wait(BETWEEN_SIGNAL_CHECKS));
        Ok(())
    }

    /// Whether it has ended. If not, `wake` is called on another thread once it has.
    fn has_ended_or(&self, wake: Py<PyAny>) -> PyResult<bool> {
        let started = self.started.get()?;
        Ok(started.queues.has_results_or(started.callback(wake)))
    }

    /// Aborts its calls.
    fn abort(&self) {
        if let Ok(started) = self.started.get() {
            started.abort();
        }
    }
}
