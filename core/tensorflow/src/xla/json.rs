//! Values as JSON: a tensor in its usual form, an array for a tuple, and `null` for a token.

use super::computation::in_argument;
use super::literal::no_tensor_for;
use super::shape::ShapeKind;
use super::{Computation, Literal, Shape};
use crate::tensor::{Limit, Tensor, invalid};
use allcall_batch::Status;
use serde_json::value::RawValue;
use std::io::{self, Write};

impl Literal {
    /// One line of JSON: an array as [`Tensor::to_json`] writes it, a JSON array for a tuple, and `null` for a token.
    pub fn to_json(&self) -> String {
        let mut json = Vec::new();
        self.write_json(&mut json).expect("a `Vec` takes every write");
        String::from_utf8(json).expect("JSON is UTF-8")
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Array(tensor) => tensor.write_json(out),
            Self::Tuple(elements) => {
                out.write_all(b"[")?;
                for (position, element) in elements.iter().enumerate() {
                    out.write_all(if position > 0 { b"," } else { b"" })?;
                    element.write_json(out)?;
                }
                out.write_all(b"]")
            }
            Self::Token => out.write_all(b"null"),
        }
    }
}

impl Computation {
    /// Reads a JSON array with one value for each parameter, and [checks](Self::check) them.
    ///
    /// Values are as [`Literal::to_json`] writes them. An array may also be a plain value, such as `2` or
    /// `[[1, 2], [3, 4]]`, which gets its parameter's element type.
    ///
    /// # Errors
    /// If the text is not such an array, or a tensor passes `limit`.
    pub fn arguments_from_json(&self, text: &str, limit: Limit) -> Result<Vec<Literal>, Status> {
        let values: Vec<&RawValue> =
            serde_json::from_str(text).map_err(|error| invalid!("the arguments are not a JSON array: {error}"))?;
        self.check_count(values.len())?;
        let arguments = values.iter().zip(self.parameters()).enumerate().map(|(index, (value, parameter))| {
            let argument = read(value.get(), parameter, limit).map_err(|fault| in_argument(index, &fault))?;
            self.check_argument(index, &argument).map(|()| argument)
        });
        arguments.collect()
    }
}

/// The parameter says whether a JSON array is a tuple or a plain value, and bounds the recursion.
fn read(text: &str, parameter: &Shape, limit: Limit) -> Result<Literal, Status> {
    match &parameter.0 {
        ShapeKind::Token if text == "null" => Ok(Literal::Token),
        ShapeKind::Tuple(shapes) if text.starts_with('[') => {
            let values: Vec<&RawValue> = serde_json::from_str(text).map_err(|error| invalid!("{error}"))?;
            if values.len() != shapes.len() {
                return Err(invalid!("the tuple {parameter} has {} elements, but got {}", shapes.len(), values.len()));
            }
            let elements = values.iter().zip(shapes).map(|(value, shape)| read(value.get(), shape, limit));
            Ok(Literal::Tuple(elements.collect::<Result<_, _>>()?))
        }
        ShapeKind::Array { .. } if parameter.dtype().is_none() => Err(no_tensor_for(parameter)),
        // A tensor where a tuple or a token belongs is read too, so that the check can name its shape.
        _ => Tensor::from_json(text, parameter.dtype(), limit).map(Literal::Array),
    }
}
