//! A Python function as a job's map.

use crate::data::Data;
use crate::exit;
use allcall::Status;
use allcall::rows::Expression;
use allcall::schema::{Node, Tree};
use allcall_core::support::lock;
use allcall_jq::Value;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};
use std::sync::{Arc, Mutex};

pub(crate) struct Function {
    function: Py<PyAny>,
    /// What it has raised that is no `Exception`, such as a Ctrl-C. That ends the job, and does not only fail a row.
    interrupt: Mutex<Option<PyErr>>,
}

impl Function {
    pub(crate) fn new(function: Py<PyAny>) -> Arc<Self> {
        Arc::new(Self { function, interrupt: Mutex::default() })
    }

    pub(crate) fn expression(self: &Arc<Self>) -> Expression {
        let this = self.clone();
        Expression::of_values(move |row| this.call(row))
    }

    pub(crate) fn check_interrupt(&self) -> PyResult<()> {
        lock(&self.interrupt).take().map_or(Ok(()), Err)
    }

    fn call(&self, row: &Value) -> Result<Value, Status> {
        let interrupted = || Status::invalid_argument("it was interrupted");
        if lock(&self.interrupt).is_some() {
            return Err(interrupted());
        }
        let called = Python::try_attach(|py| {
            let request =
                exit::check().and_then(|()| object(py, row)).and_then(|row| self.function.bind(py).call1((row,)));
            request.and_then(|request| Data::of(&request)).map_err(|error| {
                if error.is_instance_of::<PyException>(py) {
                    return Status::invalid_argument(error.to_string());
                }
                *lock(&self.interrupt) = Some(error);
                interrupted()
            })
        });
        Ok(called.ok_or_else(interrupted)??.to_value())
    }
}

fn object<'py>(py: Python<'py>, value: &dyn Tree) -> PyResult<Bound<'py, PyAny>> {
    match value.node() {
        Node::Null => Ok(py.None().into_bound(py)),
        Node::Bool(switch) => switch.into_bound_py_any(py),
        Node::Whole(whole) => match i64::try_from(whole) {
            Ok(small) => small.into_bound_py_any(py),
            Err(_) => whole.into_bound_py_any(py),
        },
        Node::Float(float) => float.into_bound_py_any(py),
        Node::Text(text) => text.into_bound_py_any(py),
        Node::Bytes(bytes) => Ok(PyBytes::new(py, &bytes).into_any()),
        Node::List => {
            let list = PyList::empty(py);
            each_part(value, |_, item| list.append(object(py, item)?)).map(|()| list.into_any())
        }
        Node::Object => {
            let dict = PyDict::new(py);
            each_part(value, |name, member| dict.set_item(name, object(py, member)?)).map(|()| dict.into_any())
        }
        // A row with a cell that cannot be read. Its JSON is the reason.
        Node::Other => Err(PyValueError::new_err(value.json().into_owned())),
    }
}

fn each_part(value: &dyn Tree, mut add: impl FnMut(&str, &dyn Tree) -> PyResult<()>) -> PyResult<()> {
    let mut added = Ok(());
    value.parts(&mut |name, part| {
        added = add(name, part);
        added.is_ok()
    });
    added
}
