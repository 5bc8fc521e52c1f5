//! Tensors as JSON: `{"dtype", "shape", "values"}`, and plain values.

use super::{DataType, Limit, Scalar, Tensor, Widen, with_type};
use allcall_batch::Status;
use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use bytes::Bytes;
use serde_json::{Map, Value};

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
        let tensor = match serde_json::from_str(text).map_err(|error| invalid!("not valid JSON: {error}"))? {
            Value::Object(members) => from_object(&members, dtype, limit),
            plain => {
                let (shape, leaves) = flatten(&plain)?;
                from_leaves(dtype.unwrap_or_else(|| guess_dtype(&leaves)), &shape, &leaves, limit)
            }
        }?;
        limit.check(tensor.byte_size())?;
        Ok(tensor)
    }

    /// One line of JSON: `{"dtype", "shape", "values"}`, with the values flat and in row order.
    ///
    /// If any string is not printable text, all are given in `base64` in place of `values`.
    /// Floats that are not finite are `"nan"`, `"inf"` and `"-inf"`.
    pub fn to_json(&self) -> String {
        let printable = |bytes: &Bytes| str::from_utf8(bytes).is_ok_and(|text| !text.contains(char::is_control));
        let binary = self.as_slice::<Bytes>().is_ok_and(|texts| !texts.iter().all(printable));
        let (dtype, key) = (self.dtype(), if binary { "base64" } else { "values" });
        let mut json = format!(r#"{{"dtype":"{dtype}","shape":{},"{key}":["#, Value::from(self.shape()));
        for (position, scalar) in self.scalars().enumerate() {
            if position > 0 {
                json.push(',');
            }
            json += &match scalar {
                Scalar::Int(value) if dtype == DataType::Bool => (value != 0).to_string(),
                Scalar::Int(value) => value.to_string(),
                Scalar::Float(value) if value.is_nan() => r#""nan""#.into(),
                Scalar::Float(value) if value.is_infinite() => {
                    format!(r#""{}inf""#, if value < 0.0 { "-" } else { "" })
                }
                Scalar::Float(value) => Value::from(value).to_string(),
                Scalar::Text(bytes) if binary => format!(r#""{}""#, BASE64.encode(bytes)),
                Scalar::Text(text) => Value::from(String::from_utf8_lossy(&text)).to_string(),
            };
        }
        json + "]}"
    }
}

fn from_object(members: &Map<String, Value>, dtype: Option<DataType>, limit: Limit) -> Result<Tensor, Status> {
    if let Some(key) = members.keys().find(|key| !["dtype", "shape", "values", "base64"].contains(&key.as_str())) {
        return Err(invalid!("a tensor has `dtype`, `shape`, and `values` or `base64`, but no {key:?}"));
    }
    let (values, binary) = match (members.get("values"), members.get("base64")) {
        (Some(values), None) => (values, false),
        (None, Some(values)) => (values, true),
        _ => return Err(invalid!("a tensor needs either `values` or `base64`")),
    };
    let (nesting, leaves) = flatten(values)?;
    let dtype = match members.get("dtype") {
        Some(name) => name.as_str().ok_or_else(|| invalid!("`dtype` must be a name such as \"int32\""))?.parse()?,
        None => dtype.unwrap_or_else(|| guess_dtype(&leaves)),
    };
    let shape = match members.get("shape") {
        Some(sizes) => sizes
            .as_array()
            .and_then(|sizes| sizes.iter().map(|size| size.as_u64()?.try_into().ok()).collect())
            .ok_or_else(|| invalid!("`shape` must be an array of sizes, none of them negative"))?,
        None => nesting.clone(),
    };
    if nesting.len() > 1 && nesting != shape {
        return Err(invalid!("the shape is {shape:?}, but the values are nested as {nesting:?}"));
    }
    if !binary {
        return from_leaves(dtype, &shape, &leaves, limit);
    }
    if dtype != DataType::String {
        return Err(invalid!("`base64` is for strings, but the dtype is {dtype}"));
    }
    let decode = |(position, leaf): (usize, &&Value)| {
        let bytes = leaf.as_str().and_then(|text| BASE64.decode(text).ok());
        bytes.map(Bytes::from).ok_or_else(|| invalid!("value {position} is not base64"))
    };
    Tensor::new(&shape, leaves.iter().enumerate().map(decode).collect::<Result<_, _>>()?)
}

/// The shape of nested arrays, and what they hold in row order.
fn flatten(value: &Value) -> Result<(Vec<usize>, Vec<&Value>), Status> {
    let (mut shape, mut level) = (Vec::new(), vec![value]);
    while let Some(first) = level.iter().find_map(|value| value.as_array()) {
        let mut next = Vec::new();
        for value in level {
            let items = value.as_array().filter(|items| items.len() == first.len());
            next.extend(items.ok_or_else(|| invalid!("the arrays at depth {} differ in length", shape.len()))?);
        }
        shape.push(first.len());
        level = next;
    }
    Ok((shape, level))
}

fn guess_dtype(leaves: &[&Value]) -> DataType {
    match leaves.first() {
        Some(Value::String(_)) => DataType::String,
        Some(Value::Bool(_)) => DataType::Bool,
        None => DataType::Float32,
        _ if leaves.iter().all(|leaf| leaf.as_i64().is_some_and(|value| i32::try_from(value).is_ok())) => {
            DataType::Int32
        }
        _ if leaves.iter().all(|leaf| leaf.is_i64()) => DataType::Int64,
        _ if leaves.iter().all(|leaf| leaf.is_u64()) => DataType::Uint64,
        _ => DataType::Float32,
    }
}

fn from_leaves(dtype: DataType, shape: &[usize], leaves: &[&Value], limit: Limit) -> Result<Tensor, Status> {
    limit.elements(dtype, &[leaves.len()])?;
    let mut fault = None;
    let mut scalars = leaves.iter().enumerate().map_while(|(position, leaf)| {
        scalar(dtype, leaf).or_else(|| {
            let shown: String = leaf.to_string().chars().take(40).collect();
            fault = Some(invalid!("value {position} is {shown}, which does not fit the dtype {dtype}"));
            None
        })
    });
    let tensor = Tensor::from_scalars(dtype, shape, &mut scalars);
    fault.map_or(tensor, Err)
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
