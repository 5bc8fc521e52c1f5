//! Options and schemas, as the command reads them.

use crate::errors::Result;
use crate::per_process::PerProcess;
use allcall_cli::Given;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat};

/// Keywords that have been read as the command's flags.
#[pyclass(frozen, module = "allcall._native")]
pub(crate) struct Settings(pub(crate) allcall_cli::Settings);

#[pymethods]
impl Settings {
    #[new]
    fn new(keywords: Vec<(String, Vec<Bound<'_, PyAny>>)>) -> Result<Self> {
        let keywords =
            keywords.into_iter().map(|(name, values)| Ok((name, values.iter().map(given).collect::<PyResult<_>>()?)));
        Ok(Self(allcall_cli::Settings::parse(&keywords.collect::<PyResult<Vec<_>>>()?)?))
    }
}

fn given(value: &Bound<'_, PyAny>) -> PyResult<Given> {
    Ok(if let Ok(switch) = value.cast::<PyBool>() {
        Given::Switch(switch.is_true())
    } else if let Ok(number) = value.cast::<PyFloat>() {
        Given::Number(number.value())
    } else {
        Given::Text(value.extract()?)
    })
}

/// The types that are known. It keeps what reflection has told the jobs that had it.
#[pyclass(frozen, module = "allcall._native")]
pub(crate) struct Schema {
    pub(crate) types: PerProcess<allcall::schema::Schema>,
    #[pyo3(get)]
    pub(crate) uses_reflection: bool,
}

#[pymethods]
impl Schema {
    /// The files that `settings` name, and then an encoded `FileDescriptorSet`. With `is_whole`, no server is asked for more.
    #[new]
    fn new(py: Python<'_>, settings: &Settings, descriptor_set: &[u8], is_whole: bool) -> Result<Self> {
        let types = py.detach(|| settings.0.schema())?;
        if !descriptor_set.is_empty() {
            types.add_descriptor_set(descriptor_set)?;
        }
        Ok(Self { types: PerProcess::new(types), uses_reflection: settings.0.uses_reflection() && !is_whole })
    }

    /// What is known by now, as an encoded `FileDescriptorSet`.
    fn descriptor_set(&self) -> PyResult<Vec<u8>> {
        Ok(self.types.get()?.descriptor_set())
    }

    /// The full name of the response of a method that is known.
    fn response_type(&self, method: &str) -> Result<String> {
        let found = self.types.get()?.method_now(&method.into(), &[]);
        Ok(found.ok_or_else(|| PyKeyError::new_err(method.to_owned()))??.output().full_name().to_owned())
    }
}
