//! The inputs, outputs and attributes of an op or a function, and a parser for their short notation.

use super::proto::{
    AttrValue, OpDef, TensorShapeProto,
    attr_value::{ListValue, Value},
    op_def::{ArgDef, AttrDef},
};
use crate::tensor::{DataType, invalid};
use allcall_batch::Status;

/// The inputs, outputs and attributes of an op or a function.
#[derive(Clone, Debug)]
pub(crate) struct Signature(OpDef);

impl Signature {
    /// Reads the notation that [`Ops::register`](super::Ops::register) describes.
    pub(crate) fn parse(text: &str) -> Result<Signature, Status> {
        let malformed = || invalid!("`{text}` is not of the form `Name(x: T) -> (y: T); T: type`");
        let (head, attrs) = text.split_once(';').unwrap_or((text, ""));
        let (call, outputs) = head.split_once("->").ok_or_else(malformed)?;
        let (name, inputs) =
            call.trim().strip_suffix(')').and_then(|call| call.split_once('(')).ok_or_else(malformed)?;
        let outputs = outputs.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).ok_or_else(malformed)?;

        let attr = entries(attrs).map(|entry| parse_attr(entry?)).collect::<Result<Vec<_>, _>>()?;
        let args = |list| entries(list).map(|entry| parse_arg(entry?, &attr)).collect::<Result<Vec<_>, _>>();
        let (input_arg, output_arg) = (args(inputs)?, args(outputs)?);
        Ok(Signature(OpDef { name: name.trim().into(), input_arg, output_arg, attr, ..OpDef::default() }))
    }

    /// The signature of a library function. It is only checked when a node uses the function.
    pub(crate) fn from_op_def(def: &OpDef) -> Result<Signature, Status> {
        if def.name.is_empty() { Err(invalid!("a function has no name")) } else { Ok(Signature(def.clone())) }
    }

    /// The name of the op.
    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn def(&self) -> &OpDef {
        &self.0
    }

    pub(crate) fn attr(&self, name: &str) -> Option<&AttrDef> {
        self.0.attr.iter().find(|attr| attr.name == name)
    }
}

/// The `name: rest` entries of a list, split at the commas outside quotes.
fn entries(list: &str) -> impl Iterator<Item = Result<(&str, &str), Status>> {
    let mut quoted = false;
    let parts = list.split(move |letter| {
        quoted ^= letter == '\'';
        letter == ',' && !quoted
    });
    parts.map(str::trim).filter(|entry| !entry.is_empty()).map(|entry| {
        let (name, rest) = entry.split_once(':').ok_or_else(|| invalid!("`{entry}` lacks `: type`"))?;
        Ok((name.trim(), rest.trim()))
    })
}

fn parse_arg((name, kind): (&str, &str), attrs: &[AttrDef]) -> Result<ArgDef, Status> {
    let kind_of = |name: &str| attrs.iter().find(|attr| attr.name == name).map(|attr| attr.r#type.as_str());
    let (count, dtype) = kind.split_once('*').map_or(("", kind), |(count, dtype)| (count.trim(), dtype.trim()));
    if !count.is_empty() && kind_of(count) != Some("int") {
        return Err(invalid!("`{name}` is counted by `{count}`, which is not an int attribute"));
    }
    let mut arg = ArgDef { name: name.into(), number_attr: count.into(), ..ArgDef::default() };
    match kind_of(dtype) {
        Some("type") => arg.type_attr = dtype.into(),
        Some("list(type)") => arg.type_list_attr = dtype.into(),
        _ => arg.r#type = dtype.parse::<DataType>()? as i32,
    }
    Ok(arg)
}

fn parse_attr((name, rest): (&str, &str)) -> Result<AttrDef, Status> {
    const KINDS: [&str; 8] = ["int", "float", "bool", "string", "shape", "tensor", "func", "type"];
    let (kind, default) = rest.split_once('=').map_or((rest, None), |(kind, value)| (kind.trim(), Some(value.trim())));
    let item = kind.strip_prefix("list(").and_then(|rest| rest.strip_suffix(')')).unwrap_or(kind);
    let (kind, allowed_values) = if KINDS.contains(&item) { (kind, None) } else { ("type", Some(parse_choice(kind)?)) };
    let default_value = default
        .map(|text| parse_default(kind, text).ok_or_else(|| invalid!("`{text}` is not a default for `{name}: {kind}`")))
        .transpose()?;
    Ok(AttrDef { name: name.into(), r#type: kind.into(), default_value, allowed_values, ..AttrDef::default() })
}

fn parse_choice(choice: &str) -> Result<AttrValue, Status> {
    let mut allowed = ListValue::default();
    for word in choice.split('|').map(str::trim) {
        let before = allowed.r#type.len();
        let members = DataType::ALL.iter().filter(|dtype| match word {
            "number" => dtype.is_integer() || dtype.is_float(),
            "integer" => dtype.is_integer(),
            "real" => dtype.is_float(),
            "index" => matches!(dtype, DataType::Int32 | DataType::Int64),
            _ => dtype.name() == word,
        });
        allowed.r#type.extend(members.map(|&dtype| dtype as i32));
        if allowed.r#type.len() == before {
            return Err(invalid!("`{word}` is neither a kind of attribute nor a dtype"));
        }
    }
    Ok(Value::List(allowed.into()).into())
}

fn parse_default(kind: &str, text: &str) -> Option<AttrValue> {
    let value = match (kind, text) {
        ("int", _) => Value::I(text.parse().ok()?),
        ("float", _) => Value::F(text.parse().ok()?),
        ("bool", _) => Value::B(text.parse().ok()?),
        ("type", _) => Value::Type(text.parse::<DataType>().ok()? as i32),
        ("string", _) => Value::S(text.strip_prefix('\'')?.strip_suffix('\'')?.to_owned().into()),
        ("shape", "?") => Value::Shape(TensorShapeProto { dim: Vec::new(), unknown_rank: true }),
        (_, "[]") if kind.starts_with("list(") => Value::List(Box::default()),
        _ => return None,
    };
    Some(value.into())
}

impl From<Value> for AttrValue {
    fn from(value: Value) -> Self {
        Self { value: Some(value) }
    }
}
