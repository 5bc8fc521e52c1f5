//! Tensors as JSON: `{"dtype", "shape", "values"}`, and plain values.

use super::nested_arrays::{self, not_json};
use super::{DataType, Limit, Scalar, Tensor, Widen, with_type};
use allcall_batch::Status;
use base64::{
    Engine, alphabet,
    display::Base64Display,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use bytes::Bytes;
use serde_json::{Value, value::RawValue};
use std::collections::BTreeMap;
use std::io::{self, Write};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

impl Tensor {
    /// Reads what [`to_json`](Tensor::to_json) writes, or a plain value: a number, a string, a
    /// boolean, or nested arrays of one of those.
    ///
    /// A plain value gets `dtype`. Without one, integers are `int32` if they fit and other numbers
    /// are `float32`, as in TensorFlow. A number may be in quotes, and an object may leave out
    /// `shape` if its values are nested to match.
    ///
    /// ```
    /// use allcall_core::tensor::{DataType, Limit, Tensor};
    ///
    /// let tensor = Tensor::from_json("[[1, 2], [3, 4]]", Some(DataType::Int64), Limit::default())?;
    /// assert_eq!(tensor.to_json(), r#"{"dtype":"int64","shape":[2,2],"values":[1,2,3,4]}"#);
    /// # Ok::<(), allcall_core::Status>(())
    /// ```
    ///
    /// # Errors
    /// If the text is not JSON, the arrays are ragged, a value does not fit the dtype, the shape and
    /// the values disagree, or the tensor would pass the limit.
    pub fn from_json(text: &str, dtype: Option<DataType>, limit: Limit) -> Result<Tensor, Status> {
        let tensor = if text.trim_start().starts_with('{') {
            from_object(&serde_json::from_str(text).map_err(not_json)?, dtype, limit)?
        } else {
            let values = Values::survey(text)?;
            values.read(dtype.unwrap_or(values.guessed), &values.nesting, limit)?
        };
        limit.check(tensor.byte_size())?;
        Ok(tensor)
    }

    /// As [`from_json`](Tensor::from_json), for what a person has typed. A string needs no quotes, unless it is a JSON
    /// string, array or object as a whole. Nor does a word such as `nan`.
    ///
    /// # Errors
    /// As [`from_json`](Tensor::from_json).
    #[doc(hidden)]
    pub fn from_typed_text(text: &str, dtype: Option<DataType>, limit: Limit) -> Result<Tensor, Status> {
        let starts_as_json = text.trim_start().starts_with(['"', '[', '{']);
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        if dtype == Some(DataType::String) && !(starts_as_json && is_json) {
            Ok(text.into())
        } else if starts_as_json || is_json {
            Self::from_json(text, dtype, limit)
        } else {
            Self::from_json(&Value::from(text.trim()).to_string(), dtype, limit)
        }
    }

    /// One line of JSON: `{"dtype", "shape", "values"}`, with the values flat and in row order.
    ///
    /// If any string is not printable text, all are given in `base64` in place of `values`.
    /// Floats that are not finite are `"nan"`, `"inf"` and `"-inf"`.
    pub fn to_json(&self) -> String {
        let mut json = Vec::new();
        self.write_json(&mut json).expect("a `Vec` takes every write");
        String::from_utf8(json).expect("JSON is UTF-8")
    }

    /// Writes what [`to_json`](Tensor::to_json) gives in small pieces, without holding it. No piece splits a character.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let printable = |bytes: &Bytes| str::from_utf8(bytes).is_ok_and(|text| !text.contains(char::is_control));
        let binary = self.as_slice::<Bytes>().is_ok_and(|texts| !texts.iter().all(printable));
        let (dtype, key) = (self.dtype(), if binary { "base64" } else { "values" });
        write!(out, r#"{{"dtype":"{dtype}","shape":{},"{key}":["#, Value::from(self.shape()))?;
        for (position, scalar) in self.scalars().enumerate() {
            if position > 0 {
                out.write_all(b",")?;
            }
            match scalar {
                Scalar::Int(value) if dtype == DataType::Bool => write!(out, "{}", value != 0)?,
                Scalar::Int(value) => write!(out, "{value}")?,
                Scalar::Float(value) if value.is_nan() => out.write_all(br#""nan""#)?,
                Scalar::Float(value) if value.is_infinite() => write!(out, r#""{value}""#)?,
                Scalar::Float(value) => serde_json::to_writer(&mut *out, &value)?,
                Scalar::Text(bytes) if binary => write!(out, r#""{}""#, Base64Display::new(&bytes, &BASE64))?,
                Scalar::Text(text) => serde_json::to_writer(&mut *out, &String::from_utf8_lossy(&text))?,
            }
        }
        out.write_all(b"]}")
    }
}

fn from_object(members: &BTreeMap<String, &RawValue>, dtype: Option<DataType>, limit: Limit) -> Result<Tensor, Status> {
    if let Some(key) = members.keys().find(|key| !["dtype", "shape", "values", "base64"].contains(&key.as_str())) {
        return Err(invalid!("a tensor has `dtype`, `shape`, and `values` or `base64`, but no {key:?}"));
    }
    let (values, binary) = match (members.get("values"), members.get("base64")) {
        (Some(values), None) => (Values::survey(values.get())?, false),
        (None, Some(values)) => (Values::survey(values.get())?, true),
        _ => return Err(invalid!("a tensor needs either `values` or `base64`")),
    };
    let dtype = match members.get("dtype") {
        Some(name) => serde_json::from_str::<String>(name.get())
            .map_err(|_| invalid!("`dtype` must be a name such as \"int32\""))?
            .parse()?,
        None => dtype.unwrap_or(values.guessed),
    };
    let nesting = &values.nesting;
    let shape = match members.get("shape") {
        Some(sizes) => serde_json::from_str(sizes.get())
            .map_err(|_| invalid!("`shape` must be an array of sizes, none of them negative"))?,
        None => nesting.clone(),
    };
    if nesting.len() > 1 && *nesting != shape {
        return Err(invalid!("the shape is {shape:?}, but the values are nested as {nesting:?}"));
    }
    if !binary {
        return values.read(dtype, &shape, limit);
    }
    if dtype != DataType::String {
        return Err(invalid!("`base64` is for strings, but the dtype is {dtype}"));
    }
    values.convert(dtype, &shape, limit, &|position, leaf| {
        let bytes = leaf.as_str().and_then(|text| BASE64.decode(text).ok());
        bytes.map(|bytes| Scalar::Text(bytes.into())).ok_or_else(|| invalid!("value {position} is not base64"))
    })
}

/// The JSON of a tensor's values. It is read twice, since a tree of it would take 16 times the size of the text.
struct Values<'a> {
    text: &'a str,
    nesting: Vec<usize>,
    /// The dtype that they get where nothing else decides.
    guessed: DataType,
}

impl<'a> Values<'a> {
    fn survey(text: &'a str) -> Result<Self, Status> {
        let (mut first, mut all_i32, mut all_i64, mut all_u64) = (None, true, true, true);
        let nesting = nested_arrays::read(text, &mut |leaf| {
            all_i32 &= leaf.as_i64().is_some_and(|value| i32::try_from(value).is_ok());
            all_i64 &= leaf.is_i64();
            all_u64 &= leaf.is_u64();
            first.get_or_insert(leaf);
        })?;
        let guessed = match first {
            Some(Value::String(_)) => DataType::String,
            Some(Value::Bool(_)) => DataType::Bool,
            Some(_) if all_i32 => DataType::Int32,
            Some(_) if all_i64 => DataType::Int64,
            Some(_) if all_u64 => DataType::Uint64,
            _ => DataType::Float32,
        };
        Ok(Self { text, nesting, guessed })
    }

    fn read(&self, dtype: DataType, shape: &[usize], limit: Limit) -> Result<Tensor, Status> {
        self.convert(dtype, shape, limit, &|position, leaf| {
            scalar(dtype, leaf).ok_or_else(|| {
                let shown: String =
                    if leaf.is_object() { "an object".into() } else { leaf.to_string().chars().take(40).collect() };
                invalid!("value {position} is {shown}, which does not fit the dtype {dtype}")
            })
        })
    }

    fn convert(
        &self,
        dtype: DataType,
        shape: &[usize],
        limit: Limit,
        element: &dyn Fn(usize, &Value) -> Result<Scalar, Status>,
    ) -> Result<Tensor, Status> {
        let count = limit.elements(dtype, &[self.nesting.iter().product()])?;
        let for_each = |push: &mut dyn FnMut(Scalar)| {
            let mut converted = Ok(0);
            nested_arrays::read(self.text, &mut |leaf| {
                if let Ok(position) = converted {
                    converted = element(position, &leaf).map(&mut *push).map(|()| position + 1);
                }
            })?;
            converted
        };
        with_type!(dtype, T => {
            let mut values = Vec::with_capacity(count);
            for_each(&mut |scalar| values.push(T::narrow(scalar)))?;
            Tensor::new(shape, values)
        })
    }
}

fn scalar(dtype: DataType, leaf: &Value) -> Option<Scalar> {
    /// Above this, a float may already have been rounded from the integer that was written.
    const EXACT: f64 = (1_u64 << 53) as f64;
    match (dtype, leaf) {
        (DataType::String, Value::String(text)) => Some(Scalar::Text(text.clone().into())),
        (DataType::Bool, Value::Bool(value)) => Some(value.widen()),
        (_, Value::Number(number)) if dtype.is_float() => float(dtype, number.as_f64()?),
        (_, Value::String(text)) if dtype.is_float() => float(dtype, text.parse().ok()?),
        (_, Value::Number(number)) => {
            let whole = || number.as_f64().filter(|value| value.fract() == 0.0 && value.abs() < EXACT);
            integer(dtype, number.as_i128().or_else(|| whole().map(|value| value as i128))?)
        }
        (_, Value::String(text)) => integer(dtype, text.parse().ok()?),
        _ => None,
    }
}

fn float(dtype: DataType, value: f64) -> Option<Scalar> {
    let overflows = dtype == DataType::Float32 && value.is_finite() && (value as f32).is_infinite();
    (!overflows).then_some(Scalar::Float(value))
}

/// The value, if the dtype is an integer that can hold it.
pub(crate) fn integer(dtype: DataType, value: i128) -> Option<Scalar> {
    with_type!(dtype, integers T => T::try_from(value).is_ok(), else false).then_some(Scalar::Int(value))
}
