//! What a batch and a table both start from.

use crate::connections::{Connections, Running};
use crate::errors::Result;
use crate::per_process::PerProcess;
use crate::settings::{Schema, Settings};
use allcall::rows::JobOptions;
use allcall::{Address, Client};
use pyo3::prelude::*;
use std::sync::Arc;

/// The addresses of a job.
#[derive(FromPyObject)]
enum Addresses {
    /// As on the command line, with commas, ranges or `@FILE`.
    Written(String),
    Each(Vec<String>),
}

/// A job that has not started: its connections, options, addresses and method.
#[pyclass(frozen, module = "allcall._native")]
pub(crate) struct Job {
    pub(crate) parts: PerProcess<Parts>,
    pub(crate) settings: Py<Settings>,
}

pub(crate) struct Parts {
    pub(crate) running: Arc<Running>,
    pub(crate) client: Client,
    pub(crate) options: JobOptions,
}

#[pymethods]
impl Job {
    /// Rows bring the address or the method that is `None` here. With `is_one_for_all`, the only row goes to every address.
    #[new]
    fn new(
        connections: &Connections,
        settings: Py<Settings>,
        schema: &Schema,
        addresses: Option<Addresses>,
        method: Option<&str>,
        is_one_for_all: bool,
    ) -> Result<Self> {
        let running = connections.0.get()?.clone();
        let addresses = match addresses {
            Some(Addresses::Written(list)) => Some(allcall_cli::Settings::addresses(&list)?),
            Some(Addresses::Each(each)) => Some(each.into_iter().map(Address::from).collect()),
            None => None,
        };
        let (flags, types) = (&settings.get().0, schema.types.get()?.clone());
        let client = flags.batches_of(&running.client)?;
        let mut options =
            flags.job_options(addresses, types, &client, is_one_for_all)?.reflection(schema.uses_reflection);
        if let Some(method) = method {
            options = options.method(method);
        }
        let client = flags.calls_of(&client)?;
        Ok(Self { parts: PerProcess::new(Parts { running, client, options }), settings })
    }
}
