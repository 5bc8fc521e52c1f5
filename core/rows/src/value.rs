//! What expressions take and give: a value of jq or, in a build without jq, JSON text.

use allcall_batch::Status;
#[cfg(feature = "jq")]
use allcall_jq as jq;
use allcall_schema::{BytesAs, MessageDescriptor, Tree};

/// What an expression takes and gives. With jq, it knows the type of the message that it comes from.
#[derive(Clone)]
pub(crate) struct Value(#[cfg(feature = "jq")] pub(crate) jq::Value, #[cfg(not(feature = "jq"))] std::rc::Rc<str>);

/// The type of a method's replies and how they are printed, if they are printed by their fields.
pub(crate) struct ReplyType(#[cfg(feature = "jq")] Option<jq::Shape>);

impl Value {
    /// The result of a closure, on one line.
    pub(crate) fn checked(json: &str) -> Result<Self, Status> {
        match serde_json::from_str::<serde::de::IgnoredAny>(json) {
            Ok(_) => Ok(Self::untyped(crate::json::on_one_line(json).trim_ascii())),
            Err(error) => Err(Status::invalid_argument(format!("its result is not JSON: {error}"))),
        }
    }
}

#[cfg(feature = "jq")]
impl ReplyType {
    pub(crate) fn new(message: Option<&MessageDescriptor>, proto_names: bool, bytes: BytesAs) -> Self {
        Self(message.map(|message| jq::Shape::new(message.clone(), proto_names, bytes)))
    }

    pub(crate) fn value(&self, json: &str) -> Value {
        self.0.as_ref().map_or_else(|| Value::untyped(json), |shape| Value(jq::Value::message(json, shape)))
    }

    pub(crate) fn example(&self) -> Option<Value> {
        self.0.as_ref().map(|shape| Value(jq::Value::example(shape)))
    }
}

#[cfg(feature = "jq")]
impl Value {
    pub(crate) fn untyped(json: &str) -> Self {
        Self(jq::Value::json(json))
    }

    /// A table's row, from the names of its columns and the text of its cells.
    pub(crate) fn of_cells<'a>(cells: impl Iterator<Item = (&'a str, impl AsRef<str>)>) -> Self {
        Self(jq::Value::row(cells.map(|(name, cell)| (name, jq::Value::text(cell.as_ref())))))
    }

    /// A table's row with every member that one of `objects` has, unless one is no object.
    pub(crate) fn with_all_members(objects: impl Iterator<Item = Self>) -> Option<Self> {
        let mut all = std::collections::BTreeMap::new();
        for Self(object) in objects {
            for name in object.member_names()? {
                let member = object.member(&name)?;
                all.entry(name).or_insert(member);
            }
        }
        Some(Self(jq::Value::row(all.iter().map(|(name, member)| (name.as_str(), member.clone())))))
    }

    pub(crate) fn list(items: impl Iterator<Item = Self>) -> Self {
        Self(jq::Value::list(items.map(|item| item.0)))
    }

    pub(crate) fn tree(&self) -> impl Tree {
        self.0.clone()
    }

    pub(crate) fn to_json(&self) -> String {
        self.0.to_json()
    }

    pub(crate) fn is_true(&self) -> bool {
        self.0.is_true()
    }

    /// The content of a `bytes` field, or a string's UTF-8.
    pub(crate) fn to_bytes(&self) -> Option<Vec<u8>> {
        self.0.to_bytes()
    }

    pub(crate) fn member_names(&self) -> Option<Vec<String>> {
        self.0.member_names()
    }
}

#[cfg(not(feature = "jq"))]
impl ReplyType {
    pub(crate) fn new(_: Option<&MessageDescriptor>, _: bool, _: BytesAs) -> Self {
        Self()
    }

    pub(crate) fn value(&self, json: &str) -> Value {
        Value::untyped(json)
    }

    pub(crate) fn example(&self) -> Option<Value> {
        None
    }
}

#[cfg(not(feature = "jq"))]
impl Value {
    pub(crate) fn untyped(json: &str) -> Self {
        Self(json.into())
    }

    pub(crate) fn of_cells<'a>(cells: impl Iterator<Item = (&'a str, impl AsRef<str>)>) -> Self {
        Self(crate::json::object(cells.map(|(name, cell)| (name, crate::json::quoted(cell.as_ref())))).into())
    }

    pub(crate) fn list(items: impl Iterator<Item = Self>) -> Self {
        Self(format!("[{}]", Vec::from_iter(items.map(|item| item.0)).join(",")).into())
    }

    pub(crate) fn tree(&self) -> impl Tree {
        allcall_schema::JsonTree::new(&self.0).expect("the results of a closure are checked")
    }

    pub(crate) fn to_json(&self) -> String {
        self.0.to_string()
    }

    pub(crate) fn is_true(&self) -> bool {
        &*self.0 == "true"
    }

    pub(crate) fn to_bytes(&self) -> Option<Vec<u8>> {
        crate::json::string(&self.0).map(|text| text.into_owned().into_bytes())
    }

    pub(crate) fn member_names(&self) -> Option<Vec<String>> {
        None
    }
}
