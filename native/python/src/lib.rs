//! `allcall._native`, the extension module under the Python package. Its types are in `allcall/_native.pyi`.
//!
//! Options are the command's flags, and everything between a row and its result is a job of the rows layer. This crate
//! only converts values, and moves them between Python's threads and the thread that has the connections.

mod batch;
mod connections;
mod data;
mod errors;
mod exit;
mod flow;
mod function;
mod job;
mod outcomes;
mod per_process;
mod queues;
mod requests;
mod settings;
mod started;
mod table;

use pyo3::prelude::*;
use std::ffi::OsString;

/// Runs the `allcall` command, and returns its exit status.
#[pyfunction]
fn command(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| allcall_cli::main(words))
}

/// Fails unless those of the addresses, methods and requests that are vectors have the same length.
#[pyfunction]
fn check_lengths(lengths: [Option<usize>; 3]) -> errors::Result<()> {
    allcall_core::support::common_len(lengths)?;
    Ok(())
}

/// The addresses of a list as the command takes it, with commas, ranges or `@FILE`.
#[pyfunction]
fn addresses(list: &str) -> errors::Result<Vec<String>> {
    Ok(allcall_cli::Settings::addresses(list)?.iter().map(ToString::to_string).collect())
}

/// A value as JSON text, for a job with these settings.
#[pyfunction]
fn to_json(value: &Bound<'_, PyAny>, settings: &settings::Settings) -> PyResult<String> {
    let _inside = exit::Inside::enter()?;
    Ok(data::Data::of(value)?.to_json(settings.0.bytes()))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(check_lengths, module)?)?;
    module.add_function(wrap_pyfunction!(addresses, module)?)?;
    module.add_function(wrap_pyfunction!(to_json, module)?)?;
    module.py().import("atexit")?.call_method1("register", (wrap_pyfunction!(exit::begin, module)?,))?;
    module.add_class::<batch::Batch>()?;
    module.add_class::<connections::Connections>()?;
    module.add_class::<flow::Flow>()?;
    module.add_class::<flow::FlowRun>()?;
    module.add_class::<job::Job>()?;
    module.add_class::<table::Columns>()?;
    module.add_class::<settings::Schema>()?;
    module.add_class::<settings::Settings>()
}
