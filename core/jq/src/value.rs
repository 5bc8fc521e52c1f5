//! The input and the results of an expression.

use crate::Shape;
use crate::val::{self, Array, Number, Object, Origin, Text, Val};
use allcall_batch::Status;
use allcall_schema::{MessageDescriptor, Node, Tree};
use std::borrow::Cow;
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

    /// `null`.
    pub fn null() -> Self {
        Self::new(Val::Null)
    }

    /// `true` or `false`.
    pub fn bool(value: bool) -> Self {
        Self::new(Val::Bool(value))
    }

    /// An exact integer.
    pub fn whole(whole: i128) -> Self {
        Self::new(Val::Number(Number::Whole(whole)))
    }

    /// Any other number. NaN and the infinities are printed as ProtoJSON prints them.
    pub fn float(float: f64) -> Self {
        Self::new(Val::exact(float))
    }

    /// A decimal, which keeps its exact digits unless an expression computes with it. It is printed in quotes.
    pub fn decimal(digits: &str) -> Self {
        let origin = if Number::parse(digits.as_bytes()).is_some() { Origin::Decimal } else { Origin::Plain };
        Self::new(Val::String(digits.into(), origin))
    }

    /// A cell that has no value, such as a spreadsheet's `#N/A`. It is printed as `{"error": cause}`, and an expression
    /// fails if it reads that column of a [row](Self::row).
    pub fn unreadable(cause: &str) -> Self {
        let mut cell: Object = [("error".into(), Val::text(cause))].into_iter().collect();
        cell.is_unreadable = true;
        Self::new(cell.into())
    }

    /// A string.
    pub fn text(text: &str) -> Self {
        Self::new(Val::text(text))
    }

    /// Bytes, which go into a `bytes` field as they are, and are printed as base64.
    pub fn bytes(bytes: Vec<u8>) -> Self {
        Self::new(Val::String(bytes.into(), Origin::Binary))
    }

    /// An array.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let mut items = items.into_iter();
        let mut array = Array::with_capacity(items.size_hint().0);
        Self(items.try_for_each(|item| item.0.map(|item| array.push(item))).map(|()| array.into()))
    }

    /// An object.
    pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self(object(members).map(Val::from))
    }

    /// A table's row: an object in which a name that is no column is an error. Letter case and the marks between a
    /// name's words need not match.
    pub fn row<'a>(cells: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self(object(cells).map(|mut row| {
            row.is_row = true;
            row.into()
        }))
    }

    /// Stands for a value that could not be had. Running an expression on it, or on what holds it, gives `error`.
    pub fn error(error: Status) -> Self {
        Self(Err(error))
    }

    /// The member of an object that `.NAME` would give, if there is one.
    pub fn member(&self, name: &str) -> Option<Self> {
        let object = self.0.as_ref().ok()?.object()?;
        object.members().get(&object.key(&name.into())).cloned().map(Self::new)
    }

    /// A message for [`check`](crate::Expression::check), with every field set, and one element in each list and map.
    pub fn example(shape: &Shape) -> Self {
        Self::new(val::example(&shape.0.root, shape, 0))
    }

    /// A list for [`check`](crate::Expression::check), whose one element stands for the element at any index.
    pub fn example_list(element: Self) -> Self {
        Self(element.0.map(|element| Array::example(element).into()))
    }

    /// The type of a message.
    pub fn message_type(&self) -> Option<MessageDescriptor> {
        if let Ok(Val::Message(message)) = &self.0 { message.descriptor() } else { None }
    }

    /// The same object, with one more member or another value for one. Any other value stays as it is.
    #[must_use]
    pub fn with_member(self, name: &str, member: Self) -> Self {
        let (Ok(Val::Object(object)), Ok(member)) = (&self.0, member.0) else { return self };
        let members = object.members().iter().map(|(name, value)| (name.clone(), value.clone()));
        Self::new(members.chain([(name.into(), member)]).collect::<Object>().into())
    }

    /// JSON on one line. Messages and fields that were passed through are as the reply had them.
    ///
    /// A string that is not UTF-8 is written as `{"base64": "…"}`.
    pub fn to_json(&self) -> String {
        self.0.as_ref().unwrap_or(&Val::Null).to_json()
    }

    /// As [`to_json`](Self::to_json), for typed columns: NaN and the infinities are ProtoJSON's strings, and a 64-bit
    /// integer outside a whole message has no quotes. With `has_defaults`, messages also have the fields that hold their default.
    #[doc(hidden)]
    pub fn to_exact_json(&self, has_defaults: bool) -> String {
        self.0.as_ref().unwrap_or(&Val::Null).explicit(has_defaults).to_json()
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
        self.0.as_ref().ok()?.bytes().map(Cow::into_owned)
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

fn object<'a>(members: impl IntoIterator<Item = (&'a str, Value)>) -> Result<Object, Status> {
    members.into_iter().map(|(name, value)| Ok((name.into(), value.0?))).collect()
}

/// A value that is an [error](Value::error) is `Node::Other`, and is not JSON.
impl Tree for Value {
    fn node(&self) -> Node<'_> {
        self.0.as_ref().map_or(Node::Other, Val::node)
    }

    fn parts(&self, visit: &mut dyn FnMut(&str, &dyn Tree) -> bool) {
        self.0.iter().for_each(|value| value.parts(visit));
    }

    fn json(&self) -> Cow<'_, str> {
        self.0.as_ref().map_or_else(|error| error.message().into(), Val::json)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Value({})", self.to_json())
    }
}
