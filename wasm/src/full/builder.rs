//! The graph builder. Its values cross the boundary as their ids.

use crate::error::StatusError;
use crate::fields::Fields;
use allcall_core::graph::{self, Ask, Attr, Value};
use allcall_core::tensor::{Limit, Tensor};
use allcall_core::{Hint, Status};
use wasm_bindgen::prelude::*;

/// A graph that is being built.
#[wasm_bindgen]
pub struct Builder(graph::Builder);

impl Builder {
    pub(super) fn new(descriptor_set: &[u8]) -> Result<Self, Status> {
        let mut builder = graph::Builder::new();
        builder.schema(descriptor_set)?;
        Ok(Self(builder))
    }

    fn values(&self, ids: &[u32]) -> Result<Vec<Value>, Status> {
        ids.iter().map(|&id| self.0.value(id)).collect()
    }
}

#[wasm_bindgen]
impl Builder {
    /// A placeholder, with the JSON of its default if it has one.
    pub fn input(&mut self, name: &str, dtype: &str, fallback: Option<String>) -> Result<u32, StatusError> {
        let value = match fallback {
            Some(json) => self.0.input_or(name, tensor(&json, Some(dtype))?)?,
            None => self.0.input(name, dtype.parse()?)?,
        };
        Ok(value.id())
    }

    /// A constant from JSON.
    pub fn constant(&mut self, json: &str, dtype: Option<String>) -> Result<u32, StatusError> {
        Ok(self.0.constant(tensor(json, dtype.as_deref())?).id())
    }

    /// A constant from the JSON of numbers, which get their type from each use.
    pub fn numbers(&mut self, json: &str) -> Result<u32, StatusError> {
        Ok(self.0.numbers(json)?.id())
    }

    /// Returns the calls' addresses, codes and messages, and then each wanted field.
    pub fn call(&mut self, step: &Fields, addresses: u32, sent: &[u32]) -> Result<Vec<u32>, StatusError> {
        let method: allcall_core::Method = step.text("method").unwrap_or_default().parse()?;
        let mut ask = Ask::new(method.as_str(), self.0.value(addresses)?)
            .skip_failures(step.is_set("skipFailures"))
            .timeout(step.limit("timeoutMs").flatten());
        for (field, value) in step.list("send").into_iter().zip(self.values(sent)?) {
            ask = ask.send(field, value);
        }
        let wanted = step.list("want");
        let answer = self.0.call(wanted.iter().fold(ask, Ask::want))?;
        let mut values = vec![answer.addresses, answer.codes, answer.messages];
        for field in &wanted {
            values.push(answer.field(field)?);
        }
        Ok(ids(values))
    }

    /// Returns the largest values and their positions.
    #[wasm_bindgen(js_name = topK)]
    pub fn top_k(&mut self, values: u32, count: f64) -> Result<Vec<u32>, StatusError> {
        let (largest, positions) = self.0.top_k(self.0.value(values)?, count as usize)?;
        Ok(ids([largest, positions]))
    }

    /// The entries of `values` at `positions`.
    pub fn gather(&mut self, values: u32, positions: u32) -> Result<u32, StatusError> {
        Ok(self.0.gather(self.0.value(values)?, self.0.value(positions)?)?.id())
    }

    /// Returns the op's outputs.
    pub fn op(&mut self, op: &str, inputs: &[u32], attributes: Vec<Fields>) -> Result<Vec<u32>, StatusError> {
        let names: Vec<String> = attributes.iter().map(|fields| fields.text("name").unwrap_or_default()).collect();
        let attrs = names.iter().zip(&attributes).map(|(name, fields)| Ok((name.as_str(), attribute(fields)?)));
        let attrs = attrs.collect::<Result<Vec<_>, Status>>()?;
        Ok(ids(self.0.op(op, &self.values(inputs)?, &attrs).map_err(with_cast)?))
    }

    /// Names a result.
    pub fn output(&mut self, name: &str, value: u32) -> Result<(), StatusError> {
        Ok(self.0.output(name, self.0.value(value)?)?)
    }

    /// The binary `GraphDef`.
    pub fn save(&self) -> Vec<u8> {
        self.0.to_bytes()
    }
}

/// Words the one hint that has a value, and so is not in the package's table.
fn with_cast(status: Status) -> Status {
    let Some(Hint::CastTo(dtype)) = status.hint() else { return status };
    let remedy = format!(r#"convert it with op("Cast", [value], {{ DstT: {{ type: "{dtype}" }} }})"#);
    Status::new(status.code(), format!("{}; {remedy}", status.message()))
}

fn ids(values: impl IntoIterator<Item = Value>) -> Vec<u32> {
    values.into_iter().map(Value::id).collect()
}

fn tensor(json: &str, dtype: Option<&str>) -> Result<Tensor, Status> {
    Tensor::from_json(json, dtype.map(str::parse).transpose()?, Limit::default())
}

/// The value stands under the name of its kind.
fn attribute(fields: &Fields) -> Result<Attr, Status> {
    if let Some(dtype) = fields.text("type") {
        return Ok(Attr::Type(dtype.parse()?));
    }
    let scalar = (fields.number("int").map(|number| Attr::Int(number as i64)))
        .or_else(|| fields.number("float").map(|number| Attr::Float(number as f32)))
        .or_else(|| fields.flag("bool").map(Attr::Bool))
        .or_else(|| fields.text("string").map(Attr::String));
    Ok(scalar.unwrap_or_else(|| Attr::Ints(fields.list("ints").iter().filter_map(|text| text.parse().ok()).collect())))
}
