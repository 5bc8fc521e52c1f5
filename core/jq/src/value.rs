//! The input and the results of an expression.

use crate::Shape;
use crate::val::{self, Origin, Text, Val};
use allcall_batch::Status;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use std::fmt;

/// A JSON value, which may be a message or hold some. It is cheap to clone, and stays on its thread.
#[derive(Clone)]
pub struct Value(Result<Val, Status>);

impl Value {
    /// The message that [`Json::decode`](allcall_schema::Json::decode) printed as `json`.
    ///
    /// The text is not checked, and is read only as far as expressions ask for it.
    pub fn message(json: &str, shape: &Shape) -> Self {
        let json = Text::from(json);
        Self::new(val::read(&json, json.trim_ascii(), &shape.0.root, shape))
    }

    /// JSON that has no type. If `text` is not one JSON value, running an expression on it is an error that says why.
    pub fn json(text: &str) -> Self {
        let value = val::read_untyped(&text.into());
        Self(value.map_err(|cause| Status::invalid_argument(format!("the expression's input is not JSON: {cause}"))))
    }

    /// A message for [`check`](crate::Expression::check), with every field set, and one element in each list and map.
    pub fn example(shape: &Shape) -> Self {
        Self::new(val::example(&shape.0.root, shape, 0))
    }

    /// JSON on one line. Messages and fields that were passed through are as the reply had them.
    ///
    /// A string that is not UTF-8 is written as `{"base64": "…"}`.
    pub fn to_json(&self) -> String {
        self.0.as_ref().unwrap_or(&Val::Null).to_json()
    }

    /// Whether this is `true` itself, and not just a value that `if` would accept.
    pub fn is_true(&self) -> bool {
        matches!(self.0, Ok(Val::Bool(true)))
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        matches!(self.0, Ok(Val::Null))
    }

    /// The bytes of a `bytes` field that was passed through, however it is printed, or those of any other string.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        let Ok(Val::String(text, origin)) = &self.0 else { return None };
        match origin {
            Origin::Base64 => STANDARD.decode(&text[..]).ok(),
            Origin::Hex => text.chunks(2).map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect(),
            Origin::Plain | Origin::NoSuchField => Some(text.to_vec()),
        }
    }

    /// The names of an object's members in order, or of all of a message's fields, set or not, as they are printed.
    pub fn member_names(&self) -> Option<Vec<String>> {
        match self.0.as_ref().ok()? {
            Val::Object(object) => Some(object.members().keys().map(|name| name.lossy().into_owned()).collect()),
            Val::Message(message) => Some(message.field_names()),
            _ => None,
        }
    }

    pub(crate) fn new(value: Val) -> Self {
        Self(Ok(value))
    }

    pub(crate) fn val(&self) -> Result<&Val, Status> {
        self.0.as_ref().map_err(Status::clone)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Value({})", self.to_json())
    }
}
