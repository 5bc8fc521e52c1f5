//! Python's requests and `Call`s as rows.

use crate::data::Data;
use allcall::rows::{Given, GivenRequest, Row};
use allcall::{Bytes, Metadata, Status};
use pyo3::exceptions::{PyException, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyMapping, PyMemoryView, PyString, PyTuple};

/// What a batch's requests are, and so its responses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Dict,
    Message,
    Bytes,
}

impl FromPyObject<'_, '_> for Kind {
    type Error = PyErr;

    fn extract(name: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match name.cast::<PyString>()?.to_str()? {
            "dict" => Ok(Self::Dict),
            "message" => Ok(Self::Message),
            "bytes" => Ok(Self::Bytes),
            other => Err(PyValueError::new_err(format!("there is no kind of request `{other}`"))),
        }
    }
}

impl Kind {
    /// The row of a request, or of a tuple of address, method, request and headers. What does not fit fails only its
    /// own call. The error is an interrupt.
    pub(crate) fn row(self, item: &Bound<'_, PyAny>) -> PyResult<Row> {
        let mut given = Given::default();
        if let Err(error) = self.fill(&mut given, item) {
            if !error.is_instance_of::<PyException>(item.py()) {
                return Err(error);
            }
            given.fault = Some(Status::invalid_argument(error.value(item.py()).to_string()));
        }
        Ok(Row::given(given))
    }

    fn fill(self, given: &mut Given, item: &Bound<'_, PyAny>) -> PyResult<()> {
        let Some(call) = item.cast::<PyTuple>().ok().filter(|call| call.len() == 4) else {
            given.request = self.request(item)?;
            return Ok(());
        };
        given.address = text(&call.get_item(0)?, "an address")?;
        given.method = text(&call.get_item(1)?, "a method")?;
        given.metadata = metadata(&call.get_item(3)?)?;
        given.request = self.request(&call.get_item(2)?)?;
        Ok(())
    }

    fn request(self, request: &Bound<'_, PyAny>) -> PyResult<GivenRequest> {
        let py = request.py();
        let expected = match self {
            Self::Bytes if request.is_instance_of::<PyBytes>() => return encoded(request, None),
            Self::Bytes if request.is_instance_of::<PyByteArray>() || request.is_instance_of::<PyMemoryView>() => {
                return encoded(&py.get_type::<PyBytes>().call1((request,))?, None);
            }
            Self::Message if request.hasattr(intern!(py, "SerializeToString"))? => {
                let name = request.getattr(intern!(py, "DESCRIPTOR"))?.getattr(intern!(py, "full_name"))?;
                return encoded(&request.call_method0(intern!(py, "SerializeToString"))?, Some(name.extract()?));
            }
            Self::Dict if request.is_instance_of::<PyDict>() || request.cast::<PyMapping>().is_ok() => {
                let data = Data::of(request)?;
                return Ok(GivenRequest::Tree { size: data.size(), tree: Box::new(data) });
            }
            Self::Bytes => "bytes",
            Self::Message => "a protobuf message",
            Self::Dict => "a dict",
        };
        let found = request.get_type().name()?;
        Err(PyTypeError::new_err(format!("the first request of this batch is {expected}, but this one is {found}")))
    }
}

fn encoded(bytes: &Bound<'_, PyAny>, message: Option<String>) -> PyResult<GivenRequest> {
    Ok(GivenRequest::Encoded { bytes: Bytes::copy_from_slice(bytes.cast::<PyBytes>()?.as_bytes()), message })
}

fn text(value: &Bound<'_, PyAny>, what: &str) -> PyResult<Option<String>> {
    match value.cast::<PyString>() {
        Ok(text) => Ok(Some(text.to_str()?.to_owned())),
        Err(_) if value.is_none() => Ok(None),
        Err(_) => Err(PyTypeError::new_err(format!("{what} is a str, not {}", value.get_type().name()?))),
    }
}

fn metadata(headers: &Bound<'_, PyAny>) -> PyResult<Metadata> {
    let mut metadata = Metadata::new();
    if !headers.is_none() {
        let pairs = headers.py().import("allcall._options")?.call_method1("header_pairs", (headers,))?;
        for (name, value) in pairs.extract::<Vec<(String, String)>>()? {
            metadata.append(&name, &value).map_err(|error| PyValueError::new_err(error.message().to_owned()))?;
        }
    }
    Ok(metadata)
}
