//! Numbers that have no dtype of their own, and get the one that their use needs.

use super::{Attr, Builder, Value, arguments};
use crate::graph::Signature;
use crate::graph::proto::attr_value;
use crate::tensor::{DataType, Limit, Tensor};
use allcall_batch::Status;

/// The dtypes that numbers get where nothing else decides, from the narrowest.
const DEFAULTS: [DataType; 5] =
    [DataType::Int32, DataType::Int64, DataType::Uint64, DataType::Float32, DataType::Float64];

impl Builder {
    /// A constant from the JSON of a number, or of nested arrays of numbers, which may be empty.
    ///
    /// In each use it has the dtype of the inputs that it must match, or of the field that it fills. Where nothing
    /// decides, integers are `int32` and other numbers `float32`, unless they need more room.
    ///
    /// ```
    /// use allcall_core::{graph::Builder, tensor::DataType};
    ///
    /// let mut graph = Builder::new();
    /// let (one, x) = (graph.numbers("1")?, graph.input("x", DataType::Float64)?);
    /// let difference = graph.op("Sub", &[one, x], &[])?[0];
    /// assert_eq!(graph.dtype(difference)?, DataType::Float64);
    /// # Ok::<(), allcall_core::Status>(())
    /// ```
    pub fn numbers(&mut self, json: &str) -> Result<Value, Status> {
        let read = |dtype| Tensor::from_json(json, dtype, Limit::default());
        let tensor = match read(None) {
            Ok(tensor) if DEFAULTS.contains(&tensor.dtype()) => tensor,
            // A float that is not finite stands in quotes, and so passes for a string.
            _ => read(Some(DataType::Float32)).or_else(|_| read(Some(DataType::Float64)))?,
        };
        let value = self.constant(tensor);
        self.untyped.insert(value.0, json.to_owned());
        Ok(value)
    }

    /// Untyped numbers as a constant of `dtype`. Any other value stays as it is.
    pub(super) fn typed(&mut self, value: Value, dtype: DataType) -> Result<Value, Status> {
        match self.untyped.get(&value.0) {
            Some(json) if self.dtype(value)? != dtype => {
                let tensor = Tensor::from_json(json, Some(dtype), Limit::default())?;
                Ok(self.constant(tensor))
            }
            _ => Ok(value),
        }
    }

    /// The inputs of an op, with a dtype for each that has none. An axis or a shape stays an integer beside floats.
    pub(super) fn typed_inputs(
        &mut self,
        signature: &Signature,
        inputs: &[Value],
        attrs: &[(&str, Attr)],
    ) -> Result<Vec<Value>, Status> {
        let mut typed = inputs.to_vec();
        for (arg, positions) in arguments(signature, inputs.len()) {
            let dtype = if !arg.type_list_attr.is_empty() || positions.is_empty() {
                continue;
            } else if arg.type_attr.is_empty() {
                DataType::from_proto(arg.r#type)?
            } else if let Some((_, Attr::Type(given))) = attrs.iter().rfind(|(name, _)| *name == arg.type_attr) {
                *given
            } else {
                self.common_dtype(signature, inputs, &arg.type_attr)?
            };
            for at in positions {
                let in_input = |status: Status| status.within(format_args!("input {at} of {}", signature.name()));
                typed[at] = self.typed(inputs[at], dtype).map_err(in_input)?;
            }
        }
        Ok(typed)
    }

    /// The dtype of the inputs that share the type attribute `attr`: that of the first one that has its own, or else
    /// a default that suits both the numbers and the op.
    fn common_dtype(&self, signature: &Signature, inputs: &[Value], attr: &str) -> Result<DataType, Status> {
        let mut widest = 0;
        for (_, positions) in arguments(signature, inputs.len()).filter(|(arg, _)| arg.type_attr == attr) {
            for &value in &inputs[positions] {
                let dtype = self.dtype(value)?;
                if !self.untyped.contains_key(&value.0) {
                    return Ok(dtype);
                }
                widest = widest.max(DEFAULTS.iter().position(|&default| default == dtype).unwrap_or(0));
            }
        }
        let choice = signature.attr(attr).and_then(|attr| attr.allowed_values.as_ref()?.value.as_ref());
        let Some(attr_value::Value::List(allowed)) = choice else { return Ok(DEFAULTS[widest]) };
        let mut candidates = DEFAULTS[widest..].iter().chain(&DEFAULTS[..widest]).copied();
        Ok(candidates.find(|&dtype| allowed.r#type.contains(&(dtype as i32))).unwrap_or(DEFAULTS[widest]))
    }
}
