//! A copy of a Python value that can cross to another thread, and be encoded there without JSON text.

use allcall::schema::{BytesAs, Node, Tree};
use allcall_jq::Value;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyMemoryView, PyString, PyTuple};
use std::borrow::Cow;

/// Deeper than any message may be. It ends a value that holds itself.
const DEEPEST: usize = 256;

pub(crate) enum Data {
    Null,
    Bool(bool),
    Whole(i128),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Data>),
    /// An array's numbers, at eight bytes each.
    Floats(Vec<f64>),
    Wholes(Vec<i64>),
    Object(Vec<(String, Data)>),
}

impl Data {
    pub(crate) fn of(value: &Bound<'_, PyAny>) -> PyResult<Self> {
        Self::at_depth(value, 0)
    }

    fn at_depth(value: &Bound<'_, PyAny>, depth: usize) -> PyResult<Self> {
        if depth > DEEPEST {
            return Err(PyValueError::new_err("it is nested too deeply, or holds itself"));
        }
        let inner = |part: Bound<'_, PyAny>| Self::at_depth(&part, depth + 1);
        Ok(if let Ok(text) = value.cast::<PyString>() {
            Self::Text(text.to_str()?.to_owned())
        } else if let Ok(switch) = value.cast::<PyBool>() {
            Self::Bool(switch.is_true())
        } else if value.is_instance_of::<PyInt>() {
            Self::Whole(value.extract::<i64>().map(i128::from).or_else(|_| value.extract())?)
        } else if let Ok(float) = value.cast::<PyFloat>() {
            Self::Float(float.value())
        } else if let Ok(dict) = value.cast::<PyDict>() {
            // Converting a member can run Python code, which could change the dict.
            let members = Vec::from_iter(dict.iter()).into_iter().map(|(key, part)| Ok((name(&key)?, inner(part)?)));
            Self::Object(members.collect::<PyResult<_>>()?)
        } else if let Ok(list) = value.cast::<PyList>() {
            Self::List(list.iter().map(inner).collect::<PyResult<_>>()?)
        } else if let Ok(tuple) = value.cast::<PyTuple>() {
            Self::List(tuple.iter().map(inner).collect::<PyResult<_>>()?)
        } else if let Ok(bytes) = value.cast::<PyBytes>() {
            Self::Bytes(bytes.as_bytes().to_vec())
        } else if value.is_none() {
            Self::Null
        } else if value.is_instance_of::<PyMemoryView>() {
            Self::of_buffer(value, depth)?
        } else {
            inner(value.py().import("allcall._values")?.call_method1("simplified", (value,))?)?
        })
    }

    fn of_buffer(view: &Bound<'_, PyAny>, depth: usize) -> PyResult<Self> {
        let content = view.call_method0("tobytes")?.cast_into::<PyBytes>()?;
        let words = || content.as_bytes().as_chunks::<8>().0.iter().copied();
        Ok(match &*view.getattr("format")?.extract::<String>()? {
            "B" => Self::Bytes(content.as_bytes().to_vec()),
            "d" => Self::Floats(words().map(f64::from_ne_bytes).collect()),
            "q" => Self::Wholes(words().map(i64::from_ne_bytes).collect()),
            _ => Self::at_depth(&view.call_method0("tolist")?, depth + 1)?,
        })
    }

    /// Roughly the memory that it takes.
    pub(crate) fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Null | Self::Bool(_) | Self::Whole(_) | Self::Float(_) => 0,
                Self::Text(text) => text.len(),
                Self::Bytes(bytes) => bytes.len(),
                Self::List(items) => items.iter().map(Self::size).sum(),
                Self::Floats(numbers) => size_of_val(&numbers[..]),
                Self::Wholes(numbers) => size_of_val(&numbers[..]),
                Self::Object(members) => members.iter().map(|(name, part)| name.len() + part.size()).sum(),
            }
    }

    pub(crate) fn to_value(&self) -> Value {
        self.to_value_with(&|bytes| Value::bytes(bytes.to_vec()))
    }

    /// JSON text, with bytes in the form in which the job will read them.
    pub(crate) fn to_json(&self, form: BytesAs) -> String {
        let written = |bytes: &[u8]| {
            let mut json = String::new();
            form.write(bytes, &mut json);
            Value::json(&json)
        };
        self.to_value_with(&written).to_exact_json(false)
    }

    fn to_value_with(&self, of_bytes: &dyn Fn(&[u8]) -> Value) -> Value {
        let inner = |part: &Self| part.to_value_with(of_bytes);
        match self {
            Self::Null => Value::null(),
            Self::Bool(switch) => Value::bool(*switch),
            Self::Whole(whole) => Value::whole(*whole),
            Self::Float(float) => Value::float(*float),
            Self::Text(text) => Value::text(text),
            Self::Bytes(bytes) => of_bytes(bytes),
            Self::List(items) => Value::list(items.iter().map(inner)),
            Self::Floats(numbers) => Value::list(numbers.iter().map(|&float| Value::float(float))),
            Self::Wholes(numbers) => Value::list(numbers.iter().map(|&whole| Value::whole(whole.into()))),
            Self::Object(members) => Value::object(members.iter().map(|(name, part)| (&**name, inner(part)))),
        }
    }
}

/// A field's name, or a key of a protobuf map as JSON spells it.
fn name(key: &Bound<'_, PyAny>) -> PyResult<String> {
    match Data::at_depth(key, DEEPEST - 1)? {
        Data::Text(text) => Ok(text),
        Data::Whole(whole) => Ok(whole.to_string()),
        Data::Bool(switch) => Ok(switch.to_string()),
        _ => Err(PyValueError::new_err("a key is a str, an int or a bool")),
    }
}

impl Tree for Data {
    fn node(&self) -> Node<'_> {
        match self {
            Self::Null => Node::Null,
            Self::Bool(switch) => Node::Bool(*switch),
            Self::Whole(whole) => Node::Whole(*whole),
            Self::Float(float) => Node::Float(*float),
            Self::Text(text) => Node::Text(text.into()),
            Self::Bytes(bytes) => Node::Bytes(bytes.into()),
            Self::List(_) | Self::Floats(_) | Self::Wholes(_) => Node::List,
            Self::Object(_) => Node::Object,
        }
    }

    fn parts(&self, visit: &mut dyn FnMut(&str, &dyn Tree) -> bool) {
        match self {
            Self::List(items) => items.iter().all(|item| visit("", item)),
            Self::Floats(numbers) => numbers.iter().all(|&float| visit("", &Self::Float(float))),
            Self::Wholes(numbers) => numbers.iter().all(|&whole| visit("", &Self::Whole(whole.into()))),
            Self::Object(members) => members.iter().all(|(name, part)| visit(name, part)),
            _ => true,
        };
    }

    fn json(&self) -> Cow<'_, str> {
        self.to_value().to_json().into()
    }
}
