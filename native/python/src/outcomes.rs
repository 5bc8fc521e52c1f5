//! Result rows as the classes `Outcome` and `Message` of `allcall/_outcome.py`.

use crate::errors::explained;
use crate::requests::Kind;
use allcall::rows::ResultRow;
use allcall::{Code, Method, Outcome};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};
use std::collections::VecDeque;

pub(crate) struct Outcomes {
    /// The kind of the responses.
    kind: Kind,
    /// Takes a method and its response, as bytes or as JSON, and gives a protobuf message.
    decode: Option<Py<PyAny>>,
    has_metadata: bool,
    outcome_class: Py<PyAny>,
    message_class: Py<PyAny>,
    json_loads: Py<PyAny>,
}

/// The last string of each field, which the next row most often repeats.
#[derive(Default)]
struct Strings<'py>([Option<Bound<'py, PyString>>; 3]);

#[derive(Clone, Copy)]
enum Field {
    Address,
    Method,
    Status,
}

impl<'py> Strings<'py> {
    fn of(&mut self, py: Python<'py>, field: Field, text: &str) -> Bound<'py, PyString> {
        let last = &mut self.0[field as usize];
        match last {
            Some(string) if string.to_str().is_ok_and(|last| last == text) => string.clone(),
            _ => last.insert(PyString::new(py, text)).clone(),
        }
    }
}

impl Outcomes {
    pub(crate) fn new(py: Python<'_>, kind: Kind, decode: Option<Py<PyAny>>, has_metadata: bool) -> PyResult<Self> {
        let classes = py.import("allcall._outcome")?;
        let class = |name| classes.getattr(name).map(Bound::unbind);
        let json_loads = py.import("json")?.getattr("loads")?.unbind();
        Ok(Self {
            kind,
            decode,
            has_metadata,
            outcome_class: class("Outcome")?,
            message_class: class("Message")?,
            json_loads,
        })
    }

    pub(crate) fn list<'py>(&self, py: Python<'py>, rows: VecDeque<ResultRow>) -> PyResult<Bound<'py, PyList>> {
        let mut strings = Strings::default();
        let objects = rows.into_iter().map(|row| match row.outcome() {
            Some(outcome) => self.outcome(py, &row, outcome, &mut strings),
            None => {
                let address = strings.of(py, Field::Address, &row.address());
                let response = self.response(py, &row, &mut strings)?;
                self.message_class.call1(py, (row.index(), address, row.seq(), response, self.json(py, row.input())?))
            }
        });
        PyList::new(py, objects.collect::<PyResult<Vec<_>>>()?)
    }

    fn outcome<'py>(
        &self,
        py: Python<'py>,
        row: &ResultRow,
        outcome: &Outcome,
        strings: &mut Strings<'py>,
    ) -> PyResult<Py<PyAny>> {
        let code = outcome.code();
        let fields = (
            row.index(),
            strings.of(py, Field::Address, &row.address()),
            strings.of(py, Field::Method, outcome.method.as_str()),
            code == Code::Ok,
            code as i32,
            strings.of(py, Field::Status, code.name()),
            outcome.result.as_ref().err().map(explained).unwrap_or_default(),
            self.response(py, row, strings)?,
            outcome.attempts,
            outcome.elapsed.as_micros() as f64 / 1000.0,
            outcome.sent,
        );
        let object = self.outcome_class.call1(py, fields)?;
        let metadata = if self.has_metadata { row.metadata() } else { None };
        let [headers, trailers] = [0, 1].map(|part| metadata.as_ref().map(|parts| parts[part].as_str()));
        for (name, json) in
            [("details", row.details()), ("headers", headers), ("trailers", trailers), ("input", row.input())]
        {
            if json.is_some() {
                object.setattr(py, name, self.json(py, json)?)?;
            }
        }
        Ok(object)
    }

    fn response<'py>(&self, py: Python<'py>, row: &ResultRow, strings: &mut Strings<'py>) -> PyResult<Py<PyAny>> {
        let method = row.method().map_or("", Method::as_str);
        match (self.kind, &self.decode, row.bytes()) {
            (Kind::Bytes, _, bytes) => Ok(bytes.map_or_else(|| py.None(), |bytes| PyBytes::new(py, bytes).into())),
            (Kind::Message, Some(decode), Some(bytes)) => {
                decode.call1(py, (strings.of(py, Field::Method, method), PyBytes::new(py, bytes)))
            }
            // A reply that was not as expected is kept as JSON.
            (Kind::Message, Some(decode), None) => match row.response() {
                Some(json) => decode.call1(py, (method, json)),
                None => Ok(py.None()),
            },
            _ => self.json(py, row.response().as_deref()),
        }
    }

    fn json(&self, py: Python<'_>, text: Option<&str>) -> PyResult<Py<PyAny>> {
        text.map_or_else(|| Ok(py.None()), |text| self.json_loads.call1(py, (text,)))
    }
}
